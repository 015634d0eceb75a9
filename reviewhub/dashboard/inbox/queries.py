"""Pending requests, read so that the cost does not grow with their number."""

from collections.abc import Collection

from django.db.models import IntegerField, OuterRef, QuerySet, Subquery

from reviewhub.accounts.models import Team
from reviewhub.approvals.models import ApprovalRequest, RequestStatus

PAGE_SIZE = 25
MOST_COUNTED = 2000  # static/js/live.js has the same
SAMPLED = 1000


class _CountOf(Subquery):
    template = "(SELECT COUNT(*) FROM (%(subquery)s) counted)"
    output_field = IntegerField()


def pending() -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(status=RequestStatus.PENDING).order_by("pk")


def pending_counts(teams: Collection[int]) -> dict[int, int]:
    """By team. Counting stops just past MOST_COUNTED."""
    waiting = pending().filter(team=OuterRef("pk")).order_by().values("pk")[: MOST_COUNTED + 1]
    counted = Team.objects.filter(pk__in=teams).annotate(waiting=_CountOf(waiting))
    return dict(counted.values_list("pk", "waiting"))


def count_label(teams: Collection[int]) -> str:
    total = sum(pending_counts(teams).values())
    return f"{MOST_COUNTED}+" if total > MOST_COUNTED else str(total or "")


def filter_options(teams: Collection[int]) -> dict[str, set[str]]:
    """The agents and tools among the oldest requests."""
    rows = pending().filter(team__in=teams).values_list("agent", "tool")[:SAMPLED]
    return {"agent": {agent for agent, _ in rows}, "tool": {tool for _, tool in rows if tool}}
