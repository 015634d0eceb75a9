"""What `doctor` asks Slack about the app's set-up. It posts no message."""

from collections.abc import Iterator

from django.conf import settings

from reviewhub.notifications.failures import Failed
from reviewhub.notifications.models import Endpoint, SlackAccount
from reviewhub.notifications.slack import api
from reviewhub.refusals import Invalid

SCOPES = ("channels:read", "chat:write", "commands", "groups:read")


def faults() -> Iterator[str]:
    app = settings.REVIEWHUB_SLACK
    channels = Endpoint.objects.filter(kind=Endpoint.Kind.SLACK_APP, is_active=True)
    if app is None:
        if channels.exists():
            yield "Teams have Slack channels, but REVIEWHUB_SLACK_BOT_TOKEN is not set."
        return
    try:
        bot = api.call("auth_test")
    except (Failed, OSError) as error:
        yield f"REVIEWHUB_SLACK_BOT_TOKEN could not be used: {error}"
        return
    headers = {name.lower(): value for name, value in bot.headers.items()}
    granted = headers.get("x-oauth-scopes", "").replace(",", " ").split()
    if missing := [scope for scope in SCOPES if scope not in granted]:
        yield f"The app lacks the scopes {', '.join(missing)}. Add them, and install it again."
    if app.app_token:
        try:
            api.call("apps_connections_open", app_token=app.app_token)
        except (Failed, OSError) as error:
            yield f"REVIEWHUB_SLACK_APP_TOKEN could not be used: {error}"
    elif not settings.REVIEWHUB_URL.startswith("https:"):
        yield "Slack sends clicks only to an https REVIEWHUB_URL. Without one, use Socket Mode."
    for endpoint in channels.select_related("team"):
        if problem := _problem_with(endpoint.slack_channel):
            yield f"{endpoint}, of the team {endpoint.team}: {problem}"
    strays = SlackAccount.objects.exclude(workspace=bot["team_id"])
    if names := ", ".join(strays.values_list("user__username", flat=True)):
        yield f"These people were linked in another workspace, and must link again: {names}."


def _problem_with(channel_id: str) -> str:
    try:
        channel = api.call("conversations_info", channel=channel_id)["channel"]
    except (Failed, Invalid, OSError) as error:
        return str(error)
    if channel.get("is_archived"):
        return "The channel is archived."
    return "" if channel.get("is_member") else "Invite the app to the channel."
