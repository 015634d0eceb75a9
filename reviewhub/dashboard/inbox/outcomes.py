"""How allowed calls turned out. The trail knows this of outside agents' calls too."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.audit.models import AuditEvent
from reviewhub.runtime.basics.audit_actions import OUTCOME_OF, Action

_LABELS: dict[str, str] = {
    Action.CALL_STARTED: "The call has started…",
    Action.CALL_FINISHED: "The call finished",
    Action.CALL_FAILED: "The call failed",
    Action.CALL_DENIED: "The call was denied after all",
    Action.CALL_UNKNOWN: "The call’s outcome is unknown",
    Action.CALL_REUSED: "An earlier result was reused",
    Action.REQUEST_RAISED: "There is a newer request about this call",
}


@dataclass(frozen=True)
class Outcome:
    label: str
    result: Any
    went_wrong: bool


def of(requests: Iterable[ApprovalRequest]) -> dict[int, Outcome]:
    """The latest event of each allowed request's call, by the request's primary key."""
    allowed = [
        request
        for request in requests
        if request.status == RequestStatus.ALLOWED and request.kind != Kind.BREAKPOINT
    ]
    if not allowed:
        return {}
    events = AuditEvent.objects.filter(call__in={each.story for each in allowed})
    latest = {
        (event.team, event.call): event
        for event in events.filter(action__in=_LABELS).order_by("seq")
    }
    outcomes = {}
    for request in allowed:
        event = latest.get((request.team.slug, request.story))
        if event and request.settled_at and event.at >= request.settled_at:
            told = (event.data[key] for key in ("result", "error", "reason") if key in event.data)
            went_wrong = OUTCOME_OF.get(event.action) in ("failed", "denied", "unknown")
            outcomes[request.pk] = Outcome(_LABELS[event.action], next(told, None), went_wrong)
    return outcomes
