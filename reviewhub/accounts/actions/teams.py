from reviewhub.accounts import access
from reviewhub.accounts.action_helpers import (
    By,
    actor_of,
    apply_changes,
    is_above_teams,
    lock_team,
    locked,
    require_admin,
    require_superuser,
    save_checked,
)
from reviewhub.accounts.actions.groups import leave_groups
from reviewhub.accounts.models import Membership, Role, Team, User
from reviewhub.audit.trail import action, record
from reviewhub.refusals import Forbidden, Invalid
from reviewhub.runtime.basics.audit_actions import Action


@action()
def create_team(
    by: By, slug: str, *, name: str = "", allow_self_approval: bool = True, grant_hours: int = 24
) -> Team:
    require_superuser(by)
    fields = {
        "name": name or slug.capitalize(),
        "allow_self_approval": allow_self_approval,
        "grant_hours": grant_hours,
    }
    team = Team(slug=slug, **fields)
    save_checked(team)
    record(actor_of(by), Action.TEAM_CREATED, team=slug, subject=f"team:{slug}", detail=fields)
    return team


def ensure_team(by: By, slug: str) -> Team:
    found = Team.objects.filter(slug=slug).first() if slug.isprintable() else None
    return found or create_team(by, slug)


@action()
def update_team(
    by: By,
    team: Team,
    *,
    name: str | None = None,
    allow_self_approval: bool | None = None,
    grant_hours: int | None = None,
) -> Team:
    require_admin(by, team)
    team = Team.objects.select_for_update(no_key=True).get(pk=team.pk)
    fields = {"name": name, "allow_self_approval": allow_self_approval, "grant_hours": grant_hours}
    if changes := apply_changes(team, fields):
        subject = f"team:{team.slug}"
        record(actor_of(by), Action.TEAM_CHANGED, team=team.slug, subject=subject, detail=changes)
    return team


@action()
def set_role(by: By, user: User, team: Team, role: Role | str) -> Membership:
    """Change a member's role. A superuser may also add an account that is not yet a member."""
    user = _locked_for_admin(by, user, team)
    if not (is_above_teams(by) or user.memberships.filter(team=team).exists()):
        # An account's teams decide who may set its password, and who may deactivate it.
        raise Forbidden(f"{user} is not in the team {team.slug}. Invite them, or ask a superuser.")
    membership = give_role(by, user, team, role)
    _require_an_admin_left(by, team)
    return membership


def give_role(
    by: By, user: User, team: Team, role: Role | str, *, from_provider: bool = False, **detail: str
) -> Membership:
    """Part of an action that has checked the right and the consent, and locked the account."""
    if user.is_program != (role == Role.PROGRAM):
        raise Invalid("A program has the program role, and a person has one of the others.")
    if user.is_program and user.memberships.exclude(team=team).exists():
        # Its tokens are already in other hands, and would gain this team without anyone seeing.
        raise Invalid(f"The program {user} belongs to another team. Choose another name.")
    membership = user.memberships.filter(team=team).first()
    before = membership.role if membership else None
    membership = membership or Membership(user=user, team=team, from_provider=from_provider)
    if before != role:
        membership.role = role
        save_checked(membership)
        record(
            actor_of(by),
            Action.MEMBERSHIP_CHANGED if before else Action.MEMBERSHIP_ADDED,
            team=team.slug,
            subject=user.subject,
            detail={"username": user.username, "from": before, "to": str(role), **detail},
        )
        user.invitations.filter(team=team).delete()
        if role == Role.AUDITOR:
            leave_groups(by, membership)
    return membership


@action()
def remove_member(by: By, user: User, team: Team) -> None:
    user = _locked_for_admin(by, user, team)
    if membership := user.memberships.filter(team=team).first():
        detail = {"username": user.username, "from": membership.role, "to": None}
        leave_groups(by, membership)
        membership.delete()
        record(
            actor_of(by),
            Action.MEMBERSHIP_REMOVED,
            team=team.slug,
            subject=user.subject,
            detail=detail,
        )
        _require_an_admin_left(by, team)


def _locked_for_admin(by: By, user: User, team: Team) -> User:
    """The right is checked under the team's lock, or two admins could both step down at once."""
    user = locked(user)
    lock_team(team)
    require_admin(by, team)
    return user


def _require_an_admin_left(by: By, team: Team) -> None:
    if not (is_above_teams(by) or access.members_of(team, Role.ADMIN).exists()):
        raise Invalid(
            f"You are the last admin of the team {team.slug}. Make someone else an admin first."
        )
