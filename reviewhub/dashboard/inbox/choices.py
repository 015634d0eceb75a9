"""The words on a card's buttons. The request's `offers` say which buttons it has."""

from dataclasses import dataclass

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.inbox.layouts import is_plan

_KEYS = {"allow_once": "a", "allow_session": "s", "answer": "y", "deny": "d"}
_LABELS = {
    "allow_once": "Allow once",
    "allow_session": "Allow for session",
    "answer": "Send answer",
    "deny": "Deny",
}
# By the request's source, or else by its kind.
_RELABELLED = {
    "repeat": {"answer": "Reuse that result", "allow_once": "Run it again"},
    "question": {"allow_once": "Ask in the terminal", "deny": "Decline"},
    "breakpoint": {"allow_once": "Continue", "deny": "Stop"},
    "unknown_outcome": {
        "answer": "Use this result",
        "allow_once": "Run it again",
        "deny": "Give up",
    },
}
_PLAN_LABELS = {"allow_once": "Approve plan", "deny": "Send back"}
_PLAN_VERDICTS = {"allow_once": "Plan approved", "deny": "Plan sent back"}
VOTED = {
    "allow_once": "allowed",
    "allow_session": "allowed",
    "answer": "answered",
    "deny": "denied",
}


@dataclass(frozen=True)
class Choice:
    decision: str
    label: str
    key: str
    primary: bool
    barred: str  # why this reader may not take it, if they may not


def choices(request: ApprovalRequest, barred: dict[str, str]) -> list[Choice]:
    special = _RELABELLED.get(request.source) or _RELABELLED.get(request.kind, {})
    labels = _LABELS | (_PLAN_LABELS if is_plan(request) else special)
    # If allowing could run the call a second time, the button that avoids that comes first.
    first = "answer" if request.kind != "breakpoint" and special else "allow_once"
    order = [first, *_LABELS]
    return [
        Choice(decision, labels[decision], _KEYS[decision], at == 0, barred.get(decision, ""))
        for at, decision in enumerate(sorted(request.offers, key=order.index))
    ]


def verdict(request: ApprovalRequest) -> str:
    """What became of a settled request, as in "... by ann"."""
    if request.edited is not None:
        return "Allowed with edits" if request.status == "allowed" else "Edited and asked again"
    if request.decision == "answer" and request.source == "repeat":
        return "Earlier result reused"
    if request.kind == "breakpoint" and request.decision:
        return "Stopped" if request.decision == "deny" else "Continued"
    if request.kind == "question" and request.decision == "allow_once":
        return "Passed to the terminal"
    if is_plan(request) and request.decision in _PLAN_VERDICTS:
        return _PLAN_VERDICTS[request.decision]
    if request.stopped:
        return "Denied and stopped"
    if request.status == "expired":
        return "Expired, and so denied"
    allowed = {"allow_once": "Allowed once", "allow_session": "Allowed for the session"}
    return allowed.get(request.decision) or request.get_status_display()
