"""Codes from an authenticator app, and recovery codes. allauth keeps and computes both.

allauth remembers spent codes and wrong guesses in the cache, which each web process has to itself.
Here they are kept in the authenticator's row, so that they hold across processes and restarts.
"""

import re
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from allauth.mfa.adapter import DefaultMFAAdapter, get_adapter
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import validate_totp_code
from django.conf import settings
from django.db.models import QuerySet

from reviewhub.accounts.models import User
from reviewhub.core.encryption import keyring
from reviewhub.refusals import TooMany

APP, RECOVERY = Authenticator.Type.TOTP, Authenticator.Type.RECOVERY_CODES
_SPENT_CODES_KEPT = 3  # as many as are valid at one time


class Adapter(DefaultMFAAdapter):
    def get_totp_label(self, user: User) -> str:
        return user.username

    def get_totp_issuer(self) -> str:
        return "ReviewHub"

    def encrypt(self, text: str) -> str:
        keyring.check()  # the database cannot refuse plain text in this column, as it does in ours
        return keyring.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return keyring.decrypt(encrypted_text)


def convert_secrets(convert: Callable[[str], str], **_: Any) -> None:
    """Store the secrets afresh when the hub's encryption key changes."""
    for row in Authenticator.objects.select_for_update():
        name = "secret" if row.type == APP else "seed"
        row.data[name] = convert(row.data[name])
        row.save(update_fields=["data"])


@dataclass
class _Attempts:
    wrong: int = 0  # in a row
    last_wrong_at: float = 0
    spent: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, app: Authenticator) -> "_Attempts":
        return cls(**app.data.get("attempts", {}))

    def save(self, app: Authenticator) -> None:
        app.data["attempts"] = asdict(self)
        app.save(update_fields=["data"])


def apps() -> QuerySet[Authenticator]:
    return Authenticator.objects.filter(type=APP)


def is_set_up(user: User) -> bool:
    return apps().filter(user=user).exists()


def is_needed(user: User, method: str) -> bool:
    """Whether signing in by this method, "password" or "oidc", also takes a code."""
    required = settings.REVIEWHUB_TWO_FACTOR
    by_hub = required == "required" or (required == "passwords" and method == "password")
    return by_hub or is_set_up(user)


def unused_recovery_codes(user: User) -> list[str]:
    row = Authenticator.objects.filter(user=user, type=RECOVERY).first()
    return RecoveryCodes(row).get_unused_codes() if row else []


def matches(secret: str, typed: str) -> bool:
    return bool(validate_totp_code(secret, _digits(typed)))


def spend(user: User, typed: str) -> str:
    """The kind of code that this is, which is then used up. Empty for a wrong one.

    Call it in a transaction that commits either way, or wrong guesses would go uncounted.
    """
    app = apps().select_for_update().filter(user=user).first()
    if app is None:
        return ""
    attempts, code, wait = _Attempts.of(app), _digits(typed), settings.AXES_COOLOFF_TIME.seconds
    if (
        attempts.wrong >= settings.AXES_FAILURE_LIMIT
        and time.time() < attempts.last_wrong_at + wait
    ):
        raise TooMany(f"Too many wrong codes. Wait {wait // 60} minutes, or ask an admin.")
    recovery = Authenticator.objects.filter(user=user, type=RECOVERY).first()
    if code not in attempts.spent and matches(get_adapter().decrypt(app.data["secret"]), code):
        _Attempts(spent=[*attempts.spent, code][-_SPENT_CODES_KEPT:]).save(app)
        return str(APP)
    if recovery and RecoveryCodes(recovery).validate_code(code):
        _Attempts(spent=attempts.spent).save(app)
        return str(RECOVERY)
    _Attempts(attempts.wrong + 1, time.time(), attempts.spent).save(app)
    return ""


def forget_wrong_codes(user: User) -> None:
    for app in apps().select_for_update().filter(user=user):
        _Attempts(spent=_Attempts.of(app).spent).save(app)


def _digits(typed: str) -> str:
    return re.sub(r"[^0-9]", "", typed)
