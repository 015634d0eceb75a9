"""Who may do what. Every answer comes from the database, so a demotion counts at once."""

from django.contrib.auth.models import AnonymousUser
from django.db.models import Exists, OuterRef, Q, QuerySet

from reviewhub.accounts.models import Role, Team, User
from reviewhub.core import sql
from reviewhub.refusals import Forbidden

Anyone = User | AnonymousUser

_ROLE = """
    SELECT u.is_program, u.is_superuser, m.role
    FROM accounts_user u LEFT JOIN accounts_membership m ON m.user_id = u.id AND m.team_id = %s
    WHERE u.id = %s AND u.is_active
"""
_HAS_A_ROLE = """
    EXISTS (
        SELECT 1 FROM accounts_user u LEFT JOIN accounts_membership m ON m.user_id = u.id
        WHERE u.id = %s AND u.is_active
        AND (m.team_id = accounts_team.id OR (u.is_superuser AND NOT u.is_program))
    )
"""


def _at_least(role: Role | str) -> list[str]:
    return Role.values[Role.values.index(role) :]


def _active(user: Anyone) -> QuerySet[User]:
    return User.objects.filter(pk=user.pk, is_active=True) if user.pk else User.objects.none()


def role_in(user: Anyone, team: Team) -> Role | None:
    """An inactive account has no role, and a superuser is an admin of every team."""
    found = sql.fetch(_ROLE, [team.pk, user.pk]) if user.pk else None
    if not found:
        return None
    is_program, is_superuser, role = found[0]
    if is_program:
        return Role.PROGRAM if role else None
    if is_superuser:
        return Role.ADMIN
    return Role(role) if role else None


def holds(user: Anyone, team: Team, role: Role) -> bool:
    """Whether the user has this role in the team, or a higher one."""
    return role_in(user, team) in _at_least(role)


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


def teams_open_to(user: User) -> list[Team]:
    """The teams in which the account has any role, in no order."""
    return sql.select(Team, _HAS_A_ROLE, [user.pk])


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
