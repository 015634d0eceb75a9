"""The hub's own store, gate and `advance`, in the test's process.

    def test_it(inline, reviewer):
        thread = inline.start(reviewer, agent, "go", model=[call(push, service="a"), "done"])
        inline.decide(reviewer, inline.pending(thread)[0], "allow_once")
        assert inline.status(thread) == "done"

A test with work side by side needs `transactional_db`, as does one in which a tool with a time-out,
an async tool or a hook pauses: those run on threads of their own.
"""

import pytest

from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.runner import catalog, clients
from reviewhub.runner.actions import start_thread
from reviewhub.runner.advance import advance
from reviewhub.runtime.definitions.loader import NATIVE, Catalog, Offered
from reviewhub.testing._script import reply_with
from reviewhub.threads import history
from reviewhub.threads.models import Thread


class Inline:
    def __init__(self):
        self.catalog = Catalog()
        self.scripts = {}
        self.prompts = []

    def offer(self, graph, model=None):
        """Deploy a graph. Its model gives the turn that follows those already in the transcript."""
        self.catalog.agents[graph.name] = Offered(graph.name, NATIVE, graph, "test.py", "v1", "")
        if model is not None:
            self.scripts[graph.name] = model
        return graph.name

    def model(self, prompt, on_text):
        self.prompts.append(prompt)
        turn = self.scripts[prompt.agent][sum(m["role"] == "assistant" for m in prompt.messages)]
        return reply_with(turn(prompt) if callable(turn) else turn, prompt)

    def start(self, user, graph, input, model=None, **options):
        thread = start_thread(user, self.offer(graph, model), input, **options)
        self.run()
        return Thread.objects.get(pk=thread.pk)

    def run(self):
        """Do what a runner would, until no thread is ready."""
        ready = Thread.objects.filter(status="queued", wake_at=None).order_by("pk")
        while thread := ready.first():
            advance(thread.pk, "inline")

    def decide(self, user, request, decision="allow_once", **options):
        request = decide(user, request, decision, **options)
        self.run()
        return request

    def pending(self, thread):
        return list(ApprovalRequest.objects.filter(thread=thread, status="pending").order_by("pk"))

    def status(self, thread):
        thread.refresh_from_db()
        return thread.status

    def state(self, thread):
        return history.state_of(Thread.objects.get(pk=thread.pk))

    def events(self, thread):
        return list(AuditEvent.objects.filter(thread=thread.public_id).order_by("seq"))


@pytest.fixture
def inline(db, monkeypatch):
    hub = Inline()
    monkeypatch.setattr(catalog._cache, "get", lambda fresh: hub.catalog)
    monkeypatch.setattr(clients, "claude", lambda: hub.model)
    return hub
