"""Reading the stored chain in batches, so that memory stays flat and no transaction stays open."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from django.db import connection
from django.db.models import OuterRef, QuerySet, Subquery, TextField
from django.db.models.functions import Cast

from reviewhub.audit import chain, trail
from reviewhub.audit.chain import Entry, Header, Link
from reviewhub.audit.models import LAST_SEQ, AuditEvent
from reviewhub.audit.verify import NOT_ERASED, Broken, Verified, check_anchor, check_event, verify

BATCH = 500
_BEYOND_THE_HEAD = "it lies beyond the chain's head"
_NOT_THE_HEAD = "its hash is not the one in the chain's head row"


def entries(events: QuerySet[AuditEvent] | None = None) -> Iterator[Entry]:
    """Oldest first, up to the newest at the time of the last read.

    Reading on to the end means that an erasure made meanwhile comes with its event.
    """
    return _read(AuditEvent.objects.all() if events is None else events, -LAST_SEQ - 1, LAST_SEQ)


def entries_of(numbers: Iterable[int]) -> Iterator[Entry]:
    return entries(AuditEvent.objects.filter(seq__in=set(numbers)))


def entries_between(first: int, last: int) -> Iterator[Entry]:
    return _read(AuditEvent.objects.all(), first, last)


def whole_trail(last: int) -> Iterator[Entry]:
    """Up to `last`, and then on to the event of any erasure that was made during the read."""
    erasures = AuditEvent.objects.filter(action=chain.ERASURE).values_list("seq", flat=True)
    first = -LAST_SEQ - 1
    while first <= last:
        yield from entries_between(first, last)
        first, last = last + 1, max(erasures.filter(seq__gt=last), default=last)


def link_at(seq: int) -> Link:
    found = AuditEvent.objects.filter(seq=seq).values_list("hash", flat=True).first()
    return Link(seq, bytes(found or chain.START.hash))


def verify_database(
    anchors: Iterable[Link] = (), watch: Callable[[Iterator[Entry]], Iterator[Entry]] = iter
) -> Verified:
    """Check every event, and that the head row agrees. `watch` may report progress."""
    head = trail.head()

    def checked() -> Iterator[Entry]:
        seq = 0
        for entry in watch(entries()):
            yield entry
            seq = entry.seq
            if seq == head.seq and entry.hash != head.hash:
                raise Broken(seq, _NOT_THE_HEAD)
        if seq < head.seq:
            raise _missing(seq + 1, head)
        if seq > (newest := trail.head().seq):
            raise Broken(newest + 1, _BEYOND_THE_HEAD)

    return verify(checked(), anchors)


class Check:
    """Verifies stored events one after another, from any place in the chain."""

    def __init__(self, after: Link) -> None:
        self.last = after

    def take(self, entry: Entry) -> None:
        before, self.last = self.last, Link(entry.seq, entry.hash)
        check_event(entry, before)
        if entry.detail is None:
            subject = chain.subject_of(entry.seq)
            erasures = AuditEvent.objects.filter(action=chain.ERASURE, subject=subject)
            if not any(seq > entry.seq for seq in erasures.values_list("seq", flat=True)):
                raise Broken(entry.seq, NOT_ERASED)


def verify_stretch(after: Link, last: int, head: Link, anchors: list[Link]) -> Link:
    """Check the events past `after` and up to `last`, which is at most the head. Returns it."""
    check = Check(after)
    for entry in entries_between(after.seq + 1 if after.seq else -LAST_SEQ - 1, last):
        check.take(entry)
        check_anchor(entry, {anchor.hash for anchor in anchors if anchor.seq == entry.seq})
    if check.last.seq < last:
        raise _missing(check.last.seq + 1, head)
    if last < head.seq:
        return check.last
    # Events may have been added since `head` was read, so only the head of now bounds these.
    newest = AuditEvent.objects.order_by("seq").values_list("seq", flat=True).last() or 0
    head_now = trail.head().seq
    if newest > head_now:
        raise Broken(head_now + 1, _BEYOND_THE_HEAD)
    if (seen := max(anchor.seq for anchor in anchors)) > head_now:
        raise Broken(head_now + 1, f"it is missing, though the hub has seen event {seen}")
    if check.last != head:
        raise Broken(head.seq, _NOT_THE_HEAD)
    return head


def verify_events(numbers: Iterable[int]) -> None:
    """Check each of these events, and that the next one follows from it."""
    for entry in entries_of(each for seq in numbers for each in (seq, seq + 1)):
        Check(Link(entry.seq - 1, entry.previous)).take(entry)


def _missing(seq: int, head: Link) -> Broken:
    return Broken(seq, f"it is missing, and the chain's head is at event {head.seq}")


def _read(events: QuerySet[AuditEvent], first: int, last: int) -> Iterator[Entry]:
    before = AuditEvent.objects.filter(seq=OuterRef("seq") - 1).values("hash")
    # SQLite holds whatever is put in a column, and a time that does not parse is worth naming.
    at = Cast("at", TextField()) if connection.vendor == "sqlite" else "at"
    columns = (at, *Header._fields[1:], "detail", "salt", "digest", Subquery(before), "hash")
    rows = events.order_by("seq").values_list("version", "seq", *columns)
    while True:
        # A range closed at both ends keeps SQLite walking the key, not sorting a range of dates.
        batch = list(rows.filter(seq__range=(first, last))[:BATCH])
        yield from map(_entry, batch)
        if len(batch) < BATCH:
            return
        first = batch[-1][1] + 1


def _entry(row: tuple[Any, ...]) -> Entry:
    version, seq, at, *texts, detail, salt, digest, previous, own = row
    try:
        if isinstance(at, str):
            at = datetime.fromisoformat(at)
        if not all(isinstance(text, str) for text in (*texts, detail or "")):
            raise TypeError
        return Entry(
            version,
            seq,
            Header(chain.timestamp(at if at.tzinfo else at.replace(tzinfo=UTC)), *texts),
            detail,
            None if salt is None else bytes(salt),
            bytes(digest),
            bytes(previous or chain.START.hash),
            bytes(own),
        )
    except (AttributeError, TypeError, ValueError):
        raise Broken(seq, "one of its columns holds the wrong kind of value") from None
