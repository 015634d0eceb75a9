"""Every change to people, teams, groups and tokens. Each takes its actor, and writes its event."""

from reviewhub.accounts.actions.groups import delete_group, set_group
from reviewhub.accounts.actions.people import (
    add_person,
    add_program,
    deactivate,
    reactivate,
    set_away,
    set_superuser,
    update_profile,
)
from reviewhub.accounts.actions.sign_in import (
    admit_identity,
    link_identity,
    note_failed_sign_in,
    note_reset_request,
    set_password,
    sign_in,
    sign_out,
    unlink_identity,
    unlock,
)
from reviewhub.accounts.actions.teams import (
    create_team,
    ensure_team,
    remove_member,
    set_role,
    update_team,
)
from reviewhub.accounts.actions.tokens import issue_token, revoke_token

__all__ = [
    "add_person",
    "add_program",
    "admit_identity",
    "create_team",
    "deactivate",
    "delete_group",
    "ensure_team",
    "issue_token",
    "link_identity",
    "note_failed_sign_in",
    "note_reset_request",
    "reactivate",
    "remove_member",
    "revoke_token",
    "set_away",
    "set_group",
    "set_password",
    "set_role",
    "set_superuser",
    "sign_in",
    "sign_out",
    "unlink_identity",
    "unlock",
    "update_profile",
    "update_team",
]
