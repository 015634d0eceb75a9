"""Filtering and paging the trail, for pages, the API and exports alike."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, get_args

from django.db.models import F, Func, Q, QuerySet, TextField

from reviewhub.audit.models import AuditEvent
from reviewhub.audit.trail import storable
from reviewhub.refusals import Invalid
from reviewhub.runtime.actors import ActorKind

ACTOR_KINDS: tuple[str, ...] = get_args(ActorKind)
OUTCOMES = {
    "allowed": ("request.allowed", "call.started"),
    "denied": ("request.denied", "call.denied"),
    "answered": ("request.answered",),
    "expired": ("request.expired",),
    "cancelled": ("request.cancelled", "thread.cancelled"),
    "finished": ("call.finished", "thread.done"),
    "failed": ("call.failed", "thread.failed"),
    "unknown": ("call.unknown",),
}
LAST_SEQ = 2**63 - 1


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


class Page(NamedTuple):
    events: list[AuditEvent]
    next: int | None


def select(filters: Filters, teams: Collection[str] | None) -> QuerySet[AuditEvent]:
    """The matching events of `teams` (slugs, with "" for hub-wide events), or of all if None."""
    events = AuditEvent.objects.all()
    if filters.team:
        teams = [filters.team] if teams is None or filters.team in teams else []
    if teams is not None:
        column: F | Func = F("team")
        if filters.thread or filters.call or filters.person:
            # Lacking statistics, SQLite would take the team's index over these far narrower ones.
            column = Func(column, template="(%(expressions)s || '')", output_field=TextField())
        events = events.alias(scope=column).filter(scope__in=[storable(team) for team in teams])
    for name in ("actor_kind", "agent", "tool", "action", "thread", "call"):
        if value := getattr(filters, name):
            events = events.filter(**{name: storable(value)})
    if filters.person:
        events = events.filter(actor_kind="person", actor_name=storable(filters.person))
    if filters.outcome:
        events = events.filter(action__in=OUTCOMES[filters.outcome])
    if filters.since:
        events = events.filter(at__gte=filters.since)
    if filters.until:
        events = events.filter(at__lt=filters.until)
    return events.filter(_mentions(filters.search)) if filters.search else events


def page(
    events: QuerySet[AuditEvent],
    *,
    cursor: int | None = None,
    limit: int = 50,
    newest_first: bool = True,
) -> Page:
    """Up to `limit` events past `cursor`, which is the `next` of the page before."""
    if cursor is not None:
        if not 0 <= cursor <= LAST_SEQ:
            raise Invalid(f"{cursor} is not a place in the trail.")
        events = events.filter(seq__lt=cursor) if newest_first else events.filter(seq__gt=cursor)
    found = list(events.order_by("-seq" if newest_first else "seq")[: limit + 1])
    return Page(found[:limit], found[limit - 1].seq if len(found) > limit else None)


def _mentions(text: str) -> Q:
    # Quotes and backslashes are escaped in the stored JSON, so they are in what we look for.
    found = Q(detail__icontains=storable(json.dumps(text, ensure_ascii=False)[1:-1]))
    for column in ("actor_name", "action", "subject", "thread", "call", "agent", "tool"):
        found |= Q(**{f"{column}__icontains": storable(text)})
    return found
