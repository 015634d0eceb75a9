"""Sessions, passwords and single sign-on identities."""

import re
from itertools import count

from allauth.socialaccount.models import SocialAccount
from axes.models import AccessAttempt
from django.contrib import auth
from django.http import HttpRequest

from reviewhub.accounts.action_helpers import (
    By,
    check_password,
    is_above_teams,
    record_about,
    require_manager,
    require_self_or_manager,
    require_superuser,
    save_checked,
)
from reviewhub.accounts.models import Group, User
from reviewhub.audit.trail import action, record
from reviewhub.refusals import Conflict, Forbidden, Invalid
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
def sign_in(user: User, request: HttpRequest, method: str) -> None:
    if user.is_program or not user.is_active:
        raise Forbidden("This account cannot sign in. Ask an admin.")
    auth.login(request, user, BACKEND)
    record_about(
        user, user, Action.USER_SIGNED_IN, NO_SUBJECT, method=method, address=_address(request)
    )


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
        record_about(
            user, by, Action.USER_PASSWORD_RESET if reset else Action.USER_PASSWORD_CHANGED
        )


@action()
def admit_identity(identity: SocialAccount, name: str, email: str) -> User:
    """A new account, in no team, for someone whom the identity provider vouches for.

    It is never joined to an existing account by name or email: those are only claims.
    """
    stem = re.sub(r"[^\w.@+-]", "", name)[:100] or "person"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    free = next(
        n
        for n in names
        if not User.objects.filter(username__iexact=n).exists()
        and not Group.objects.filter(name=n.lower()).exists()
    )
    user = User(username=free, email=email)
    user.set_unusable_password()
    save_checked(user)
    record_about(user, SIGN_IN_PAGE, Action.USER_CREATED, program=False, superuser=False)
    link_identity(user, identity)
    return user


@action()
def link_identity(user: User, identity: SocialAccount) -> None:
    if identity.pk:
        if identity.user != user:
            raise Conflict(
                "That identity already has an account here. A superuser can unlink it in the admin."
            )
        return
    identity.user = user
    identity.save()
    record_about(user, user, Action.USER_IDENTITY_LINKED, NO_SUBJECT, identity=identity.uid)


@action()
def unlink_identity(by: By, identity: SocialAccount) -> None:
    require_superuser(by)  # a team's admin could go on to give the account a password
    record_about(identity.user, by, Action.USER_IDENTITY_UNLINKED, identity=identity.uid)
    identity.delete()
