"""Filtering the calls' rows, and writing them as CSV."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from reviewhub.audit import chain, query
from reviewhub.audit.calls.summary import CHANNELS, OUTCOMES
from reviewhub.audit.models import CallRecord
from reviewhub.audit.trail import storable
from reviewhub.core import spreadsheets
from reviewhub.runtime.gate.cards import RISKS

UNRECORDED = "unrecorded"
COLUMNS = (
    *("id", "at", "team", "thread", "agent", "tool", "risk", "requester", "on_behalf_of"),
    *("deciders", "author_kind", "author", "channel", "rule", "self_approved", "outcome", "reused"),
)
_EXACT = (
    *("thread", "tool", "agent", "risk", "outcome"),
    *("requester", "on_behalf_of", "author_kind", "channel"),
)


@dataclass(frozen=True)
class CallFilters:
    """Every one that is set must hold. `since` is included and `until` is not."""

    team: str = ""
    thread: str = ""
    agent: str = ""
    tool: str = ""
    risk: str = ""
    outcome: str = ""
    person: str = ""  # in any of the next three parts
    requester: str = ""
    on_behalf_of: str = ""
    decider: str = ""
    author_kind: str = ""
    channel: str = ""
    rule: str = ""
    self_approved: bool | None = None
    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        query.check_choices(
            self,
            risk=(*RISKS, UNRECORDED),
            outcome=OUTCOMES,
            author_kind=query.ACTOR_KINDS,
            channel=CHANNELS,
        )


def select(filters: CallFilters, teams: Collection[str] | None) -> QuerySet[CallRecord]:
    """The matching calls of `teams` (slugs), or of all if None."""
    teams = query.teams_within(filters.team, teams)
    wanted: dict[str, Any] = {name: storable(getattr(filters, name)) for name in _EXACT}
    wanted |= {
        "team__in": None if teams is None else [storable(team) for team in teams if team],
        "rule__icontains": filters.rule and f"“{storable(filters.rule)}”",
        "self_approved": filters.self_approved,
        "at__gte": filters.since,
        "at__lt": filters.until,
    }
    wanted = {lookup: value for lookup, value in wanted.items() if value not in (None, "")}
    if filters.risk == UNRECORDED:
        wanted["risk"] = ""
    calls = CallRecord.objects.filter(**wanted)
    if filters.decider:
        calls = calls.filter(_decided_by(filters.decider))
    if name := storable(filters.person):
        calls = calls.filter(Q(requester=name) | Q(on_behalf_of=name) | _decided_by(name))
    has_index = wanted.keys() & {"tool", "agent", "risk", "outcome", "requester"}
    one_team = len(wanted.get("team__in", ())) == 1
    return calls.order_by(*query.BY_INDEX) if has_index or one_team else calls


def _decided_by(name: str) -> Q:
    return Q(decided_by__contains=f" {storable(name)} ")


def as_csv(calls: QuerySet[CallRecord]) -> Iterator[str]:
    """Oldest first."""
    return spreadsheets.csv_lines(COLUMNS, map(_cells, _all(calls)))


def _all(calls: QuerySet[CallRecord]) -> Iterator[CallRecord]:
    cursor: int | None = 0
    while cursor is not None:
        rows, cursor = query.page(calls, cursor=cursor, limit=1000, newest_first=False)
        yield from rows


def _cells(row: CallRecord) -> list[str]:
    special = {
        "id": row.call,
        "at": chain.timestamp(row.at),
        "deciders": " ".join(row.deciders),
        "author": row.author_name,
        "self_approved": str(row.self_approved).lower(),
        "reused": str(row.reused).lower(),
    }
    return [special[name] if name in special else getattr(row, name) for name in COLUMNS]
