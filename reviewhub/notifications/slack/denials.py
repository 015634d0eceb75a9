"""The denial that a message warns of. The inbox shows many past decisions, and Slack only this."""

from datetime import timedelta

from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.runtime.basics import codec

_RECENT = timedelta(hours=24)
_MOST_COMPARED = 200
_CALL_SOURCES = ("gate", "repeat")
# A model words these afresh each time, so a call that differs only in them is the same call.
_INCIDENTAL = ("description", "reason", "justification", "timeout")


def recent_denial_of(request: ApprovalRequest) -> ApprovalRequest | None:
    """The latest denial of the same call. `dashboard.inbox.precedents` must agree on "same"."""
    if request.kind != Kind.APPROVAL or request.source not in _CALL_SOURCES:
        return None
    denied = ApprovalRequest.objects.filter(
        team=request.team_id,
        tool=request.tool,
        kind=Kind.APPROVAL,
        source__in=_CALL_SOURCES,
        status=RequestStatus.DENIED,
        settled_at__gte=timezone.now() - _RECENT,
    )
    latest = denied.only("arguments", "reason", "settled_by").order_by("-settled_at")
    identity = _identity(request)
    return next((each for each in latest[:_MOST_COMPARED] if _identity(each) == identity), None)


def _identity(request: ApprovalRequest) -> bytes:
    compared = {name: v for name, v in request.arguments.items() if name not in _INCIDENTAL}
    return codec.digest(compared or request.arguments)
