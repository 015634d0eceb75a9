"""How the team decided the same call before, and calls like it."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from reviewhub.approvals import same_calls
from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.dashboard.inbox import choices
from reviewhub.dashboard.inbox.headlines import gist
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import MASK

_LOOK_BACK = timedelta(days=30)
_MOST_SHOWN = 4


@dataclass(frozen=True)
class Precedent:
    request: ApprovalRequest
    same: bool
    same_session: bool
    shared: int  # how many arguments' values and effects the two calls have in common

    @property
    def relevance(self) -> tuple[bool, bool, int]:
        return self.same, self.same_session and self.denied, self.shared

    @property
    def denied(self) -> bool:
        return self.request.status == RequestStatus.DENIED

    @property
    def verdict(self) -> str:
        return choices.verdict(self.request)

    @property
    def gist(self) -> str:
        return gist(self.request)


@dataclass
class Precedents:
    warning: Precedent | None = None  # a recent decision that a reviewer must not miss
    shown: list[Precedent] = field(default_factory=list)
    allowed: int = 0  # of the tool's calls that were compared
    denied: int = 0


def of(request: ApprovalRequest) -> Precedents:
    if not same_calls.is_call(request):
        return Precedents()
    now = request.settled_at or timezone.now()
    alike = _alike(request, now)
    recent = [each for each in alike if (each.request.settled_at or now) >= now - same_calls.RECENT]
    worrying = [each for each in recent if request.pending and _is_worrying(each)]
    # `max` and `sorted` both keep the first of equals first, and that is the newest.
    warning = max(worrying, key=lambda each: (each.denied, each.same), default=None)
    closest = sorted(alike, key=lambda each: each.relevance, reverse=True)[:_MOST_SHOWN]
    denied = sum(each.denied for each in alike)
    return Precedents(warning, closest, len(alike) - denied, denied)


def _is_worrying(earlier: Precedent) -> bool:
    if earlier.denied:
        return earlier.same or (earlier.same_session and earlier.shared > 0)
    # A second refund may be a mistake. Commands and file edits are repeated all the time.
    routine = earlier.request.effects and not earlier.request.note_to_agent
    return earlier.same and earlier.same_session and not routine


def _alike(request: ApprovalRequest, now: datetime) -> list[Precedent]:
    """The team's recent decisions on calls like this one, the newest first."""
    decided = same_calls.decided_calls().filter(
        team=request.team_id, tool=request.tool, settled_at__range=(now - _LOOK_BACK, now)
    )
    others = decided.exclude(pk=request.pk).defer("details", "schema", "scopes", "keys")
    call, traits = same_calls.identity(request), _traits(request) - _defaults(request)
    compared = (
        Precedent(
            other,
            same=same_calls.identity(other) == call,
            same_session=other.session == request.session,
            shared=len(traits & _traits(other)),
        )
        for other in others.select_related("thread")[: same_calls.MOST_COMPARED]
    )
    # Any two refunds are alike. Two shell commands are not, unless they share an effect or a value.
    return [each for each in compared if each.same or each.shared or not request.effects]


def _traits(request: ApprovalRequest) -> set[object]:
    """What two calls of one tool can have in common: an argument's value, or an effect."""
    values = {
        (name, codec.digest(value))
        for name, value in same_calls.compared_arguments(request).items()
        if value and value is not True and value != MASK
    }
    asking = (each for each in request.effects if each["asks"])
    return {*values, *((each["kind"], each["target"]) for each in asking)}


def _defaults(request: ApprovalRequest) -> set[object]:
    """The traits that a call has by default, and so shares with most calls of its tool."""
    return {
        (name, codec.digest(described["default"]))
        for name, described in (request.schema or {}).get("properties", {}).items()
        if isinstance(described, dict) and "default" in described
    }
