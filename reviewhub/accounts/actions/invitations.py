"""Joining a team by the person's own consent."""

from reviewhub.accounts import access
from reviewhub.accounts.action_helpers import (
    By,
    actor_of,
    is_above_teams,
    locked,
    require_admin,
    save_checked,
)
from reviewhub.accounts.actions.teams import give_role
from reviewhub.accounts.models import Invitation, Membership, Role, Team, User
from reviewhub.audit.trail import action, record
from reviewhub.refusals import Conflict, Invalid, NotFound
from reviewhub.runtime.basics.audit_actions import Action


@action()
def invite(by: User, user: User, team: Team, role: Role | str) -> Invitation:
    """Offer the person a role. It replaces any earlier offer from the team."""
    require_admin(by, team)
    user = locked(user)
    if user.is_program or role == Role.PROGRAM:
        raise Invalid("Only people are invited. Add a new program, or ask a superuser to move one.")
    if user.memberships.filter(team=team).exists():
        raise Conflict(f"{user} is already in the team {team.slug}.")
    # A new row, so that a page which shows the earlier offer cannot accept this one.
    user.invitations.filter(team=team).delete()
    invitation = Invitation(user=user, team=team, role=role, invited_by=by)
    save_checked(invitation)
    _record(by, Action.INVITATION_SENT, invitation)
    return invitation


@action()
def accept_invitation(user: User, invitation: Invitation) -> Membership:
    invitation = _still_open(user, invitation)
    team, sender = invitation.team, invitation.invited_by
    if not access.holds(sender, team, Role.ADMIN):
        raise Conflict(f"{sender} is no longer an admin of {team}. Ask for a new invitation.")
    return give_role(user, user, team, invitation.role, invited_by=sender.username)


@action()
def decline_invitation(user: User, invitation: Invitation) -> None:
    _end(user, Action.INVITATION_DECLINED, _still_open(user, invitation))


@action()
def withdraw_invitation(by: By, invitation: Invitation) -> None:
    require_admin(by, invitation.team)
    _end(by, Action.INVITATION_WITHDRAWN, _still_open(invitation.user, invitation))


def withdraw_invitations_beyond(by: By, user: User) -> None:
    """Part of a change that lets `by` sign in as the person, such as setting their password.

    Otherwise one team's admin could accept another team's invitation in the person's name.
    """
    if isinstance(by, User) and by != user and not is_above_teams(by):
        for invitation in user.invitations.exclude(team__in=access.teams_of(by, Role.ADMIN)):
            _end(by, Action.INVITATION_WITHDRAWN, invitation)


def _still_open(user: User, invitation: Invitation) -> Invitation:
    if found := locked(user).invitations.filter(pk=invitation.pk).first():
        return found
    raise NotFound("That invitation is no longer open.")


def _end(by: By, how: Action, invitation: Invitation) -> None:
    _record(by, how, invitation)
    invitation.delete()


def _record(by: By, what: Action, invitation: Invitation) -> None:
    user, team = invitation.user, invitation.team
    detail = {"username": user.username, "to": str(invitation.role)}
    record(actor_of(by), what, team=team.slug, subject=user.subject, detail=detail)
