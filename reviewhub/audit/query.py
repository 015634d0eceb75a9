"""Filtering and paging the trail, for pages, the API and exports alike."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, get_args

from django.db import connection
from django.db.models import F, Q, QuerySet, Subquery, Value
from django.db.models.lookups import GreaterThanOrEqual, In, LessThanOrEqual

from reviewhub.audit import verdicts
from reviewhub.audit.models import INDEXED_KINDS, LAST_SEQ, AuditEvent, Stretch, Unindexed
from reviewhub.audit.trail import storable
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.actors import ActorKind
from reviewhub.runtime.basics.audit_actions import ALLOWED, OUTCOMES

ACTOR_KINDS: tuple[str, ...] = get_args(ActorKind)
# The same order as by `seq`, written so that only the index of a filter's column can give it.
# Otherwise PostgreSQL would scan the primary key, expecting matches to be evenly spread, and read
# most of the trail to reach the events of an agent that is no longer used.
_BY_INDEX = (Stretch("seq"), "seq")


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
        for name, known in (("actor_kind", ACTOR_KINDS), ("outcome", OUTCOMES)):
            if (value := getattr(self, name)) and value not in known:
                raise Invalid(f"{name} must be one of {', '.join(known)}, not {value!r}.")

    @property
    def dated(self) -> bool:
        return bool(self.since or self.until)


class Page(NamedTuple):
    events: list[AuditEvent]
    next: int | None


def select(filters: Filters, teams: Collection[str] | None) -> QuerySet[AuditEvent]:
    """The matching events of `teams` (slugs, with "" for hub-wide events), or of all if None."""
    if filters.team:
        teams = [filters.team] if teams is None or filters.team in teams else []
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
        events = events.order_by(*_BY_INDEX)
    return events.filter(_mentions(filters.search)) if filters.search else events


def page(
    events: QuerySet[AuditEvent],
    *,
    cursor: int | None = None,
    limit: int = 50,
    newest_first: bool = True,
    by_time: bool = False,
) -> Page:
    """Up to `limit` events past `cursor`, which is the `next` of the page before.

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
        elif order == _BY_INDEX:
            reaches = LessThanOrEqual if newest_first else GreaterThanOrEqual
            onward &= Q(reaches(Stretch("seq"), Stretch(Value(cursor))))
        events = events.filter(onward)
    events = events.order_by(*order)
    found = list((events.reverse() if newest_first else events)[: limit + 1])
    return Page(found[:limit], found[limit - 1].seq if len(found) > limit else None)


def _one(value: str) -> list[str] | None:
    return [value] if value else None


def _mentions(text: str) -> Q:
    # Quotes and backslashes are escaped in the stored JSON, so they are in what we look for.
    found = Q(detail__icontains=storable(json.dumps(text, ensure_ascii=False)[1:-1]))
    for column in ("actor_name", "action", "subject", "thread", "call", "agent", "tool"):
        found |= Q(**{f"{column}__icontains": storable(text)})
    return found
