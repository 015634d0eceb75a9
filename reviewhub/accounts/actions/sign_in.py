"""Sessions and passwords."""

from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest

from reviewhub.accounts import second_factor
from reviewhub.accounts.action_helpers import (
    By,
    check_password,
    is_above_teams,
    record_about,
    require_manager,
    require_self_or_manager,
)
from reviewhub.accounts.actions.invitations import withdraw_invitations_beyond
from reviewhub.accounts.models import User
from reviewhub.audit.trail import action, record
from reviewhub.refusals import Forbidden, Invalid
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

SIGN_IN_PAGE = Actor("system", "sign-in", "the sign-in page")
BACKEND = "reviewhub.accounts.backends.PeopleBackend"

# Open sockets close on an event whose subject is their user. What a stranger can cause, and
# what takes nothing away, therefore carries no subject.
NO_SUBJECT = ""


def _address(request: HttpRequest) -> str:
    return request.META.get("REMOTE_ADDR") or ""


@action()
def sign_in(user: User, request: HttpRequest, method: str, factor: str = "") -> None:
    """`factor` is the kind of code that the person has also given, if any."""
    if user.is_program or not user.is_active:
        raise Forbidden("This account cannot sign in. Ask an admin.")
    if not factor and second_factor.is_needed(user, method):
        raise Forbidden("This account also needs a code to sign in.")
    auth.login(request, user, BACKEND)
    if hours := settings.REVIEWHUB_SESSION_HOURS:
        request.session.set_expiry(timedelta(hours=hours))  # a fixed time, which use does not move
    detail = {"method": method, "address": _address(request)}
    detail |= {"second_factor": factor} if factor else {}
    record_about(user, user, Action.USER_SIGNED_IN, NO_SUBJECT, **detail)


@action()
def sign_out(user: User, request: HttpRequest) -> None:
    auth.logout(request)
    record_about(user, user, Action.USER_SIGNED_OUT)


@action()
def note_failed_sign_in(
    request: HttpRequest, name: str, method: str, *, locked_out: bool = False
) -> None:
    detail = {"method": method, "address": _address(request), "locked_out": locked_out}
    if user := User.objects.filter(username=name).first():
        record_about(user, SIGN_IN_PAGE, Action.USER_SIGN_IN_FAILED, NO_SUBJECT, **detail)
    else:
        # An unknown name is often a password typed in the wrong box, so it is not kept.
        record(SIGN_IN_PAGE, Action.USER_SIGN_IN_FAILED, detail=detail)


@action()
def unlock(by: By, user: User) -> None:
    """Forget the account's failed sign-ins, so that it need not wait out its lock."""
    require_manager(by, user)
    _forget_failures(user)
    second_factor.forget_wrong_codes(user)
    record_about(user, by, Action.USER_UNLOCKED, NO_SUBJECT)


def _forget_failures(user: User) -> None:
    AccessAttempt.objects.filter(username=user.username).delete()


@action()
def note_reset_request(request: HttpRequest, user: User) -> None:
    record_about(
        user,
        SIGN_IN_PAGE,
        Action.USER_PASSWORD_RESET_REQUESTED,
        NO_SUBJECT,
        address=_address(request),
    )


def set_password(by: By, user: User, password: str, *, reset: bool = False) -> None:
    """Every session of the account ends, since each is tied to the old password."""
    require_self_or_manager(by, user)
    if user.is_program:
        raise Invalid("A program has tokens and no password.")
    only_sso = not user.has_usable_password() and SocialAccount.objects.filter(user=user).exists()
    if only_sso and not is_above_teams(by):
        # A password would outlive the person's place at the identity provider.
        raise Forbidden(f"{user} uses single sign-on. Only a superuser may add a password.")
    if isinstance(by, User):
        check_password(password, user)
    user.set_password(password)  # slow on purpose, so it comes before the transaction
    with action():
        user.save(update_fields=["password"])
        _forget_failures(user)
        withdraw_invitations_beyond(by, user)
        record_about(
            user, by, Action.USER_PASSWORD_RESET if reset else Action.USER_PASSWORD_CHANGED
        )
