"""A request as its card shows it. Any number of cards load in the same few queries."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import F, QuerySet
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from reviewhub.accounts.models import Role, User
from reviewhub.approvals.access import starters, why_not
from reviewhub.approvals.listing import LARGE_COLUMNS
from reviewhub.approvals.models import ApprovalRequest, Comment, Decision, Halt, Kind, RequestStatus
from reviewhub.audit import trail
from reviewhub.core import sizes
from reviewhub.dashboard.display import folds
from reviewhub.dashboard.inbox import choices, edits, layouts, outcomes
from reviewhub.dashboard.inbox.forms import AnswerForm, answer_form
from reviewhub.dashboard.inbox.headlines import title_of
from reviewhub.dashboard.readers import Reader
from reviewhub.runtime.gate.scopes import Scope

_KIND_LABELS = {
    "confirm": "Confirm",
    "ask_starter": "For the starter",
    "repeat": "Repeated call",
    "attempt": "Unknown outcome",
}


@dataclass(frozen=True)
class Remark:
    at: datetime
    name: str
    verb: str
    text: str


@dataclass
class Card:
    request: ApprovalRequest
    stamp: int  # the trail's length just before the card was read
    votes: list[Decision] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    outcome: outcomes.Outcome | None = None
    halt: Halt | None = None  # one that holds the call, or will once it is allowed

    def audience(self, reader: Reader) -> Hashable:
        """A cache key: readers for whom it is equal get the same HTML."""
        return reader.roles[self.request.team_id], reader.id in self._involved and reader.id

    def render(self, reader: Reader) -> SafeString:
        request = self.request
        role = reader.roles[request.team_id]
        barred = {each: why_not(request, reader.id, role, each) for each in request.offers}
        may_allow = barred.get("allow_once") == ""
        if may_allow and any(vote.user_id == reader.id for vote in self.votes):
            barred["allow_once"] = "You have allowed this. It needs someone else as well."
        leads = reader.holds(Role.LEAD, request.team_id)
        claimed = self.claimant is not None and self.claimant.pk == reader.id
        url = reverse("request", args=[request.public_id])
        context = {
            "card": self,
            "item": request,
            "id": str(request.public_id),
            "url": url,
            "choices": choices.choices(request, barred),
            "barred": [why for why in dict.fromkeys(barred.values()) if why],
            "editable": request.editable and may_allow,
            "may_answer": request.pending and barred.get("answer") == "",
            "claimed_by_reader": claimed,
            "may_pass_on": claimed or leads,
            "audits": leads,
            "may_grant": barred.get("allow_session") == "",
        }
        with folds.fetched_from(url):
            return mark_safe(render_to_string("inbox/card.html", context))

    @cached_property
    def _involved(self) -> set[int]:
        claimants = [self.claimant.pk] if self.claimant else []
        return {*starters(self.request), *claimants, *(vote.user_id for vote in self.votes)}

    @cached_property
    def claimant(self) -> User | None:
        return self.request.claim.user if hasattr(self.request, "claim") else None

    @cached_property
    def body(self) -> SafeString:
        if self.request.edited is not None:
            edit = edits.as_decided(self.request)
            return mark_safe(render_to_string("inbox/edited.html", {"edit": edit}))
        context = {"item": self.request, "layout": layouts.lay_out(self.request)}
        return mark_safe(render_to_string("inbox/body.html", context))

    @cached_property
    def scopes(self) -> list[Scope]:
        """Each has a button of its own, and the first is the recommended one."""
        return [each for each in self.request.offered_scopes if not each.is_same_argument]

    @cached_property
    def comparable_arguments(self) -> list[str]:
        return [each.arguments[0] for each in self.request.offered_scopes if each.is_same_argument]

    @property
    def title(self) -> str:
        return title_of(self.request)

    @property
    def kind_label(self) -> str:
        return _KIND_LABELS.get(self.request.source, "") if self.request.tool else ""

    @property
    def thread_title(self) -> str:
        thread = self.request.thread
        return self._mask(thread.title) or thread.public_id if thread else ""

    @property
    def choice_type(self) -> str:
        return "checkbox" if self.request.mode == "multiple" else "radio"

    @cached_property
    def answer_form(self) -> AnswerForm | None:
        return answer_form(self.request)

    @property
    def verdict(self) -> str:
        return choices.verdict(self.request)

    @property
    def yet_to_start(self) -> bool:
        request = self.request
        if request.source not in ("gate", "repeat", "attempt") or request.kind == Kind.QUESTION:
            return False
        if request.status != RequestStatus.ALLOWED or self.outcome:
            return request.pending
        if request.thread:
            return request.thread.active
        # An outside agent may never come back for its approval.
        return request.expires_at is None or timezone.now() < request.expires_at

    @property
    def waited(self) -> timedelta | None:
        settled = self.request.settled_at
        return settled - self.request.created_at if settled else None

    @property
    def answer(self) -> Any:
        return self._mask(self.request.answer)

    @property
    def late(self) -> Any:
        """How a call of unknown outcome ended, if its runner reported that late."""
        late = getattr(self.request, "late", None)
        if not late or self.request.kind != Kind.UNKNOWN_OUTCOME:
            return None
        return self._mask({key: late[key] for key in ("result", "error") if key in late})

    @cached_property
    def remarks(self) -> list[Remark]:
        remarks = [
            Remark(vote.created_at, vote.user.username, choices.VOTED[vote.decision], vote.reason)
            for vote in self.votes
        ]
        remarks += [
            Remark(each.created_at, each.user.username, "commented", each.text)
            for each in self.comments
        ]
        return sorted(remarks, key=lambda remark: remark.at)

    def _mask(self, value: Any) -> Any:
        return self.request.thread.mask(value) if self.request.thread else value


def visible_to(reader: Reader) -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(team__in=reader.roles)


def load(requests: QuerySet[ApprovalRequest], stamp: int | None = None) -> list[Card]:
    stamp = trail.head().seq if stamp is None else stamp
    joined = requests.select_related("team", "thread", "requester", "claim__user")
    cards = {request.pk: Card(request, stamp) for request in joined.annotate(late=F("call__late"))}
    if shared := [pk for pk, card in cards.items() if card.request.approvals_needed > 1]:
        for vote in Decision.objects.filter(request__in=shared).select_related("user"):
            cards[vote.request_id].votes.append(vote)
    for comment in Comment.objects.filter(request__in=cards).select_related("user"):
        cards[comment.request_id].comments.append(comment)
    for pk, outcome in outcomes.of([card.request for card in cards.values()]).items():
        cards[pk].outcome = outcome
    if unstarted := [card for card in cards.values() if card.yet_to_start]:
        halts = list(Halt.objects.all())
        for card in unstarted:
            card.halt = next((halt for halt in halts if _holds(halt, card.request)), None)
    return list(cards.values())


def load_each(requests: QuerySet[ApprovalRequest]) -> Iterator[Card]:
    """Oldest first. Large ones are read a few at a time, so that memory never holds them all."""
    for keys in sizes.key_batches(requests.order_by("pk"), LARGE_COLUMNS):
        yield from load(requests.filter(pk__in=keys).order_by("pk"))


def _holds(halt: Halt, request: ApprovalRequest) -> bool:
    return halt.team_id in (None, request.team_id) and halt.agent in ("", request.agent)


def render_all(cards: Iterable[Card], reader: Reader) -> SafeString:
    return mark_safe("".join(card.render(reader) for card in cards))
