"""Finding sessions. A session has no row of its own, so it is summed up from its calls."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Any

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet

from reviewhub.approvals.listing import searched
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.core import db
from reviewhub.core.encryption import keyring
from reviewhub.dashboard.inbox.headlines import call_gist
from reviewhub.dashboard.threads.search_form import Search
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.runtime.basics.obvious_secrets import mask
from reviewhub.threads.words import has_all

_SEARCHED = ("session", "project", "tool", "arguments", "agent_reason")
# A search word is case-folded and a call is stored as sent, so "strasse" may be stored as "Straße",
# and a quote with a backslash. The database is asked only for the word's longest piece that has
# none of these characters, and Python compares the whole word in the rows that it returns.
_SPELT_VARIOUSLY = re.compile(r'ss+|[i"\\]|[^ -~]')


@dataclass
class Summary:
    session: str
    first: datetime
    last: datetime
    count: int
    waiting: int
    newest: OutsideCall | ApprovalRequest

    @property
    def title(self) -> str:
        return title_of(self.newest)

    @property
    def last_call(self) -> str:
        return f"{self.newest.tool} {call_gist(mask(self.newest.arguments), self.newest.project)}"


def title_of(newest: OutsideCall | ApprovalRequest) -> str:
    """The agent, and the folder that it works in or else its own name for the session."""
    if folder := PureWindowsPath(mask(newest.project)).name:  # which reads either kind of slash
        return f"{newest.agent} in {folder}"
    name = newest.session.partition("/")[2]
    return f"{newest.agent}: {name}" if name else f"{newest.agent}, with no session named"


def sessions(
    teams: Collection[int], search: Search, before: datetime | None, limit: int
) -> list[Summary]:
    """The most recently active first."""
    calls = OutsideCall.objects.filter(team__in=teams)
    cards = ApprovalRequest.objects.filter(team__in=teams, thread=None)
    for word in search.words:
        names = db.value_list(_sessions_with(word, calls, cards), "text")
        calls, cards = calls.filter(session__in=names), cards.filter(session__in=names)
    # Old calls are deleted and their cards kept, so a session with no calls left has only cards.
    has_calls = Exists(OutsideCall.objects.filter(session=OuterRef("session")))
    bounds = {"last__gte": search.start, "first__lt": search.end, "last__lt": before}
    found = [
        summary
        for rows in (calls, cards.filter(~has_calls))
        for summary in _summed_up(rows, {k: v for k, v in bounds.items() if v}, limit)
    ]
    return sorted(found, key=lambda summary: summary.last, reverse=True)[:limit]


def _summed_up(rows: QuerySet[Any], bounds: dict[str, datetime], limit: int) -> list[Summary]:
    grouped = rows.values("session").annotate(
        first=Min("created_at"),
        last=Max("created_at"),
        count=Count("pk"),
        waiting=Count("pk", filter=Q(status=RequestStatus.PENDING)),
        newest=Max("pk"),
    )
    found = list(grouped.filter(**bounds).order_by("-last")[:limit])
    newest = rows.model.objects.in_bulk([each["newest"] for each in found])
    return [
        Summary(**each | {"newest": newest[each["newest"]]})
        for each in found
        if each["newest"] in newest  # unless it has just been pruned
    ]


def _sessions_with(
    word: str, calls: QuerySet[OutsideCall], cards: QuerySet[ApprovalRequest]
) -> set[str]:
    found = set(searched(cards, word).values_list("session", flat=True).distinct())
    named = cards.values_list("session", "project").distinct()
    found |= {name for name, project in named if has_all([word], [name, mask(project)])}
    if not keyring.is_on() and (piece := max(_SPELT_VARIOUSLY.split(word), key=len)):
        lookups = [(f"{name}__icontains", piece) for name in _SEARCHED]
        calls = calls.filter(Q(*lookups, _connector=Q.OR))
    # A call's arguments are stored as sent, so a match counts only if it is there once masked.
    for name, *values in calls.values_list(*_SEARCHED).iterator(200):
        if name not in found and has_all([word], [name, mask(values)]):
            found.add(name)
    return found
