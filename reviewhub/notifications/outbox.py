"""Fills the outbox by following the audit trail, so that no decision ever waits for it."""

import json
import logging
from collections.abc import Iterator, Mapping
from copy import copy
from datetime import UTC, timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import ForeignKey, Q
from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.accounts.zones import zone
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.audit.models import AuditEvent
from reviewhub.core import db
from reviewhub.notifications import app_events, wording
from reviewhub.notifications.audience import Audience
from reviewhub.notifications.models import (
    Channel,
    Cursor,
    Delivery,
    Device,
    Endpoint,
    Occasion,
    Preference,
    SlackAccount,
    new_message_id,
    usual_occasions,
)

log = logging.getLogger(__name__)

KEPT_FOR = timedelta(days=30)
_BATCH = 300
# Moving the cursor is a commit, which wakes every process. Reading a few events again is cheaper.
_REREAD = 200


def enqueue(
    endpoint: Endpoint,
    event: str,
    payload: Mapping[str, Any],
    *,
    team: Team | None = None,
    message_id: str = "",
) -> Delivery:
    """Queue any JSON for an endpoint, in the caller's transaction. `team`'s admins can see it."""
    return Delivery.objects.create(
        message_id=message_id or new_message_id(),
        event=event,
        team=team or endpoint.team,
        body=json.dumps(payload),
        **_addressed_to(endpoint),
    )


def delivery_to(endpoint: Endpoint, notice: wording.Notice, **fields: Any) -> Delivery:
    match endpoint.kind:
        case Endpoint.Kind.SLACK:
            body = notice.as_slack()
        case Endpoint.Kind.WEBHOOK:
            body = notice.as_webhook()
        case _:
            body = notice.details()  # the app lays a request out as it stands when it is sent
    return _delivery(notice, body, **_addressed_to(endpoint), **fields)


def push_to(device: Device, notice: wording.Notice, **fields: Any) -> Delivery:
    fields |= {"channel": Channel.PUSH, "destination": f"device:{device.pk}"}
    return _delivery(notice, notice.as_push(), device=device, user_id=device.user_id, **fields)


def direct_message_to(account: SlackAccount, notice: wording.Notice, **fields: Any) -> Delivery:
    fields |= {"channel": Channel.SLACK_APP, "destination": f"slack:{account.member}"}
    return _delivery(notice, notice.details(), user_id=account.user_id, **fields)


def _delivery(notice: wording.Notice, body: str, **fields: Any) -> Delivery:
    return Delivery(event=notice.event, subject=notice.headline, body=body, **fields)


def _addressed_to(endpoint: Endpoint) -> dict[str, Any]:
    return {
        "channel": endpoint.kind,
        "destination": f"endpoint:{endpoint.pk}",
        "endpoint": endpoint,
        "user": endpoint.user,
    }


def fill() -> None:
    """Queue the deliveries for the next batch of events. Any number of runners may call it."""
    cursor, _ = Cursor.objects.get_or_create(pk=1)
    head = trail.head().seq
    if head <= cursor.seq:
        return
    actions = {*Occasion.values, *app_events.FROM_ACTION}
    new = AuditEvent.objects.filter(seq__gt=cursor.seq, seq__lte=head, action__in=actions)
    events = list(new.order_by("seq")[:_BATCH])
    if not events and head - cursor.seq < _REREAD:
        return
    deliveries: list[Delivery] = []
    wanted = _wanted() if events else set()
    for event in events:
        try:
            deliveries += _deliveries(event) if event.action in wanted else ()
            if app_events.FROM_ACTION.get(event.action) in wanted:
                deliveries += _for_applications(event)
        except ObjectDoesNotExist:
            continue  # what the event is about was erased or pruned while it was being read
        except (LookupError, TypeError, ValueError, ValidationError):
            # One odd event must not hold up all that follow it.
            log.exception("No notification could be written for event %s.", event.seq)
    reached = events[-1].seq if len(events) == _BATCH else head
    _store(deliveries, cursor.seq, reached)


def _store(deliveries: list[Delivery], read_from: int, reached: int) -> None:
    while True:
        try:
            with transaction.atomic():
                # Of the runners that read the same events, only one moves the cursor past them.
                if Cursor.objects.filter(pk=1, seq=read_from).update(seq=reached):
                    # Copies, because an attempt that is rolled back leaves its ids on the objects.
                    Delivery.objects.bulk_create(map(copy, deliveries), batch_size=200)
            return
        except IntegrityError:
            # Since the events were read, a request was erased or pruned, or a recipient removed.
            remaining = _without_orphans(deliveries)
            if len(remaining) == len(deliveries):
                raise
            deliveries = remaining


def _without_orphans(deliveries: list[Delivery]) -> list[Delivery]:
    for field in Delivery._meta.concrete_fields:
        if isinstance(field, ForeignKey):
            keys = {field.value_from_object(each) for each in deliveries} - {None}
            rows = field.related_model._default_manager.filter(pk__in=db.value_list(keys, "bigint"))
            gone = keys - set(rows.values_list("pk", flat=True))
            deliveries = [each for each in deliveries if field.value_from_object(each) not in gone]
    return deliveries


def prune() -> None:
    old = Delivery.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)
    if (done := old.exclude(status=Delivery.Status.PENDING)).exists():
        done.delete()


def _deliveries(event: AuditEvent) -> Iterator[Delivery]:
    requests = ApprovalRequest.objects.select_related("team", "requester", "thread")
    request = requests.filter(public_id=event.subject.removeprefix("request:")).first()
    if request is None or request.for_starter:
        return
    notice = wording.about(request, event)
    handed_to = event.data.get("to", "") if event.action == Occasion.HANDED_OVER else ""
    audience = Audience(request, event.action, handed_to)
    fields = {"team": request.team, "request": request}
    in_time = Q(created_at__lte=event.at)

    theirs = Q(team=request.team) | Q(user__in=audience.people)
    for endpoint in Endpoint.objects.filter(theirs, in_time, is_active=True).select_related("user"):
        owner = endpoint.user
        if audience.tells(owner, endpoint) if owner else endpoint.covers(event.action, request):
            yield delivery_to(endpoint, notice, **fields)

    for device in Device.objects.filter(in_time, user__in=audience.told_by(Channel.PUSH)):
        yield push_to(device, notice, **fields)

    in_slack = audience.told_by(Channel.SLACK_APP) if settings.REVIEWHUB_SLACK else []
    for account in SlackAccount.objects.filter(in_time, user__in=in_slack):
        yield direct_message_to(account, notice, **fields)

    for person in audience.told_by(Channel.EMAIL):
        if person.email:
            body = notice.as_mail(zone(person.timezone) or UTC)
            yield Delivery(
                event=event.action, user=person, subject=notice.subject, body=body, **fields
            )


def _for_applications(event: AuditEvent) -> Iterator[Delivery]:
    if news := app_events.news_of(event):
        for endpoint in news.endpoints():
            yield delivery_to(endpoint, news.notice, team=news.team, request=news.request)


def _wanted() -> set[str]:
    """The occasions that anyone has chosen. Most hubs need do nothing for a new request."""
    everything = Device.objects.exists() or SlackAccount.objects.exists()
    endpoints = Endpoint.objects.filter(is_active=True).values_list("occasions", flat=True)
    mail = Preference.objects.filter(channel=Channel.EMAIL).values_list("occasions", flat=True)
    return set(Occasion.values if everything else usual_occasions()).union(*endpoints, *mail)
