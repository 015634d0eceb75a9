"""Bearer tokens: 256 random bits, so a plain SHA-256 digest is enough to keep them by."""

import hashlib
import secrets
from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone

from reviewhub.accounts.models import Token, TokenScope, User
from reviewhub.refusals import Forbidden

# Noting every use would make each read of the API a write.
LAST_USED_PRECISION = timedelta(minutes=10)


def generate() -> str:
    return "rh_" + secrets.token_urlsafe(32)


def digest(raw: str) -> str:
    return hashlib.sha256(raw.encode(errors="replace")).hexdigest()


def submission_of(request: HttpRequest) -> str | None:
    """The same for a form that a reload or Back sends again, and for no other.

    Django masks the CSRF field afresh for every page, so the form's fields tell the pages apart.
    """
    if "csrfmiddlewaretoken" not in request.POST:
        return None
    return digest(repr([request.user.pk, request.path, sorted(request.POST.lists())]))


def authenticate(raw: str, *, to_change: bool = False) -> User | None:
    """The active account that holds this token, unless it is revoked or has expired.

    Pass `to_change` for a request that could change anything: a read token is then refused.
    """
    live = Token.objects.live().filter(digest=digest(raw), user__is_active=True)
    token = live.select_related("user").first()
    if token is None:
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > LAST_USED_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)
    if to_change and token.scope != TokenScope.FULL:
        raise Forbidden("This token has the read scope, so it cannot change anything.")
    return token.user
