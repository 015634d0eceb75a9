"""How the team decided the same call before, and calls like it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import QuerySet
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
    same: str  # words that say so, if it is the same call
    same_session: bool
    shared: int  # how many arguments' values and effects the two calls have in common

    @property
    def relevance(self) -> tuple[bool, bool, int]:
        return bool(self.same), self.same_session and self.denied, self.shared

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
    decided = same_calls.decided_calls().filter(settled_at__range=(now - _LOOK_BACK, now))
    alike = _alike(request, decided)
    # `sorted` keeps the first of equals first, and that is the newest.
    closest = sorted(alike, key=lambda each: each.relevance, reverse=True)[:_MOST_SHOWN]
    denied = sum(each.denied for each in alike)
    warning = _warning(request) if request.pending else None
    return Precedents(warning, closest, len(alike) - denied, denied)


def _warning(request: ApprovalRequest) -> Precedent | None:
    """Read apart from the other decisions, or a busy day's allows would crowd a denial out."""
    earlier = same_calls.to_warn_of([request]).get(request.pk)
    same = _compare(request, [earlier])[0] if earlier else None
    if same and same.denied:
        return same
    denials = same_calls.recently_decided().filter(
        status=RequestStatus.DENIED, session=request.session
    )
    return next((each for each in _alike(request, denials) if each.shared), same)


def _alike(request: ApprovalRequest, decided: QuerySet[ApprovalRequest]) -> list[Precedent]:
    """Those of the team's decisions that are on calls like this one, the newest first."""
    others = decided.filter(team=request.team_id, tool=request.tool).exclude(pk=request.pk)
    compared = _compare(request, same_calls.to_compare(others))
    # Any two refunds are alike. Two shell commands are not, unless they share an effect or a value.
    return [each for each in compared if each.same or each.shared or not request.effects]


def _compare(request: ApprovalRequest, others: Iterable[ApprovalRequest]) -> list[Precedent]:
    call, traits = same_calls.identity(request), _traits(request) - _defaults(request)
    return [
        Precedent(
            other,
            same=same_calls.sameness(request, other)
            if call in same_calls.proposed_and_edited(other)
            else "",
            same_session=other.session == request.session,
            shared=len(traits & _traits(other)),
        )
        for other in others
    ]


def _traits(request: ApprovalRequest) -> set[object]:
    """What two calls of one tool can have in common: an argument's value, or an effect."""
    values = {
        (name, codec.digest(value))
        for name, value in same_calls.compared_arguments(request.arguments).items()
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
