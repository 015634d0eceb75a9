"""Who may do what. Every answer comes from the database, so a demotion counts at once."""

from django.contrib.auth.models import AnonymousUser
from django.db.models import Exists, OuterRef, Q, QuerySet

from reviewhub.accounts.models import WORKING_ROLES, Membership, Role, Team, User
from reviewhub.refusals import Forbidden

Anyone = User | AnonymousUser

# Every click runs these. They are built once, because that costs more than running them.
_ACTIVE = User.objects.filter(is_active=True).order_by()
_ROLES = _ACTIVE.values_list("is_program", "is_superuser", "memberships__team", "memberships__role")
_WORKING = Membership.objects.working().filter(user__is_active=True).select_related("team")


def _at_least(role: Role | str) -> tuple[Role, ...]:
    return Role(role).held_by


def _active(user: Anyone) -> QuerySet[User]:
    return _ACTIVE.filter(pk=user.pk) if user.pk else User.objects.none()


def role_in(user: Anyone, team: Team) -> Role | None:
    """An inactive account has no role, and a superuser is an admin of every team."""
    for is_program, is_superuser, team_id, role in _ROLES.filter(pk=user.pk or 0):
        if is_superuser and not is_program:
            return Role.ADMIN
        if role and team_id == team.pk:
            return Role.PROGRAM if is_program else Role(role)
    return None


def holds(user: Anyone, team: Team, role: Role) -> bool:
    """Whether the user has this role in the team, or a higher one."""
    return role_in(user, team) in _at_least(role)


def works_in(user: Anyone, team: Team) -> bool:
    """Whether the account takes part in the team's work, as every member but an auditor does."""
    return role_in(user, team) in WORKING_ROLES


def require(user: Anyone, team: Team, role: Role) -> None:
    if not holds(user, team, role):
        raise Forbidden(f"This needs the {role} role in the team {team.slug}.")


def teams_of(user: Anyone, role: Role = Role.REVIEWER) -> QuerySet[Team]:
    """The teams in which the user has this role, or a higher one."""
    account = _active(user)
    if role != Role.PROGRAM:
        account = account.filter(is_program=False)
    member = Q(memberships__team=OuterRef("pk"), memberships__role__in=_at_least(role))
    return Team.objects.filter(
        Exists(account.filter(member | Q(is_superuser=True, is_program=False)))
    )


def teams_worked_in(user: Anyone) -> QuerySet[Team]:
    """The account's teams, without those that it only audits."""
    return teams_of(user, WORKING_ROLES[0])


def teams_audited_by(user: Anyone) -> QuerySet[Team]:
    """The teams whose trail the user may read: as an auditor, a lead, an admin or a superuser."""
    return teams_of(user, Role.AUDITOR)


def teams_open_to(user: User) -> list[Team]:
    """The teams in which the account may start work, in no order."""
    if user.is_superuser:
        return list(teams_worked_in(user))
    return [membership.team for membership in _WORKING.filter(user=user.pk)]


def members_of(team: Team, role: Role = Role.REVIEWER) -> QuerySet[User]:
    """The active people who were given this role in the team, or a higher one."""
    return User.objects.filter(
        is_active=True,
        is_program=False,
        memberships__team=team,
        memberships__role__in=_at_least(role),
    )


def is_superuser(user: Anyone) -> bool:
    return _active(user).filter(is_program=False, is_superuser=True).exists()


def manages(admin: Anyone, user: User) -> bool:
    """Whether `admin` may change the account itself: its password, email, tokens, activity.

    Whoever can do that can become that person, so they must already be an admin of every
    team that the account reaches.
    """
    if is_superuser(admin):
        return True
    if User.objects.filter(pk=user.pk, is_superuser=True).exists():
        return False
    teams = Team.objects.filter(memberships__user=user)
    return teams.exists() and not teams.exclude(pk__in=teams_of(admin, Role.ADMIN)).exists()
