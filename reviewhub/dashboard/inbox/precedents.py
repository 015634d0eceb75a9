"""How the team decided the same call before, and calls like it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.dashboard.inbox import choices
from reviewhub.dashboard.inbox.headlines import gist
from reviewhub.runtime.basics import codec

LOOK_BACK = timedelta(days=30)
JUST_NOW = timedelta(hours=24)
MOST_COMPARED = 200
MOST_SHOWN = 4
# A model words these afresh each time, so a call that differs only in them is the same call.
_INCIDENTAL = ("description", "reason", "justification", "timeout")


@dataclass(frozen=True)
class Precedent:
    request: ApprovalRequest
    same: bool
    same_session: bool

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
    warning: Precedent | None = None  # a recent denial that a reviewer must not miss
    shown: list[Precedent] = field(default_factory=list)
    allowed: int = 0  # of the tool's calls that were compared
    denied: int = 0


def of(request: ApprovalRequest) -> Precedents:
    if not _is_call(request):
        return Precedents()
    now = request.settled_at or timezone.now()
    decided = _decided_calls().filter(
        team=request.team_id, tool=request.tool, settled_at__range=(now - LOOK_BACK, now)
    )
    earlier = list(decided.exclude(pk=request.pk).select_related("thread")[:MOST_COMPARED])
    identity, traits = _identity(request), _traits(request)
    ranked = []
    for other in earlier:
        each = Precedent(other, _identity(other) == identity, other.session == request.session)
        shared = len(traits & _traits(other))
        # In a shell, two commands have nothing in common but the tool unless they share an effect.
        if each.same or shared or not request.effects:
            ranked.append(((each.same, each.same_session and each.denied, shared), each))
    # The sort is stable, so among equals the newest stays first.
    alike = [each for _, each in sorted(ranked, key=lambda pair: pair[0], reverse=True)]
    worrying = (
        each
        for (_, _, shared), each in ranked
        if each.denied
        and (each.same or (each.same_session and shared))
        and (each.request.settled_at or now) >= now - JUST_NOW
    )
    denied = sum(each.denied for each in alike)
    warning = max(worrying, key=lambda each: each.same, default=None) if request.pending else None
    return Precedents(warning, alike[:MOST_SHOWN], len(alike) - denied, denied)


def just_denied(requests: Iterable[ApprovalRequest]) -> set[int]:
    """The primary keys of those whose very call was denied a short while ago. One query."""
    calls = {request.pk: _identity(request) for request in requests if _is_call(request)}
    if not calls:
        return set()
    denials = _decided_calls().filter(
        status=RequestStatus.DENIED,
        team__in={team for team, _, _ in calls.values()},
        tool__in={tool for _, tool, _ in calls.values()},
        settled_at__gte=timezone.now() - JUST_NOW,
    )
    compared = denials.only("team", "tool", "arguments", "source")[:MOST_COMPARED]
    denied = set(map(_identity, compared))
    return {pk for pk, identity in calls.items() if identity in denied}


def _decided_calls() -> QuerySet[ApprovalRequest]:
    return (
        ApprovalRequest.objects.filter(
            kind=Kind.APPROVAL,
            source__in=("gate", "repeat"),
            status__in=(RequestStatus.ALLOWED, RequestStatus.DENIED),
        )
        .defer("details", "schema", "scopes", "keys")
        .order_by("-settled_at")
    )


def _is_call(request: ApprovalRequest) -> bool:
    return request.kind == Kind.APPROVAL and request.source in ("gate", "repeat")


def _compared(request: ApprovalRequest) -> dict[str, Any]:
    telling = {name: v for name, v in request.arguments.items() if name not in _INCIDENTAL}
    return telling or request.arguments


def _identity(request: ApprovalRequest) -> tuple[int, str, bytes]:
    return request.team_id, request.tool, codec.digest(_compared(request))


def _traits(request: ApprovalRequest) -> set[object]:
    """What two calls of one tool can have in common: an argument's value, or an effect."""
    values = {
        (name, codec.digest(value))
        for name, value in _compared(request).items()
        if value and value is not True
    }
    asking = (each for each in request.effects if each["asks"])
    return {*values, *((each["kind"], each["target"]) for each in asking)}
