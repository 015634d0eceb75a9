"""Every change to people, teams, groups and tokens. Each takes its actor, and writes its event."""

from reviewhub.accounts.actions.groups import delete_group, set_group
from reviewhub.accounts.actions.identities import (
    admit_identity,
    follow_provider,
    link_identity,
    unlink_identity,
)
from reviewhub.accounts.actions.invitations import (
    accept_invitation,
    decline_invitation,
    invite,
    withdraw_invitation,
)
from reviewhub.accounts.actions.people import (
    add_person,
    add_program,
    cut_off,
    deactivate,
    reactivate,
    set_away,
    set_owner,
    set_superuser,
    update_profile,
)
from reviewhub.accounts.actions.second_factors import (
    add_second_factor,
    remove_second_factor,
    replace_recovery_codes,
    reset_second_factor,
)
from reviewhub.accounts.actions.sign_in import (
    note_failed_sign_in,
    note_reset_request,
    set_password,
    sign_in,
    sign_out,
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
    "accept_invitation",
    "add_person",
    "add_program",
    "add_second_factor",
    "admit_identity",
    "create_team",
    "cut_off",
    "deactivate",
    "decline_invitation",
    "delete_group",
    "ensure_team",
    "follow_provider",
    "invite",
    "issue_token",
    "link_identity",
    "note_failed_sign_in",
    "note_reset_request",
    "reactivate",
    "remove_member",
    "remove_second_factor",
    "replace_recovery_codes",
    "reset_second_factor",
    "revoke_token",
    "set_away",
    "set_group",
    "set_owner",
    "set_password",
    "set_role",
    "set_superuser",
    "sign_in",
    "sign_out",
    "unlink_identity",
    "unlock",
    "update_profile",
    "update_team",
    "withdraw_invitation",
]
