"""When two requests are for the same call, and whether that call was denied a short while ago."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.runtime.basics import codec

RECENT = timedelta(hours=24)
MOST_COMPARED = 200
_CALL_SOURCES = ("gate", "repeat")
# A model words these afresh each time, so a call that differs only in them is the same call.
_INCIDENTAL = ("description", "reason", "justification", "timeout")


def is_call(request: ApprovalRequest) -> bool:
    return request.kind == Kind.APPROVAL and request.source in _CALL_SOURCES


def compared_arguments(request: ApprovalRequest) -> dict[str, Any]:
    telling = {name: v for name, v in request.arguments.items() if name not in _INCIDENTAL}
    return telling or request.arguments


def identity(request: ApprovalRequest) -> tuple[int, str, bytes]:
    return request.team_id, request.tool, codec.digest(compared_arguments(request))


def decided_calls() -> QuerySet[ApprovalRequest]:
    """The newest first."""
    decided = (RequestStatus.ALLOWED, RequestStatus.DENIED)
    calls = ApprovalRequest.objects.filter(kind=Kind.APPROVAL, source__in=_CALL_SOURCES)
    return calls.filter(status__in=decided).order_by("-settled_at")


def recent_denials(requests: Iterable[ApprovalRequest]) -> dict[int, ApprovalRequest]:
    """By a request's primary key, the latest denial of the same call. One query."""
    calls = {request.pk: identity(request) for request in requests if is_call(request)}
    if not calls:
        return {}
    denials = decided_calls().filter(
        status=RequestStatus.DENIED,
        team__in={team for team, _, _ in calls.values()},
        tool__in={tool for _, tool, _ in calls.values()},
        settled_at__gte=timezone.now() - RECENT,
    )
    compared = denials.only("team", "tool", "arguments", "reason", "settled_by")[:MOST_COMPARED]
    latest = {identity(each): each for each in reversed(list(compared))}
    return {pk: latest[call] for pk, call in calls.items() if call in latest}
