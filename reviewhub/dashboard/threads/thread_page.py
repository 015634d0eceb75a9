"""What the tabs of a thread's page share: transcript, timeline, state and forks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.dashboard.pages import PageRequest, is_partial
from reviewhub.dashboard.threads.schemas import state_schema
from reviewhub.refusals import Conflict
from reviewhub.runner.catalog import agent_of
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.storage.state import StateSchema
from reviewhub.threads.access import thread_for
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.store import ThreadStore

_MOST_CARDS = 50


@dataclass
class ThreadPage:
    """A thread, and the request of the person who is viewing it."""

    request: PageRequest
    thread: Thread

    @classmethod
    def of(cls, request: PageRequest, id: str) -> "ThreadPage":
        return cls(request, thread_for(request.user, id))

    @cached_property
    def url(self) -> str:
        return reverse("thread", args=[self.thread.public_id])

    @cached_property
    def is_lead(self) -> bool:
        return access.holds(self.request.user, self.thread.team, Role.LEAD)

    @property
    def title(self) -> str:
        return title_of(self.thread)

    @cached_property
    def agent(self) -> Offered | None:
        """None if it is no longer offered. The thread's history can still be read."""
        try:
            return agent_of(self.thread)
        except Conflict:
            return None

    @cached_property
    def pending(self) -> list[ApprovalRequest]:
        requests = ApprovalRequest.objects.filter(thread=self.thread, status=RequestStatus.PENDING)
        return list(requests.only("kind", "source").order_by("pk")[:_MOST_CARDS])

    @property
    def waits_for_starter(self) -> bool:
        return bool(self.pending) and all(request.for_starter for request in self.pending)

    @property
    def context(self) -> dict[str, Any]:
        return dict(self.thread.mask(self.thread.context))

    @property
    def at_breakpoint(self) -> bool:
        held = any(request.kind == Kind.BREAKPOINT for request in self.pending)
        # After an edit it is queued for a moment, while its edges are followed again.
        return held and self.thread.active

    @property
    def nothing_ran(self) -> bool:
        """Whether it is a fork that has no step of its own."""
        own = self.thread.checkpoints.exclude(kind__in=("fork", "route"))
        return bool(self.thread.forked_from_id) and not own.exists()

    def schema_at(self, at: Checkpoint) -> StateSchema:
        return state_schema(self.agent, ThreadStore(self.thread).checkpoint(at.pk))

    def render(self, template: str, **context: Any) -> HttpResponse:
        context |= {"thread_page": self, "thread": self.thread, "files_of": self.thread.public_id}
        context["reads_trail"] = lambda: self.is_lead  # a query, so only if the template asks
        return render(self.request, f"threads/{template}.html", context)


def title_of(thread: Thread) -> str:
    return thread.mask(thread.title) or thread.public_id


def go_to(request: PageRequest, thread: Thread) -> HttpResponse:
    url = reverse("thread", args=[thread.public_id])
    if is_partial(request):
        return HttpResponse(status=204, headers={"HX-Redirect": url})
    return HttpResponseRedirect(url)
