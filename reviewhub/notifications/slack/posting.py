"""What the outbox sends through the Slack app: messages, their updates, and answers to clicks."""

import json
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Count, F, Q
from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.notifications import wording
from reviewhub.notifications.models import Channel, Delivery, SlackAccount, SlackMessage
from reviewhub.notifications.slack import api, messages
from reviewhub.refusals import Invalid

UPDATE, ANSWER = "slack.update", "slack.answer"
_ANSWER_LASTS = timedelta(minutes=10)
_BATCH = 200
# With these, Slack finds no links and no names in a message's `text`.
_AS_WRITTEN = {"parse": "none", "link_names": False}


def queue_updates() -> None:
    """Queue an update for each message that is behind its request. Any runner may call it.

    This compares states and follows no events, so it also finds a message whose request was
    settled while it was being posted. A message has one update at a time, so that a slow update
    cannot land on top of a later one and bring the buttons back.
    """
    if not settings.REVIEWHUB_SLACK:
        return
    open_ones = SlackMessage.objects.filter(shows_outcome=False, updating=False)
    behind = open_ones.annotate(votes=Count("request__decisions")).filter(
        ~Q(request__status=RequestStatus.PENDING) | Q(votes__gt=F("shows_votes"))
    )
    found = behind.values_list("pk", "request", "request__team", "recipient", "headline")
    for pk, request_id, team_id, recipient_id, headline in found[:_BATCH]:
        with transaction.atomic():
            if open_ones.filter(pk=pk).update(updating=True):
                Delivery.objects.create(
                    event=UPDATE,
                    channel=Channel.SLACK_APP,
                    destination=UPDATE,
                    updates_id=pk,
                    request_id=request_id,
                    team_id=team_id,
                    user_id=recipient_id,
                    subject=headline,
                )


def queue_answer(conversation: str, member: str, text: str, team_id: int | None) -> None:
    """Tell the person who clicked what came of it. The team's admins find it in Deliveries."""
    Delivery.objects.create(
        event=ANSWER,
        channel=Channel.SLACK_APP,
        destination=ANSWER,
        team_id=team_id,
        subject=text,
        body=json.dumps({"channel": conversation, "user": member}),
    )


def reason_to_drop(delivery: Delivery) -> str:
    if not settings.REVIEWHUB_SLACK:
        return "This hub has no Slack app."
    if delivery.event == ANSWER:
        late = timezone.now() - delivery.created_at > _ANSWER_LASTS
        return "The click was too long ago." if late else ""
    if delivery.event == UPDATE or delivery.endpoint:
        return ""
    linked = SlackAccount.objects.filter(user=delivery.user).exists()
    return "" if linked else f"{delivery.user} has unlinked Slack."


def send(delivery: Delivery) -> None:
    if delivery.updates:
        _update(delivery.updates)
    elif delivery.event == ANSWER:
        answer = messages.plain(delivery.subject)
        api.call("chat_postEphemeral", **json.loads(delivery.body), **answer, **_AS_WRITTEN)
    else:
        _post(delivery)


def _post(delivery: Delivery) -> None:
    to = delivery.endpoint.slack_channel if delivery.endpoint else _member(delivery)
    api.take_turn(to)
    request = delivery.request
    voters = _voters(request) if request else []
    if request:
        message = messages.waiting(request, delivery.subject, voters)
    else:
        message = messages.plain(f"{delivery.subject}. {delivery.body}")
    no_previews = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    posted = api.call("chat_postMessage", channel=to, **message, **_AS_WRITTEN, **no_previews)
    if request:
        # A click may have recorded the message already.
        SlackMessage.objects.update_or_create(
            conversation=posted["channel"],
            ts=posted["ts"],
            defaults={
                "request": request,
                "recipient": delivery.user,
                "headline": delivery.subject,
                "shows_votes": len(voters),
            },
        )


def _member(delivery: Delivery) -> str:
    account = SlackAccount.objects.get(user=delivery.user)
    if account.workspace != api.workspace():
        # In this workspace, the same id could be somebody else's.
        raise Invalid(f"{delivery.user} was linked in another workspace, and must link again.")
    return account.member


def _update(posted: SlackMessage) -> None:
    request, reader = posted.request, posted.recipient
    voters = _voters(request)
    in_team = reader is None or access.holds(reader, request.team, Role.REVIEWER)
    if request.pending:
        headline = posted.headline or wording.headline(request)
        message = messages.waiting(request, headline, voters, in_team=in_team)
    else:
        message = messages.settled(request, with_outcome=in_team)
    api.call("chat_update", channel=posted.conversation, ts=posted.ts, **message, **_AS_WRITTEN)
    SlackMessage.objects.filter(pk=posted.pk).update(
        shows_votes=len(voters), shows_outcome=not request.pending, updating=False
    )


def _voters(request: ApprovalRequest) -> list[str]:
    if request.approvals_needed == 1:
        return []
    return list(request.decisions.order_by("pk").values_list("user__username", flat=True))
