"""Filtering and paging the trail, for pages, the API and exports alike."""

import math
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar, get_args

from django.db import connection
from django.db.models import F, Q, QuerySet, Subquery, Value
from django.db.models.lookups import GreaterThanOrEqual, In, LessThanOrEqual
from django.http import QueryDict

from reviewhub.audit import search, verdicts
from reviewhub.audit.models import (
    INDEXED_KINDS,
    LAST_SEQ,
    AuditEvent,
    CallRecord,
    Stretch,
    Unindexed,
)
from reviewhub.audit.trail import storable
from reviewhub.core import sizes
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.actors import ActorKind
from reviewhub.runtime.basics.audit_actions import ALLOWED, OUTCOMES
from reviewhub.runtime.basics.names import suggest

Row = TypeVar("Row", AuditEvent, CallRecord)

ACTOR_KINDS: tuple[str, ...] = get_args(ActorKind)
# The same order as by `seq`, written so that only the index of a filter's column can give it.
# Otherwise PostgreSQL would scan the primary key, expecting matches to be evenly spread, and read
# most of the trail to reach the events of an agent that is no longer used.
BY_INDEX = (Stretch("seq"), "seq")


@dataclass(frozen=True)
class Filters:
    """Every one that is set must hold. `since` is included and `until` is not."""

    team: str = ""
    person: str = ""
    actor_kind: str = ""
    agent: str = ""
    tool: str = ""
    outcome: str = ""
    action: str = ""
    thread: str = ""
    call: str = ""
    since: datetime | None = None
    until: datetime | None = None
    search: str = ""

    def __post_init__(self) -> None:
        check_choices(self, actor_kind=ACTOR_KINDS, outcome=OUTCOMES)

    @property
    def dated(self) -> bool:
        return bool(self.since or self.until)


class Page(NamedTuple, Generic[Row]):
    rows: list[Row]
    next: int | None


def check_choices(filters: object, **choices: Collection[str]) -> None:
    for name, known in choices.items():
        if (value := getattr(filters, name)) and value not in known:
            raise Invalid(f"{name} must be one of {', '.join(known)}, not {value!r}.")


def check_filter_names(given: QueryDict, known: Collection[str]) -> None:
    """A filter that was passed over would make a wider list look like the one asked for."""
    for name, values in given.lists():
        if name not in known:
            raise Invalid(f"There is no filter called {name[:40]!r}. {suggest(name[:40], known)}")
        if len(set(values)) > 1:
            raise Invalid(f"The filter {name} is given twice.")


def teams_within(chosen: str, teams: Collection[str] | None) -> Collection[str] | None:
    """What is left of the teams that may be read, once a filter has chosen one or none."""
    if not chosen:
        return teams
    return [chosen] if teams is None or chosen in teams else []


def find(
    filters: Filters,
    teams: Collection[str] | None,
    *,
    cursor: int | None = None,
    limit: int = 50,
    newest_first: bool = True,
    by_time: bool = False,
    seconds: float = math.inf,
    most_bytes: int = sizes.BATCH_BYTES,
) -> Page[AuditEvent]:
    """A page of the events that `select` gives and that hold the filters' search text.

    The index is no help with a rare phrase of common words. After `seconds`, the page ends short.
    So it does where one more event would take its details past `most_bytes`.
    """
    events = select(filters, teams)
    if search.is_blank(filters.search):
        numbers = events.only("seq")
        listed = page(
            numbers, cursor=cursor, limit=limit, newest_first=newest_first, by_time=by_time
        )
        return _read_within(listed, most_bytes)
    found, size, deadline = list[AuditEvent](), 0, time.monotonic() + seconds
    for event, matches in search.matches(events, filters.search, cursor, newest_first=newest_first):
        if matches:
            size += len(event.detail or "")
            if found and size > most_bytes:
                return Page(found, found[-1].seq)
            found.append(event)
        if len(found) > limit:
            break
        if time.monotonic() > deadline:
            return Page(found, event.seq)
    return _page_of(found, limit)


def _read_within(listed: Page[AuditEvent], most_bytes: int) -> Page[AuditEvent]:
    """The whole events for a page of their numbers, or for as much of it as fits."""
    numbers = [event.seq for event in listed.rows]
    rows = AuditEvent.objects.filter(seq__in=numbers)
    size_of = dict(rows.values_list("seq", sizes.StoredBytes("detail")))
    fitting = next(
        sizes.group_by_size(((seq, size_of.get(seq, 0)) for seq in numbers), most_bytes), []
    )
    events = AuditEvent.objects.in_bulk(fitting)
    cursor = listed.next if fitting == numbers else fitting[-1]
    return Page([events[seq] for seq in fitting if seq in events], cursor)


def select(filters: Filters, teams: Collection[str] | None) -> QuerySet[AuditEvent]:
    """The matching events of `teams` (slugs, with "" for hub-wide events), or of all if None.

    It takes no account of `search`, which a query alone cannot answer.
    """
    teams = teams_within(filters.team, teams)
    events = AuditEvent.objects.all()
    if filters.since:
        events = events.filter(at__gte=filters.since)
    if filters.until:
        events = events.filter(at__lt=filters.until)
    actions = OUTCOMES.get(filters.outcome)
    # Narrowest first. Having no statistics, SQLite is shown only the best index that applies.
    wanted: list[tuple[str, Collection[str] | None]] = [
        ("call", _one(filters.call)),
        ("thread", _one(filters.thread)),
        ("actor_name", _one(filters.person)),
        ("action", _one(filters.action)),
        ("action", None if actions == ALLOWED else actions),
        ("actor_kind", _one(filters.actor_kind) if filters.actor_kind in INDEXED_KINDS else None),
        ("tool", _one(filters.tool)),
        ("agent", _one(filters.agent)),
        ("action", actions if actions == ALLOWED else None),  # nearly every call has one
        ("team", teams),
    ]
    has_index = filters.dated and not (filters.call or filters.thread)
    for column, values in wanted:
        if values is not None:
            field = Unindexed(column) if has_index and connection.vendor == "sqlite" else F(column)
            events = events.filter(In(field, [storable(value) for value in values]))
            has_index = True
    for kind in {filters.actor_kind, filters.person and "person"} - {""}:
        events = events.filter(actor_kind=kind)
    events = verdicts.among(events, [filters.outcome])
    # An index is in order of number only among the events with one value.
    if any(len(each or ()) == 1 for _, each in wanted):
        events = events.order_by(*BY_INDEX)
    return events


def page(
    events: QuerySet[Row],
    *,
    cursor: int | None = None,
    limit: int = 50,
    newest_first: bool = True,
    by_time: bool = False,
) -> Page[Row]:
    """Up to `limit` events or calls past `cursor`, which is the `next` of the page before.

    `by_time` finds a range of dates at once, but only the order of numbers is safe to poll.
    """
    past = "lt" if newest_first else "gt"
    order = ("at", "seq") if by_time else events.query.order_by or ("seq",)
    if cursor is not None:
        if not 0 <= cursor <= LAST_SEQ:
            raise Invalid(f"{cursor} is not a place in the trail.")
        onward = Q(**{f"seq__{past}": cursor})
        if by_time:
            at = Subquery(AuditEvent.objects.filter(seq=cursor).values("at"))
            onward = Q(**{f"at__{past}e": at}) & (Q(**{f"at__{past}": at}) | onward)
        elif order == BY_INDEX:
            reaches = LessThanOrEqual if newest_first else GreaterThanOrEqual
            onward &= Q(reaches(Stretch("seq"), Stretch(Value(cursor))))
        events = events.filter(onward)
    events = events.order_by(*order)
    return _page_of(list((events.reverse() if newest_first else events)[: limit + 1]), limit)


def _page_of(found: list[Row], limit: int) -> Page[Row]:
    return Page(found[:limit], found[limit - 1].seq if len(found) > limit else None)


def _one(value: str) -> list[str] | None:
    return [value] if value else None
