"""One session's calls, in order and masked.

The hub forgets an outside call some days after its decision. From then on its card stands for it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from heapq import merge
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from reviewhub.approvals.models import ApprovalRequest, RequestStatus
from reviewhub.dashboard.inbox.headlines import call_gist
from reviewhub.dashboard.threads.calls import (
    Line,
    add_steering,
    glance,
    name_of,
    status_words,
    verdict_words,
)
from reviewhub.integrations.outside.masking import mask_beside
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.obvious_secrets import mask

_BATCH = 20  # rows, each of which can run to megabytes
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def as_cursor(moment: datetime) -> int:
    """Calls and cards share no ids, so these pages' cursors are times: microseconds since 1970."""
    return (moment - _EPOCH) // _MICROSECOND


def from_cursor(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


@dataclass
class Row:
    at: datetime
    line: Line
    request: ApprovalRequest | None

    @property
    def cursor(self) -> int:
        return as_cursor(self.at)

    @property
    def pending(self) -> list[ApprovalRequest]:
        return [self.request] if self.request and self.request.pending else []


@dataclass
class Session:
    """An outside agent's session, limited to the calls and cards of these teams."""

    name: str
    teams: Collection[int]

    @property
    def calls(self) -> QuerySet[OutsideCall]:
        return OutsideCall.objects.filter(session=self.name, team__in=self.teams)

    @property
    def requests(self) -> QuerySet[ApprovalRequest]:
        return ApprovalRequest.objects.filter(session=self.name, team__in=self.teams, thread=None)

    def rows(self, *, newest_first: bool = False, **when: datetime) -> Iterator[Row]:
        """Read as they are needed. `when` has lookups on their time, such as `lt`."""
        order = "-created_at" if newest_first else "created_at"
        within = {f"created_at__{lookup}": moment for lookup, moment in when.items()}
        calls = self.calls.filter(**within).select_related("request").defer("submission")
        # A call's first card has the call's own id. Any later one supersedes it.
        has_call = Exists(OutsideCall.objects.filter(public_id=OuterRef("public_id")))
        cards = self.requests.filter(~has_call, supersedes=None, **within)
        return merge(
            map(_call_row, calls.order_by(order).iterator(_BATCH)),
            map(self._card_row, cards.order_by(order).iterator(_BATCH)),
            key=lambda row: row.at,
            reverse=newest_first,
        )

    def time_of(self, request: ApprovalRequest) -> datetime:
        """Where a request's call stands in the timeline."""
        call = self.calls.filter(public_id=request.story).only("created_at").first()
        first_card = self.requests.filter(story=request.story).order_by("pk").first()
        return (call or first_card or request).created_at

    def _card_row(self, first: ApprovalRequest) -> Row:
        request = first
        if first.status != RequestStatus.DENIED:  # the only ending that no other card can follow
            request = self.requests.filter(story=first.story).latest("pk")
        line = _line(request.story, request, request.arguments_decided)
        line.reason = mask_beside(request.arguments, request.reason)
        _add_verdict(line, request.status, request.author, request, request.edited is not None)
        add_steering(line, request, mask_beside(request.arguments, request.note_to_agent))
        return Row(first.created_at, line, request)


def _call_row(call: OutsideCall) -> Row:
    line = _line(str(call.public_id), call, mask(call.arguments))
    line.reason = mask_beside(call.arguments, call.barred or call.reason)
    _add_verdict(line, call.status, call.author, call.request, call.edited)
    if call.request:
        add_steering(line, call.request, mask_beside(call.arguments, call.note_to_agent))
    if call.pending and call.held:
        line.status = "Held by a halt"
    elif call.barred:
        line.status, line.tone = status_words("cancelled")
    elif call.outcome is not None:
        _add_outcome(line, call.outcome["succeeded"], call)
    elif call.allowed:
        line.status = "No result reported" if call.started_at else "Not started"
    if call.details:
        line.parts.append(("Context", mask(call.details)))
    return Row(call.created_at, line, call.request)


def _line(story: str, call: OutsideCall | ApprovalRequest, arguments: dict[str, Any]) -> Line:
    line = Line(story, call.tool, glance=call_gist(arguments, call.project), story=story)
    line.parts += [("Arguments", arguments)] if arguments else []
    line.parts += [("The agent's reason", call.agent_reason)] if call.agent_reason else []
    return line


def _add_verdict(
    line: Line, status: str, author: Actor | None, request: ApprovalRequest | None, edited: bool
) -> None:
    if status in (RequestStatus.PENDING, RequestStatus.EXPIRED, RequestStatus.CANCELLED):
        waits = status == RequestStatus.PENDING
        line.status, line.tone = status_words("waiting" if waits else "cancelled")
        if status == RequestStatus.EXPIRED:
            line.verdict = "Expired"
        elif author:
            line.verdict = f"Withdrawn by {name_of(author)}"
    elif status == RequestStatus.DENIED:
        line.status, line.tone = status_words("denied")
        line.verdict = verdict_words("denied", author)
    elif request and request.status == RequestStatus.ANSWERED:
        line.verdict, line.icon = verdict_words("answered", author), "question"
        line.parts.append(("Answer", mask(request.answer)))
    elif author and author.kind == "tool":
        line.verdict = verdict_words(None, author)
    else:
        how = " with edits" if edited else ""
        if request and author == request.author:
            how = " for the session" if request.decision == "allow_session" else how
            if names := [name for name, *_ in request.approvers or ()]:
                author = Actor("person", "", " and ".join(names))
        line.verdict = verdict_words("allowed", author, how)


def _add_outcome(line: Line, succeeded: bool, call: OutsideCall) -> None:
    line.status, line.tone = ("Succeeded", "ok") if succeeded else status_words("failed")
    if (result := mask_beside(call.arguments, call.outcome["result"])) is not None:
        line.parts.append(("Result" if succeeded else "Error", result))
        line.reason = line.reason if succeeded else glance(result)
