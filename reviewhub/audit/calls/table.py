"""Keeps the calls' rows up with the trail. Any number of processes may do so at once."""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from reviewhub.audit import chain, kept_facts, trail
from reviewhub.audit.calls.summary import STARTERS_ACTIONS, summarise
from reviewhub.audit.models import LAST_SEQ, AuditEvent, CallRecord, CallsPosition, action_in
from reviewhub.core.db import value_list
from reviewhub.runtime.basics.audit_actions import Action

BATCH = 1000
_COLUMNS = [field.attname for field in CallRecord._meta.fields if not field.primary_key]
_EVENTS = AuditEvent.objects.defer("salt", "digest", "hash")


def catch_up(batches: int | None = 10) -> int:
    """Take in up to so many batches of events, or all. Returns how many are still to go."""
    head = trail.head().seq
    taken = 0
    while (position := _position()) < head and taken != batches:
        last = min(position + BATCH, head)
        _save(position, last, _summarise(_calls_changed(position, last), last))
        taken += 1
    return max(0, head - position)


def recheck(after: int, last: int) -> int:
    """Put right the rows of calls that began between these events. Returns how many it changed."""
    position = _position()
    if position > (head := trail.head().seq):
        # The stored position is past the end of the trail, so new calls would be skipped. Reset it.
        return int(_save(position, head, []))
    events = AuditEvent.objects.filter(seq__gt=after, seq__lte=min(last, position))
    calls = set(events.values_list("call", flat=True))
    right = {row.seq: row for row in _summarise(calls, position) if row.seq > after}
    # The first and last stretches also answer for any row that was put outside the trail.
    rows = CallRecord.objects.filter(seq__gt=after) if after else CallRecord.objects.all()
    stored = (rows.filter(seq__lte=last) if last < position else rows).in_bulk()
    wrong = [row for seq, row in right.items() if _values(row) != _values(stored.get(seq))]
    invented = stored.keys() - right.keys()
    # A row may also differ because a detail has just been erased, and then it will soon catch up.
    erasures = AuditEvent.objects.filter(seq__gt=position, action=chain.ERASURE)
    if (wrong or invented) and not erasures.exists() and _save(position, position, wrong, invented):
        return len(wrong) + len(invented)
    return 0


def record_of(call: str) -> CallRecord | None:
    """The call's row as the trail gives it now, whatever is stored."""
    return next(iter(_summarise({call}, LAST_SEQ)), None)


@transaction.atomic
def forget() -> None:
    """Drop every row, for `catch_up` to make them again."""
    CallsPosition.objects.update(seq=0)
    CallRecord.objects.all().delete()


def _position() -> int:
    return CallsPosition.objects.get_or_create(pk=1)[0].seq


def _values(row: CallRecord | None) -> list[Any]:
    return [getattr(row, column) for column in _COLUMNS] if row else []


def _save(before: int, after: int, rows: list[CallRecord], drop: Collection[int] = ()) -> bool:
    """False if another process has moved on first. Its rows are then the newer ones."""
    with transaction.atomic():
        if not CallsPosition.objects.filter(pk=1, seq=before).update(seq=after):
            return False
        CallRecord.objects.filter(seq__in=drop).delete()
        CallRecord.objects.bulk_create(
            rows, 200, update_conflicts=True, unique_fields=["seq"], update_fields=_COLUMNS
        )
    return True


def _calls_changed(after: int, last: int) -> set[str]:
    events = AuditEvent.objects.filter(seq__gt=after, seq__lte=last)
    calls, threads, erased = set(), set(), set()
    for call, thread, action, subject in events.values_list("call", "thread", "action", "subject"):
        calls.add(call)
        if thread and not call and action == Action.THREAD_CANCELLED:
            threads.add(thread)
        elif thread and not call and action == chain.ERASURE:
            erased.add(chain.seq_of(subject))
    if erased:
        # Not the thread that an erasure names, which has stars in its id if that held the text.
        emptied = AuditEvent.objects.filter(seq__in=value_list(erased, "bigint"))
        threads.update(emptied.values_list("thread", flat=True))
    return calls.union(_having("thread", threads, last).values_list("call", flat=True).distinct())


def _summarise(calls: set[str], as_of: int) -> list[CallRecord]:
    stories = defaultdict(list)
    for event in kept_facts.in_order(_having("call", calls - {""}, as_of)):
        stories[event.call].append(event)
    threads = {events[0].thread for events in stories.values()} - {""}
    of_threads = defaultdict(list)
    wanted = action_in([*STARTERS_ACTIONS, Action.THREAD_CANCELLED])
    for event in kept_facts.in_order(_having("thread", threads, as_of).filter(wanted)):
        of_threads[event.thread].append(event)
    origin = cache(lambda grant: _grant_origin(grant, as_of))
    rows = (summarise(events, of_threads[events[0].thread], origin) for events in stories.values())
    return [row for row in rows if row]


def _having(column: str, values: Collection[str], as_of: int) -> QuerySet[AuditEvent]:
    return _EVENTS.filter(**{f"{column}__in": value_list(values, "text")}, seq__lte=as_of)


def _grant_origin(grant: str, as_of: int) -> AuditEvent | None:
    given = _EVENTS.filter(action=Action.GRANT_GIVEN, subject=f"grant:{grant}").first()
    if given is None:
        return None
    story = kept_facts.in_order(_having("call", [given.call], as_of))
    decisions = (e for e in story if e.action == Action.REQUEST_ALLOWED and e.seq < given.seq)
    return max(decisions, key=lambda event: event.seq, default=given)
