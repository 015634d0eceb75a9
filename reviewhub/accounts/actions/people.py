from datetime import date

from reviewhub.accounts import access
from reviewhub.accounts.action_helpers import (
    By,
    actor_of,
    apply_changes,
    check_password,
    end_sessions,
    is_above_teams,
    locked,
    locked_with_teams,
    record_about,
    require_admin,
    require_manager,
    require_self_or_manager,
    require_superuser,
    save_checked,
)
from reviewhub.accounts.actions.invitations import withdraw_invitations_beyond
from reviewhub.accounts.actions.teams import give_role, remove_member
from reviewhub.accounts.actions.tokens import revoke_token
from reviewhub.accounts.models import Role, Team, User
from reviewhub.accounts.signals import user_deactivated
from reviewhub.audit.trail import action, record
from reviewhub.refusals import Forbidden, Invalid
from reviewhub.runtime.basics.audit_actions import Action


def add_person(
    by: By,
    name: str,
    *,
    team: Team,
    role: Role | str = Role.REVIEWER,
    password: str | None = None,
    email: str = "",
    superuser: bool = False,
) -> User:
    """With no password, the person cannot sign in until they are given one.

    The command line may set a weak password, as it may with Django's `createsuperuser`.
    """
    if superuser:
        require_superuser(by)
    user = User(username=name, email=email, is_superuser=superuser)
    if password is not None and isinstance(by, User):
        check_password(password, user)
    user.set_password(password)  # slow on purpose, so it comes before the transaction
    return _add(by, user, team, role)


def add_program(by: By, name: str, *, team: Team) -> User:
    user = User(username=name, is_program=True)
    user.set_unusable_password()
    return _add(by, user, team, Role.PROGRAM)


@action()
def _add(by: By, user: User, team: Team, role: Role | str) -> User:
    require_admin(by, team)
    save_checked(user)
    detail = {"username": user.username, "program": user.is_program, "superuser": user.is_superuser}
    record(actor_of(by), Action.USER_CREATED, team=team.slug, subject=user.subject, detail=detail)
    give_role(by, user, team, role)
    return user


@action()
def update_profile(
    by: By,
    user: User,
    *,
    email: str | None = None,
    timezone: str | None = None,
    first_name: str | None = None,
    last_name: str | None = None,
) -> User:
    require_self_or_manager(by, user)
    user = locked(user)
    fields = {
        "email": email,
        "timezone": timezone,
        "first_name": first_name,
        "last_name": last_name,
    }
    if changes := apply_changes(user, fields):
        record_about(user, by, Action.USER_CHANGED, **changes)
    if "email" in changes:  # it is where a reset link goes
        withdraw_invitations_beyond(by, user)
    return user


@action()
def set_owner(by: By, program: User, owner: User | None) -> None:
    """The owner counts as the starter of the program's work, including what is under way."""
    require_manager(by, program)
    program = locked(program)
    if not program.is_program:
        raise Invalid(f"{program} is a person. Only a program has an owner.")
    if owner and owner.is_program:
        raise Invalid(f"{owner} is a program. An owner must be a person.")
    teams = program.memberships.values("team")
    if owner and not (is_above_teams(by) or owner.memberships.filter(team__in=teams).exists()):
        raise Invalid(f"{owner} is not in the team of {program}.")
    if owner != program.owner:
        change = {"from": str(program.owner or ""), "to": str(owner or "")}
        program.owner = owner
        program.save(update_fields=["owner"])
        record_about(program, by, Action.USER_CHANGED, owner=change)


@action()
def set_away(by: By, user: User, until: date | None) -> User:
    """`until` is the last day away, in the person's time zone. None means that they are back."""
    require_self_or_manager(by, user)
    user = locked(user)
    if user.is_program:
        raise Invalid("A program is told of nothing, so it cannot be away.")
    if until and until < user.today:
        raise Invalid(f"The last day away, {until}, has already passed.")
    if until != (user.away_until if user.is_away else None):
        user.away_until = until
        user.save(update_fields=["away_until"])
        if until:
            record_about(user, by, Action.USER_AWAY, to=until.isoformat())
        else:
            record_about(user, by, Action.USER_BACK)
    return user


@action()
def set_superuser(by: By, user: User, superuser: bool) -> None:
    user = locked_with_teams(user)
    require_superuser(by)
    if by == user and not superuser:
        raise Invalid("Another superuser must take that right from you, so that one is left.")
    if user.is_program and superuser:
        raise Invalid("A program cannot be a superuser.")
    if changes := apply_changes(user, {"is_superuser": superuser}):
        record_about(user, by, Action.USER_CHANGED, **changes)


@action()
def deactivate(by: By, user: User) -> None:
    """Ends the account's access, and revokes its tokens and the grants that it gave."""
    user = locked_with_teams(user)
    require_manager(by, user)
    if by == user:
        raise Invalid("You cannot deactivate yourself. Ask another admin.")
    if not apply_changes(user, {"is_active": False}):
        return
    record_about(user, by, Action.USER_DEACTIVATED)
    for token in user.tokens.filter(revoked_at=None):
        revoke_token(by, token)
    user_deactivated.send(User, user=user, actor=actor_of(by))


@action()
def cut_off(by: User, user: User) -> bool:
    """End the account's access to the teams of `by`. Says whether that deactivated it.

    An account that also belongs to others is not theirs to deactivate, so it leaves their teams.
    """
    if access.manages(by, locked_with_teams(user)):
        deactivate(by, user)
        return True
    if access.is_superuser(user):
        raise Forbidden(f"{user} is a superuser. Only another superuser can cut them off.")
    teams = list(access.teams_of(by, Role.ADMIN).filter(memberships__user=user))
    if not teams:
        raise Forbidden(f"{user} is in no team of which you are an admin.")
    for team in teams:
        remove_member(by, user, team)
    return False


@action()
def reactivate(by: By, user: User) -> None:
    require_manager(by, account := locked_with_teams(user))
    if apply_changes(account, {"is_active": True}):
        # Its old sessions were refused while it was inactive, and would now work again.
        end_sessions(user)
        record_about(user, by, Action.USER_REACTIVATED)
