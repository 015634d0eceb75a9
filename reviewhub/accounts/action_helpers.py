"""What the actions on accounts share: who is acting, their rights, and the event they leave."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, models, transaction

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.audit.trail import record
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.runtime.basics.actors import Actor

# An account, whose rights are checked, or a part of the hub itself, such as the command line.
By = User | Actor


def actor_of(by: By) -> Actor:
    return by.actor if isinstance(by, User) else by


def is_above_teams(by: By) -> bool:
    return access.is_superuser(by) if isinstance(by, User) else by.kind == "system"


def require_superuser(by: By) -> None:
    if not is_above_teams(by):
        raise Forbidden("Only a superuser may do this.")


def require_admin(by: By, team: Team) -> None:
    if isinstance(by, User):
        access.require(by, team, Role.ADMIN)
    else:
        require_superuser(by)


def require_manager(by: By, user: User) -> None:
    if not (access.manages(by, user) if isinstance(by, User) else is_above_teams(by)):
        raise Forbidden(
            f"Only a superuser, or an admin of every team that {user} is in, may do this."
        )


def require_self_or_manager(by: By, user: User) -> None:
    if by != user:
        require_manager(by, user)


def record_about(
    user: User, by: By, action: str, subject: str | None = None, **detail: Any
) -> None:
    """One event in the trail of each of the account's teams, so that each team's is complete."""
    slugs = list(Team.objects.filter(memberships__user=user).values_list("slug", flat=True))
    for slug in slugs or [""]:
        record(
            actor_of(by),
            action,
            team=slug,
            subject=user.subject if subject is None else subject,
            detail={"username": user.username, **detail},
        )


def save_checked(row: models.Model) -> None:
    """Save a row that passes its model's checks, or refuse and name the field."""
    for field in row._meta.concrete_fields:
        value = getattr(row, field.attname)
        if isinstance(value, str) and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in value):
            raise Invalid(f"{field.verbose_name}: it holds a character that cannot be stored.")
    try:
        row.full_clean()
        with transaction.atomic():
            row.save()
    except ValidationError as error:
        raise Invalid(
            " ".join(
                ("" if name == "__all__" else f"{name}: ") + " ".join(problems)
                for name, problems in error.message_dict.items()
            )
        ) from None
    except IntegrityError:
        raise Conflict(f"Someone else has just added that {row._meta.verbose_name}.") from None


def apply_changes(row: models.Model, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Save the fields that are given and differ, and say what each was and became."""
    changes = {
        name: {"from": getattr(row, name), "to": value}
        for name, value in fields.items()
        if value is not None and value != getattr(row, name)
    }
    for name, change in changes.items():
        setattr(row, name, change["to"])
    if changes:
        save_checked(row)
    return changes


def check_password(password: str, user: User) -> None:
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None


def locked(user: User) -> User:
    """The account as it is now, held until the action ends."""
    return User.objects.select_for_update(no_key=True).get(pk=user.pk)


def lock_team(team: Team) -> None:
    """Held until the action ends. Lock any account first."""
    list(Team.objects.select_for_update(no_key=True).filter(pk=team.pk).values("pk"))


def locked_with_teams(user: User) -> User:
    """Lock the account and then each team that it reaches, before changing its rights.

    Check the right to do so afterwards, or two admins could take each other's at once.
    """
    user = locked(user)
    teams = Team.objects.all() if user.is_superuser else Team.objects.filter(memberships__user=user)
    for team in teams.order_by("slug"):  # always one order, or two of these could deadlock
        lock_team(team)
    return user


def end_sessions(user: User) -> None:
    """Sign the person out of every browser, for good."""
    User.objects.filter(pk=user.pk).update(session_version=models.F("session_version") + 1)
    user.refresh_from_db(fields=["session_version"])
