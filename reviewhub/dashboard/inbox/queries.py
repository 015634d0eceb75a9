"""Pending requests, read so that the cost does not grow with their number."""

from collections.abc import Collection
from functools import cache

from django.db.models import IntegerField, OuterRef, QuerySet, Subquery

from reviewhub.accounts.models import Team
from reviewhub.approvals.models import FOR_REVIEWERS, ApprovalRequest, RequestStatus

MOST_COUNTED = 2000  # static/js/live.js has the same
SAMPLED = 1000


class _RowCount(Subquery):
    template = "(SELECT count(*) FROM (%(subquery)s) counted)"
    output_field = IntegerField()


def pending() -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(FOR_REVIEWERS, status=RequestStatus.PENDING).order_by(
        "pk"
    )


@cache  # building this query costs more than running it, and every page and live card needs it
def _counts(most: int) -> QuerySet[Team, tuple[int, int]]:
    of_team = pending().order_by().filter(team=OuterRef("pk")).values("pk")[:most]
    return Team.objects.order_by().values_list("pk", _RowCount(of_team))


def pending_counts(teams: Collection[int]) -> dict[int, int]:
    """By team. Counting stops just past MOST_COUNTED."""
    return dict(_counts(MOST_COUNTED + 1).filter(pk__in=teams))


def count_label(teams: Collection[int]) -> str:
    return _label(sum(pending_counts(teams).values()))


def count_of(requests: QuerySet[ApprovalRequest]) -> str:
    return _label(requests.order_by()[: MOST_COUNTED + 1].count())


def _label(total: int) -> str:
    return f"{MOST_COUNTED}+" if total > MOST_COUNTED else str(total or "")


def filter_options(teams: Collection[int]) -> dict[str, set[str]]:
    """The agents and tools among the oldest requests."""
    oldest = pending().filter(team__in=teams).values_list("agent", "tool")[:SAMPLED]
    return {"agent": {agent for agent, _ in oldest}, "tool": {tool for _, tool in oldest if tool}}
