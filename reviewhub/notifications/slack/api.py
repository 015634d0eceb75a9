"""Calls to Slack's Web API. Its rate limits are kept in the database, so all runners share them."""

from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.utils import timezone

from reviewhub.core import db
from reviewhub.core.environment import SlackApp
from reviewhub.notifications.failures import Failed, Postponed
from reviewhub.notifications.models import SlackPause
from reviewhub.refusals import Invalid

if TYPE_CHECKING:
    from slack_sdk import WebClient
    from slack_sdk.web import SlackResponse

# Slack takes about one message a second in each conversation.
BETWEEN_POSTS = timedelta(seconds=1)
_REPLY_SECONDS = 15
# Trying again cannot help with these.
_PERMANENT_ERRORS = {
    *("cant_update_message", "edit_window_closed", "message_not_found"),
    *("invalid_blocks", "is_archived", "msg_too_long", "user_not_in_channel"),
}
_ADVICE = {
    "account_inactive": "Install the app again, and set its new token.",
    "channel_not_found": "Check the channel's ID, and invite the app to it.",
    "invalid_auth": "Check the token.",
    "missing_scope": "Give the app the scopes in its manifest, and install it again.",
    "not_in_channel": "Invite the app to the channel.",
    "token_revoked": "Install the app again, and set its new token.",
}


def client() -> "WebClient":
    from slack_sdk import WebClient

    app = settings.REVIEWHUB_SLACK
    assert app
    # The outbox does the retrying. The SDK's own could post a message twice.
    return WebClient(app.bot_token, app.api_url, _REPLY_SECONDS, retry_handlers=[])


def call(method: str, **arguments: Any) -> "SlackResponse":
    """Call a method of the SDK's client. Raises Postponed, Failed, Invalid or OSError."""
    from slack_sdk.errors import SlackApiError

    if pause := SlackPause.objects.filter(key=method, until__gt=timezone.now()).first():
        raise Postponed(pause.until)
    db.release()
    try:
        return getattr(client(), method)(**arguments)
    except SlackApiError as error:
        reply = error.response
    if reply.status_code == 429:
        raise Postponed(_pause(method, str(reply.headers.get("Retry-After", ""))))
    # Any other body is an error page from something on the way, and has no code.
    code = str(reply.get("error") if reply.status_code == 200 else reply.status_code)[:60]
    problem = f"Slack answered {code}. {_ADVICE.get(code, '')}".strip()
    raise Invalid(problem) if code in _PERMANENT_ERRORS else Failed(problem)


def take_turn(conversation: str) -> None:
    """Claim this second's post in a conversation, or raise Postponed."""
    now = timezone.now()
    pause, _ = SlackPause.objects.get_or_create(key=conversation, defaults={"until": now})
    free = SlackPause.objects.filter(pk=pause.pk, until__lte=now)
    if not free.update(until=now + BETWEEN_POSTS):
        raise Postponed(pause.until if pause.until > now else now + BETWEEN_POSTS)


def workspace() -> str:
    """The id of the workspace that the app is installed in."""
    return _workspace_of(settings.REVIEWHUB_SLACK)


@cache
def _workspace_of(app: SlackApp) -> str:
    return str(call("auth_test")["team_id"])


def _pause(method: str, retry_after: str) -> datetime:
    seconds = int(retry_after[:5]) if retry_after.isdecimal() else 60
    until = timezone.now() + timedelta(seconds=max(seconds, 1))
    SlackPause.objects.update_or_create(key=method, defaults={"until": until})
    return until
