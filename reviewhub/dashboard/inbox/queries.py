"""Pending requests, read so that the cost does not grow with their number."""

from collections.abc import Collection

from django.db.models import QuerySet

from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.core import sql

PAGE_SIZE = 25
MOST_COUNTED = 2000  # static/js/live.js has the same
SAMPLED = 1000

# Plain SQL, because every page and every live card carries these.
_COUNTS = """
    SELECT team.id, (
        SELECT count(*) FROM (
            SELECT 1 FROM approvals_approvalrequest
            WHERE status = 'pending' AND team_id = team.id LIMIT %s
        ) counted
    )
    FROM accounts_team team WHERE team.id
"""


def pending() -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(status=RequestStatus.PENDING).order_by("pk")


def pending_counts(teams: Collection[int]) -> dict[int, int]:
    """By team. Counting stops just past MOST_COUNTED."""
    among, wanted = sql.among(teams, "bigint")
    return dict(sql.fetch(f"{_COUNTS} {among}", [MOST_COUNTED + 1, wanted]))


def count_label(teams: Collection[int]) -> str:
    total = sum(pending_counts(teams).values())
    return f"{MOST_COUNTED}+" if total > MOST_COUNTED else str(total or "")


def filter_options(teams: Collection[int]) -> dict[str, set[str]]:
    """The agents and tools among the oldest requests."""
    rows = pending().filter(team__in=teams).values_list("agent", "tool")[:SAMPLED]
    return {"agent": {agent for agent, _ in rows}, "tool": {tool for _, tool in rows if tool}}
