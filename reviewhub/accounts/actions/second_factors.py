"""Setting up and removing two-factor sign-in."""

from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP

from reviewhub.accounts import second_factor
from reviewhub.accounts.action_helpers import (
    By,
    end_sessions,
    locked,
    record_about,
    require_manager,
)
from reviewhub.accounts.actions.sign_in import NO_SUBJECT
from reviewhub.accounts.models import User
from reviewhub.audit.trail import action
from reviewhub.refusals import Conflict, Forbidden
from reviewhub.runtime.basics.audit_actions import Action


@action()
def add_second_factor(user: User, secret: str, code: str = "") -> list[str]:
    """Returns the recovery codes. Sessions that were opened without a code end.

    `code` is the one that showed that the app works. It is used up, like any other.
    """
    if second_factor.is_set_up(locked(user)):
        raise Conflict("Two-factor sign-in is already set up.")
    TOTP.activate(user, secret)
    if code:
        second_factor.spend(user, code)
    end_sessions(user)
    record_about(user, user, Action.USER_SECOND_FACTOR_ADDED)
    return _new_recovery_codes(user)


@action()
def replace_recovery_codes(user: User) -> list[str]:
    _require_set_up(user)
    record_about(user, user, Action.USER_RECOVERY_CODES_MADE, NO_SUBJECT)
    return _new_recovery_codes(user)


@action()
def remove_second_factor(user: User) -> None:
    """The person's own choice, for which they have given a code."""
    _remove(user, user)


@action()
def reset_second_factor(by: By, user: User) -> None:
    """For someone who has lost their device and their recovery codes."""
    require_manager(by, user)
    if by == user:
        raise Forbidden("Removing your own takes a code. Use Two-factor, under your profile.")
    _remove(by, user)


def _remove(by: By, user: User) -> None:
    _require_set_up(user)
    Authenticator.objects.filter(user=user).delete()
    end_sessions(user)  # the lost device may still be signed in
    record_about(user, by, Action.USER_SECOND_FACTOR_REMOVED)


def _require_set_up(user: User) -> None:
    if not second_factor.is_set_up(locked(user)):
        raise Conflict(f"{user} has not set up two-factor sign-in.")


def _new_recovery_codes(user: User) -> list[str]:
    Authenticator.objects.filter(user=user, type=second_factor.RECOVERY).delete()
    return list(RecoveryCodes.activate(user).get_unused_codes())
