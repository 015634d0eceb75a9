"""How the team decided the same call before, and calls like it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.dashboard.inbox import choices
from reviewhub.dashboard.inbox.headlines import gist
from reviewhub.runtime.basics import codec

_LOOK_BACK = timedelta(days=30)
_WARN_FOR = timedelta(hours=24)
_MOST_COMPARED = 200
_MOST_SHOWN = 4
# A model words these afresh each time, so a call that differs only in them is the same call.
_INCIDENTAL = ("description", "reason", "justification", "timeout")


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
    warning: Precedent | None = None  # a recent denial that a reviewer must not miss
    shown: list[Precedent] = field(default_factory=list)
    allowed: int = 0  # of the tool's calls that were compared
    denied: int = 0


def of(request: ApprovalRequest) -> Precedents:
    if not _is_call(request):
        return Precedents()
    now = request.settled_at or timezone.now()
    alike = _alike(request, now)
    worrying = (
        each
        for each in alike
        if each.denied
        and (each.same or (each.same_session and each.shared))
        and (each.request.settled_at or now) >= now - _WARN_FOR
    )
    # `max` and `sorted` both keep the first of equals first, and that is the newest.
    warning = max(worrying, key=lambda each: each.same, default=None) if request.pending else None
    closest = sorted(alike, key=lambda each: each.relevance, reverse=True)[:_MOST_SHOWN]
    denied = sum(each.denied for each in alike)
    return Precedents(warning, closest, len(alike) - denied, denied)


def _alike(request: ApprovalRequest, now: datetime) -> list[Precedent]:
    """The team's recent decisions on calls like this one, the newest first."""
    decided = _decided_calls().filter(
        team=request.team_id, tool=request.tool, settled_at__range=(now - _LOOK_BACK, now)
    )
    identity, traits = _identity(request), _traits(request)
    compared = (
        Precedent(
            other,
            same=_identity(other) == identity,
            same_session=other.session == request.session,
            shared=len(traits & _traits(other)),
        )
        for other in decided.exclude(pk=request.pk).select_related("thread")[:_MOST_COMPARED]
    )
    # Any two refunds are alike. Two shell commands are not, unless they share an effect or a value.
    return [each for each in compared if each.same or each.shared or not request.effects]


def just_denied(requests: Iterable[ApprovalRequest]) -> set[int]:
    """The primary keys of those whose very call was denied a short while ago. One query."""
    calls = {request.pk: _identity(request) for request in requests if _is_call(request)}
    if not calls:
        return set()
    denials = _decided_calls().filter(
        status=RequestStatus.DENIED,
        team__in={team for team, _, _ in calls.values()},
        tool__in={tool for _, tool, _ in calls.values()},
        settled_at__gte=timezone.now() - _WARN_FOR,
    )
    compared = denials.only("team", "tool", "arguments", "source")[:_MOST_COMPARED]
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
