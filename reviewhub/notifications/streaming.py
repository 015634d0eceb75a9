"""Sends each audit stream what comes after its place, and moves the place once that is taken.

Nothing is skipped or given up on. After a crash the last batch may be sent again.
"""

import json
import logging
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from reviewhub.audit import export_formats, query, stored, trail
from reviewhub.audit.models import SignedHead
from reviewhub.audit.verify import Broken
from reviewhub.notifications import transport
from reviewhub.notifications.failures import Rejected
from reviewhub.notifications.models import Stream
from reviewhub.notifications.wording import one_line
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec

log = logging.getLogger(__name__)

MOST_EVENTS = 100
MOST_BYTES = 500_000  # a larger event goes by itself
DELAYS = (2, 5, 15, 60, 300)  # seconds before each further attempt; the last one repeats
# Longer than any attempt. If its runner dies, another takes the stream up after this.
LEASE = timedelta(seconds=60)


class _Batch(NamedTuple):
    body: str  # empty if none of the events up to `last` is for this stream
    last: int


def due() -> QuerySet[Stream]:
    newest_signed = SignedHead.objects.order_by("-seq").values("seq")[:1]
    behind = Q(sends=Stream.Sends.EVENTS, position__lt=trail.head().seq)
    behind |= Q(sends=Stream.Sends.HEADS, position__lt=newest_signed)
    return Stream.objects.filter(behind, is_active=True, due_at__lte=timezone.now())


def drain(pk: int) -> None:
    """Send until the stream has caught up, or something fails."""
    while stream := due().select_related("team").filter(pk=pk).first():
        # One runner at a time sends, which keeps the order. An admin may move the place meanwhile.
        row, lease = Stream.objects.filter(pk=pk), timezone.now() + LEASE
        if not row.filter(due_at=stream.due_at, position=stream.position).update(due_at=lease):
            return
        try:
            last = _send(stream)
        except (Broken, Invalid, OSError, Rejected) as error:
            asked = error.reply.retry_after if isinstance(error, Rejected) else 0
            delay = min(max(DELAYS[min(stream.failures, len(DELAYS) - 1)], asked), 3600)
            row.filter(due_at=lease).update(
                failures=stream.failures + 1,
                problem=one_line(str(error) or type(error).__name__, 300),
                due_at=timezone.now() + timedelta(seconds=delay),
            )
            if not stream.failures:
                log.warning("The audit stream %s is failing, and will be tried again.", stream.pk)
            return
        row.filter(due_at=lease, position=stream.position).update(position=last)
        row.filter(due_at=lease).update(failures=0, problem="", due_at=timezone.now())


def _send(stream: Stream) -> int:
    """Returns its new place."""
    batch = _next_head(stream) if stream.sends == Stream.Sends.HEADS else _next_events(stream)
    if batch.body:
        # Not from the events' numbers, which a restored hub gives out again.
        message_id = f"stream_{stream.pk}_{codec.digest(batch.body).hex()}"
        headers = transport.signed(stream.secret, message_id, batch.body)
        if stream.authorization:
            headers["Authorization"] = stream.authorization
        reply = transport.post(stream.url, batch.body, headers)
        if not 200 <= reply.status < 300:
            raise Rejected("The endpoint", reply)
    return batch.last


def _next_head(stream: Stream) -> _Batch:
    """The newest, since it vouches for every event before it."""
    signed = SignedHead.objects.latest("seq")
    return _Batch(signed.document + "\n", signed.seq)


def _next_events(stream: Stream) -> _Batch:
    head = trail.head().seq
    events = query.select(query.Filters(), [stream.team.slug] if stream.team else None)
    found = query.page(
        events.filter(seq__lte=head).only("seq"),
        cursor=stream.position,
        limit=MOST_EVENTS,
        newest_first=False,
    )
    rows, size, last = list[str](), 0, found.next or head
    for entry in stored.entries_of(event.seq for event in found.rows):
        row = json.dumps(export_formats.fields_of(entry), separators=(",", ":"))
        if rows and size + len(row) > MOST_BYTES:
            last = entry.seq - 1
            break
        rows.append(row)
        size += len(row)
    return _Batch(f'{{"type":"audit.events","events":[{",".join(rows)}]}}' if rows else "", last)
