"""Reading the stored chain in batches, so that memory stays flat and no transaction stays open."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from django.db import connection
from django.db.models import OuterRef, QuerySet, Subquery, TextField
from django.db.models.functions import Cast

from reviewhub.audit import chain, trail
from reviewhub.audit.chain import Entry, Header, Link
from reviewhub.audit.models import AuditEvent
from reviewhub.audit.query import LAST_SEQ
from reviewhub.audit.verify import Broken, Verified, verify

BATCH = 500


def entries(events: QuerySet[AuditEvent] | None = None) -> Iterator[Entry]:
    """Oldest first, up to the newest at the time of the last read.

    Reading on to the end means that an erasure made meanwhile comes with its event.
    """
    before = AuditEvent.objects.filter(seq=OuterRef("seq") - 1).values("hash")
    # SQLite holds whatever is put in a column, and a time that does not parse is worth naming.
    at = Cast("at", TextField()) if connection.vendor == "sqlite" else "at"
    columns = (at, *Header._fields[1:], "detail", "salt", "digest", Subquery(before), "hash")
    source = AuditEvent.objects.all() if events is None else events
    rows = source.order_by("seq").values_list("version", "seq", *columns)
    start = -LAST_SEQ - 1
    while True:
        # A range closed at both ends keeps SQLite walking the key, not sorting a range of dates.
        batch = list(rows.filter(seq__range=(start, LAST_SEQ))[:BATCH])
        yield from map(_entry, batch)
        if len(batch) < BATCH:
            return
        start = batch[-1][1] + 1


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
                raise Broken(seq, "its hash is not the one in the chain's head row")
        if seq < head.seq:
            raise Broken(seq + 1, f"it is missing, and the chain's head is at event {head.seq}")
        if seq > (newest := trail.head().seq):
            raise Broken(newest + 1, "it lies beyond the chain's head")

    return verify(checked(), anchors)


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
