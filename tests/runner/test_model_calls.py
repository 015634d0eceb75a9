"""Model calls on the hub's own store: cancels, crashes and shared rate limits."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection

from reviewhub import Agent
from reviewhub.insights import rollups
from reviewhub.insights.report import report
from reviewhub.runner import clients
from reviewhub.runner.actions import cancel_thread, start_thread
from reviewhub.runner.advance import advance
from reviewhub.runner.chores import close_unwanted_streams
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.claude import Claude
from reviewhub.runtime.models.interface import Reply
from reviewhub.threads.models import Thread
from reviewhub.threads.store import ThreadStore
from tests.support.anthropic_server import KEY, AnthropicServer, Turn, rate_limited, search

AGENT = Agent("helper", instructions="Help.")


@pytest.fixture
def server(inline, monkeypatch):
    with AnthropicServer() as server:
        claude = Claude(KEY, server.url)
        monkeypatch.setattr(clients, "claude", lambda: claude)
        yield server


def actions(inline, thread):
    return [event.action for event in inline.events(thread)]


def test_a_cancel_closes_a_silent_stream_and_what_it_used_is_recorded(
    transactional_db, inline, server, reviewer, monkeypatch
):
    heard = threading.Event()
    monkeypatch.setattr(clients.ThreadModels, "on_text", lambda *_: heard.set())
    server.reset([Turn([*search("news"), "Hello"], fault="stall", usage={"input_tokens": 5000})])
    thread = start_thread(reviewer, inline.offer(AGENT), "go")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: (advance(thread.pk), connection.close()))
        try:
            assert heard.wait(30)
            close_unwanted_streams()
            assert not running.done()
            cancel_thread(reviewer, thread)
            rollups.catch_up()
            close_unwanted_streams()
            running.result(30)
            assert server.hung_up.wait(30)
        finally:
            server.release()
    assert actions(inline, thread)[-3:] == ["thread.cancelled", "call.ungated", "call.interrupted"]
    assert inline.status(thread) == "cancelled"
    assert (thread.input_tokens > 5000, thread.output_tokens > 1, thread.usage.cost > 0.01) == (
        True,
    ) * 3
    rollups.catch_up()
    counts = report([thread.team.slug], 7).total.counts
    assert counts["microdollars"] == round(thread.usage.cost * 1e6)


def test_tokens_that_come_in_after_a_cancel_add_to_those_of_the_follow_up(inline, reviewer):
    def cancelled_meanwhile(prompt):
        cancel_thread(reviewer, Thread.objects.get())
        stores.append(ThreadStore(Thread.objects.get()))  # the next runner has already loaded it
        return Reply([], "end_turn", Usage(100, 10))

    stores = []
    thread = inline.start(reviewer, AGENT, "go", model=[cancelled_meanwhile])
    with stores[0].transaction():
        stores[0].thread.usage += Usage(1, 1)
    assert (inline.status(thread), thread.input_tokens, thread.output_tokens) == (
        "cancelled",
        101,
        11,
    )


@pytest.mark.parametrize("failing_commit", [1, 2])
def test_a_crash_never_records_a_server_tools_run_twice(
    inline, server, reviewer, monkeypatch, failing_commit
):
    """The reply and its events are one commit, so the trail matches the transcript."""
    save, commits = ThreadStore._save_thread, []

    def crashing(store):
        commits.extend([1] if server.requests else [])
        if len(commits) == failing_commit:
            raise OperationalError("The database went away.")
        save(store)

    def answer(request):
        paused = request["messages"][-1]["role"] == "assistant"
        return [*search("second"), "done"] if paused else Turn(search("first"), "pause_turn")

    monkeypatch.setattr(ThreadStore, "_save_thread", crashing)
    server.reset(answer)
    thread = inline.start(reviewer, AGENT, "go")
    recorded = [e.data["arguments"] for e in inline.events(thread) if e.action == "call.ungated"]
    stored = [b["input"] for b in inline.state(thread)["messages"][1]["content"] if "input" in b]
    assert recorded == stored == [{"query": "first"}, {"query": "second"}]
    assert len(server.requests) == 3


def test_one_threads_rate_limit_holds_the_others_without_a_request(inline, server, reviewer):
    server.reset([rate_limited(600)])
    first, second = (inline.start(reviewer, AGENT, "go") for _ in range(2))
    assert (first.status, second.status, len(server.requests)) == ("queued", "queued", 1)
    assert abs((second.wake_at - first.wake_at).total_seconds()) < 30
    assert "rate limit" in second.note
