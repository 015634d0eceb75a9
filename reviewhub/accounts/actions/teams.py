from reviewhub.accounts.action_helpers import (
    By,
    actor_of,
    apply_changes,
    locked,
    require_admin,
    require_superuser,
    save_checked,
)
from reviewhub.accounts.actions.groups import leave_groups
from reviewhub.accounts.models import Membership, Role, Team, User
from reviewhub.audit.trail import action, record
from reviewhub.refusals import Invalid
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
    """Add the account to the team, or change its role there."""
    require_admin(by, team)
    user = locked(user)
    if user.is_program != (role == Role.PROGRAM):
        raise Invalid("A program has the program role, and a person has one of the others.")
    if user.is_program and user.memberships.exclude(team=team).exists():
        # Its tokens are already in other hands, and would gain this team without anyone seeing.
        raise Invalid(f"The program {user} belongs to another team. Choose another name.")
    membership = user.memberships.filter(team=team).first()
    before = membership.role if membership else None
    membership = membership or Membership(user=user, team=team)
    if before != role:
        membership.role = role
        save_checked(membership)
        record(
            actor_of(by),
            Action.MEMBERSHIP_CHANGED if before else Action.MEMBERSHIP_ADDED,
            team=team.slug,
            subject=user.subject,
            detail={"username": user.username, "from": before, "to": str(role)},
        )
        if role == Role.AUDITOR:
            leave_groups(by, membership)
    return membership


@action()
def remove_member(by: By, user: User, team: Team) -> None:
    require_admin(by, team)
    if membership := locked(user).memberships.filter(team=team).first():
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
