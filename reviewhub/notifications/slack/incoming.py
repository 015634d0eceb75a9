"""Clicks and commands from Slack, once the socket or a signature has shown that Slack sent them."""

import hashlib
import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any
from uuid import UUID

from django.utils import timezone
from pydantic import BaseModel, Field, ValidationError

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.approvals import same_calls
from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.notifications import actions, wording
from reviewhub.notifications.failures import Failed
from reviewhub.notifications.models import SlackAccount, SlackMessage, SlackReceipt
from reviewhub.notifications.slack import api, messages, posting
from reviewhub.notifications.slack.whole_call import why_only_a_link
from reviewhub.refusals import Conflict, Forbidden, Invalid, NotFound, Refusal

# Far longer than the five minutes for which a signature is good.
_RECEIPTS_LAST = timedelta(days=1)

SlackId = Annotated[str, Field(pattern=r"^[A-Z0-9.]{1,32}$")]


class _Member(BaseModel):
    id: SlackId
    # Their own workspace. In a shared channel, the payload's `team` is the app's, whoever clicks.
    team_id: SlackId


class _Container(BaseModel):
    channel_id: SlackId
    message_ts: SlackId


class _Button(BaseModel):
    action_id: str
    value: UUID


class _Input(BaseModel):
    value: str | None = None


class _State(BaseModel):
    values: dict[str, dict[str, _Input]] = {}


class _Click(BaseModel):
    user: _Member
    container: _Container
    actions: tuple[_Button]
    state: _State = _State()

    @property
    def reason(self) -> str:
        typed = self.state.values.get(messages.REASON, {}).get(messages.REASON)
        return (typed and typed.value) or ""


class _Command(BaseModel):
    command: str
    text: str = ""
    team_id: SlackId
    user_id: SlackId
    user_name: str = ""


def receive(payload: Mapping[str, Any]) -> dict[str, Any] | None:
    """Act on a payload. Returns a command's answer, which goes back with the acknowledgement.

    Raises Conflict for a payload that has been here before, and Invalid for a malformed one.
    """
    digest = hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).hexdigest()
    # Each click and command has a trigger_id of its own, so only a replay has the same digest.
    if not SlackReceipt.objects.get_or_create(digest=digest)[1]:
        raise Conflict("This payload has been received before.")
    try:
        if "command" in payload:
            answer = _answer_command(_Command.model_validate(payload))
            return {"response_type": "ephemeral", **messages.plain(answer)}
        if payload.get("type") == "block_actions":
            _answer_click(_Click.model_validate(payload))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise Invalid(f"The payload's {where} is missing or malformed.") from None
    return None


def prune_receipts() -> None:
    old = SlackReceipt.objects.filter(created_at__lt=timezone.now() - _RECEIPTS_LAST)
    if old.exists():  # on SQLite, even a delete of nothing waits for the write lock
        old.delete()


def _answer_click(click: _Click) -> None:
    try:
        request = _decide(click)
        # A request that is settled needs no answer: its message is about to say so.
        answer = "Your yes is counted. It needs someone else as well." if request.pending else ""
    except Refusal as refusal:
        answer = f"Your click was not counted. {refusal.message}"
    if answer:
        about = ApprovalRequest.objects.filter(public_id=click.actions[0].value)
        team_id = about.values_list("team", flat=True).first()
        posting.queue_answer(click.container.channel_id, click.user.id, answer, team_id)


def _decide(click: _Click) -> ApprovalRequest:
    [button] = click.actions
    if button.action_id not in messages.BUTTONS:
        raise Invalid("In Slack, a request can only be allowed once or denied.")
    request = ApprovalRequest.objects.select_related("team").filter(public_id=button.value).first()
    if request is None:
        raise NotFound("This request is no longer in ReviewHub.")
    # If Slack's reply to the post was lost, this is the first that the hub hears of the message.
    message, _ = SlackMessage.objects.get_or_create(
        conversation=click.container.channel_id,
        ts=click.container.message_ts,
        defaults={"request": request},
    )
    if message.request_id != request.pk:
        raise Invalid("This message is about another request.")
    account = _account(click.user.team_id, click.user.id)
    if account is None:
        raise Forbidden(f"Your Slack account is not linked to ReviewHub. {_how_to_link()}")
    if not account.user.is_active:
        raise Forbidden("Your account in ReviewHub is deactivated.")
    access.require(account.user, request.team, Role.REVIEWER)
    if obstacle := why_only_a_link(request):
        raise Forbidden(f"{obstacle} Decide it in ReviewHub.")
    if button.action_id == "allow_once" and request.pending:
        _require_no_newer_warning(request)
    note = request.note_from(button.action_id, click.reason)
    return decide(account.user, request, button.action_id, click.reason, note=note, channel="slack")


def _require_no_newer_warning(request: ApprovalRequest) -> None:
    """A message may have been written before the decision that its card now warns of."""
    earlier = same_calls.to_warn_of([request]).get(request.pk)
    if earlier and earlier.settled_at and earlier.settled_at > request.created_at:
        raise Conflict(
            f"The same call has been {earlier.status} since this one was raised. "
            "Decide it in ReviewHub."
        )


def _answer_command(command: _Command) -> str:
    verb, _, code = command.text.strip().partition(" ")
    account = _account(command.team_id, command.user_id)
    try:
        if verb.lower() == "link" and code:
            if command.team_id != api.workspace():
                raise Forbidden("This hub's Slack app belongs to another workspace.")
            account = actions.link_slack(code, command.team_id, command.user_id, command.user_name)
        elif verb.lower() == "unlink" and account:
            actions.unlink_slack(account.user, account)
            return f"Your Slack account is no longer linked to {account.user}."
    except Refusal as refusal:
        return refusal.message
    except (Failed, OSError) as error:
        return f"Nothing was linked, because ReviewHub could not ask Slack who it is: {error}"
    if account is None:
        return f"Your Slack account is not linked to ReviewHub. {_how_to_link()}"
    return (
        f"Your Slack account is linked to {account.user}, and your clicks count as theirs. "
        f"To undo that, send: {command.command} unlink"
    )


def _account(workspace: str, member: str) -> SlackAccount | None:
    linked = SlackAccount.objects.filter(workspace=workspace, member=member)
    return linked.select_related("user").first()


def _how_to_link() -> str:
    return f"Choose Link Slack at {wording.link('notification-settings')}"
