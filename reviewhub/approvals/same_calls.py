"""When two requests are for the same call, and which earlier decision a reviewer must not miss."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.runtime.basics import codec

MOST_COMPARED = 200
_RECENT = timedelta(hours=24)
_CALL_SOURCES = ("gate", "repeat")
# A model words these afresh each time, so a call that differs only in them is the same call.
_INCIDENTAL = ("description", "reason", "justification", "timeout")

_Identity = tuple[int, str, bytes]


def is_call(request: ApprovalRequest) -> bool:
    return request.kind == Kind.APPROVAL and request.source in _CALL_SOURCES


def compared_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: v for name, v in arguments.items() if name not in _INCIDENTAL} or arguments


def identity(request: ApprovalRequest) -> _Identity:
    return request.team_id, request.tool, codec.digest(compared_arguments(request.arguments))


def proposed_and_edited(decided: ApprovalRequest) -> set[_Identity]:
    """An edited call can be repeated as it was proposed, or as it ran."""
    if decided.edited is None:
        return {identity(decided)}
    edited = codec.digest(compared_arguments(decided.arguments_decided))
    return {identity(decided), (decided.team_id, decided.tool, edited)}


def sameness(request: ApprovalRequest, earlier: ApprovalRequest) -> str:
    """How to name the earlier of two same calls. For some tools, what was ignored matters."""
    as_proposed = identity(request) == identity(earlier)
    now, then = request.arguments, earlier.arguments if as_proposed else earlier.arguments_decided
    apart = " and ".join(name for name in _INCIDENTAL if now.get(name) != then.get(name))
    return f"The same call (apart from its {apart})" if apart else "The same call"


def decided_calls() -> QuerySet[ApprovalRequest]:
    """The newest first."""
    decided = (RequestStatus.ALLOWED, RequestStatus.DENIED)
    calls = ApprovalRequest.objects.filter(kind=Kind.APPROVAL, source__in=_CALL_SOURCES)
    return calls.filter(status__in=decided).order_by("-settled_at")


def recently_decided() -> QuerySet[ApprovalRequest]:
    return decided_calls().filter(settled_at__gte=timezone.now() - _RECENT)


def to_compare(decided: QuerySet[ApprovalRequest]) -> QuerySet[ApprovalRequest]:
    """The newest of them, without the large columns that no comparison reads."""
    unread = ("details", "schema", "scopes", "keys", "thread__definitions")
    return decided.select_related("thread").defer(*unread)[:MOST_COMPARED]


def to_warn_of(requests: Iterable[ApprovalRequest]) -> dict[int, ApprovalRequest]:
    """By a request's primary key, the latest denial of the same call in its team.

    Failing that, the latest allow of the same call in its session, which could mean paying twice.
    """
    calls = [request for request in requests if is_call(request)]
    if not calls:
        return {}
    recent = recently_decided().filter(
        team__in={each.team_id for each in calls}, tool__in={each.tool for each in calls}
    )
    denials = recent.filter(status=RequestStatus.DENIED)
    # Commands, files and URLs have effects, and are repeated all the time.
    not_routine = Q(effects=[]) | ~Q(note_to_agent="")
    allows = recent.filter(
        not_routine, status=RequestStatus.ALLOWED, session__in={each.session for each in calls}
    )
    denied, allowed = _by_identity(denials), _by_identity(allows)
    found = {}
    for request in calls:
        call = identity(request)
        # A call that asks again keeps its story, and is still one call.
        repeated = [
            each
            for each in allowed[call]
            if each.session == request.session and each.story != request.story
        ]
        if earlier := denied[call] or repeated:
            found[request.pk] = earlier[0]
    return found


def _by_identity(decided: QuerySet[ApprovalRequest]) -> dict[_Identity, list[ApprovalRequest]]:
    grouped = defaultdict(list)
    for each in to_compare(decided):
        for call in proposed_and_edited(each):
            grouped[call].append(each)
    return grouped
