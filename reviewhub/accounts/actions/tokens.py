from datetime import datetime

from django.utils import timezone

from reviewhub.accounts import tokens
from reviewhub.accounts.action_helpers import (
    By,
    locked,
    record_about,
    require_self_or_manager,
    save_checked,
)
from reviewhub.accounts.models import Token, TokenScope, User, longest_token_life
from reviewhub.audit.trail import action
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.runtime.basics.audit_actions import Action


@action()
def issue_token(
    by: By,
    user: User,
    name: str,
    *,
    scope: str = TokenScope.FULL,
    expires_at: datetime | None = None,
    submission: str | None = None,
) -> str:
    """Returns the token itself, which is kept nowhere. One `submission` makes one token at most."""
    require_self_or_manager(by, user)
    if isinstance(by, User) and by != user and not user.is_program:
        # Otherwise the trail could name one person for another's decision.
        raise Forbidden("People make their own tokens, on their Tokens page.")
    if not locked(user).is_active:
        raise Conflict(f"{user} is deactivated, and cannot hold a token.")
    if made := submission and Token.objects.filter(submission=submission).first():
        raise Conflict(
            f"This form has already made the token {made}, so no other was made. "
            "A token is shown only once. If you did not copy it, revoke it and create another."
        )
    expires_at = _within_limit(expires_at)
    raw = tokens.generate()
    token = Token(
        user=user, name=name, prefix=raw[:8], digest=tokens.digest(raw), expires_at=expires_at
    )
    token.scope, token.submission = scope, submission
    save_checked(token)
    detail = {
        "name": name,
        "expires_at": expires_at and expires_at.isoformat(),
        "scope": str(scope),
    }
    record_about(user, by, Action.TOKEN_ISSUED, f"token:{token.pk}", **detail)
    return raw


def _within_limit(expires_at: datetime | None) -> datetime | None:
    """A token that is given no expiry lasts as long as the hub lets it."""
    now, longest = timezone.now(), longest_token_life()
    if expires_at and expires_at <= now:
        raise Invalid("The expiry is in the past.")
    if longest and expires_at and expires_at > now + longest:
        raise Invalid(f"On this hub a token may last at most {longest.days} days.")
    return expires_at or (now + longest if longest else None)


@action()
def revoke_token(by: By, token: Token) -> None:
    require_self_or_manager(by, token.user)
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        record_about(token.user, by, Action.TOKEN_REVOKED, f"token:{token.pk}", name=token.name)
