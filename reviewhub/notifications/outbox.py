"""Fills the outbox by following the audit trail, so that no decision ever waits for it."""

import json
import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.accounts.zones import zone
from reviewhub.approvals.access import why_not
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.audit.models import AuditEvent
from reviewhub.notifications import wording
from reviewhub.notifications.models import (
    Cursor,
    Delivery,
    Endpoint,
    Occasion,
    Preference,
    new_message_id,
    usual_occasions,
)

log = logging.getLogger(__name__)

KEPT_FOR = timedelta(days=30)
_BATCH = 100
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
        endpoint=endpoint,
        user=endpoint.user,
        team=team or endpoint.team,
        body=json.dumps(payload),
    )


def delivery_to(endpoint: Endpoint, notice: wording.Notice, **fields: Any) -> Delivery:
    body = notice.as_slack() if endpoint.kind == Endpoint.Kind.SLACK else notice.as_webhook()
    return Delivery(event=notice.event, endpoint=endpoint, user=endpoint.user, body=body, **fields)


def fill() -> None:
    """Queue the deliveries for the next batch of events. Any number of runners may call it."""
    cursor, _ = Cursor.objects.get_or_create(pk=1)
    head = trail.head().seq
    if head <= cursor.seq:
        return
    new = AuditEvent.objects.filter(seq__gt=cursor.seq, seq__lte=head, action__in=Occasion.values)
    events = list(new.order_by("seq")[:_BATCH])
    if not events and head - cursor.seq < _REREAD:
        return
    deliveries: list[Delivery] = []
    wanted = _wanted() if events else set()
    for event in events:
        try:
            deliveries += _deliveries(event) if event.action in wanted else ()
        except (LookupError, TypeError, ValueError, ValidationError):
            # One odd event must not hold up all that follow it.
            log.exception("No notification could be written for event %s.", event.seq)
    reached = events[-1].seq if len(events) == _BATCH else head
    with transaction.atomic():
        # Of the runners that read the same events, only one moves the cursor past them.
        if Cursor.objects.filter(pk=1, seq=cursor.seq).update(seq=reached):
            Delivery.objects.bulk_create(deliveries, batch_size=200)


def prune() -> None:
    old = Delivery.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)
    if (done := old.exclude(status=Delivery.Status.PENDING)).exists():
        done.delete()


def _deliveries(event: AuditEvent) -> Iterator[Delivery]:
    requests = ApprovalRequest.objects.select_related("team", "requester", "thread")
    request = requests.filter(public_id=event.subject.removeprefix("request:")).first()
    if request is None:
        return
    people = _audience(request, event)
    notice = wording.about(request, event)
    fields = {"team": request.team, "request": request}

    endpoints = Endpoint.objects.filter(
        Q(team=request.team) | Q(user__in=people), is_active=True, created_at__lte=event.at
    )
    for endpoint in endpoints.select_related("user"):
        if event.action in endpoint.occasions:
            yield delivery_to(endpoint, notice, **fields)

    chosen = dict(Preference.objects.filter(user__in=people).values_list("user", "occasions"))
    for person in people:
        if person.email and event.action in chosen.get(person.pk, usual_occasions()):
            body = notice.as_mail(zone(person.timezone) or UTC)
            yield Delivery(
                event=event.action, user=person, subject=notice.subject, body=body, **fields
            )


def _audience(request: ApprovalRequest, event: AuditEvent) -> list[User]:
    if event.action == Occasion.HANDED_OVER:
        return list(User.objects.filter(username=event.data.get("to", "")))
    if event.action == Occasion.ESCALATED:
        return list(access.members_of(request.team, Role.LEAD))
    members = request.team.memberships.filter(user__is_active=True).select_related("user")
    return [
        member.user
        for member in members.exclude(user__in=request.decisions.values("user"))
        if not why_not(request, member.user_id, Role(member.role), "allow_once")
    ]


def _wanted() -> set[str]:
    """The occasions that anyone has chosen. Most hubs need do nothing for a new request."""
    endpoints = Endpoint.objects.filter(is_active=True).values_list("occasions", flat=True)
    preferences = Preference.objects.values_list("occasions", flat=True)
    return set(usual_occasions()).union(*endpoints, *preferences)
