"""Faults at chosen instants, in one process. `test_processes` has the ones that need several."""

import threading

import pytest
from django.db import OperationalError

from reviewhub import tool
from reviewhub.approvals.actions import decide
from reviewhub.runner import advance as advancing
from reviewhub.runner.actions import cancel_thread, start_thread
from reviewhub.runner.lease import claim
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from reviewhub.threads.store import ThreadStore
from tests.runner.conftest import ONE_PUSH, ops, told
from tests.support.waiting import wait_until


def test_a_decision_that_lands_while_the_thread_is_parking_is_not_missed(
    inline, reviewer, push, runs, monkeypatch
):
    run = advancing._run

    def run_and_then_click(thread, work):
        outcome = run(thread, work)
        for request in inline.pending(thread):
            decide(reviewer, request, "allow_once")
        return outcome

    monkeypatch.setattr(advancing, "_run", run_and_then_click)
    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    assert (thread.status, len(runs)) == ("done", 1)


def test_cancel_during_a_call_fences_the_runner_which_still_tells_how_it_ended(inline, reviewer):
    @tool(ask=False)
    def push(service: str) -> str:
        cancel_thread(reviewer, Thread.objects.get())
        return "it went out"

    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    assert (thread.status, len(inline.prompts)) == ("cancelled", 1)
    assert "may or may not" in told(inline, thread)[0]
    late = inline.events(thread)[-1]
    assert (late.action, late.data) == ("call.late", {"result": "it went out"})


def test_a_takeover_during_a_call_asks_and_the_old_runner_changes_nothing(inline, reviewer, runs):
    @tool(ask=False)
    def push(service: str) -> str:
        runs.append(1)
        advancing.advance(Thread.objects.get().pk, "successor")
        return "late"

    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    (request,) = inline.pending(thread)
    assert (thread.status, request.kind, runs) == ("waiting", "unknown_outcome", [1])
    assert request.call.late["result"] == "late"


def test_a_call_that_times_out_and_then_ends_shows_its_result_on_the_card(
    transactional_db, inline, reviewer
):
    release = threading.Event()

    @tool(ask=False, timeout=0.05)
    def push(service: str) -> str:
        release.wait()
        return "slow"

    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    release.set()
    assert wait_until(lambda: inline.pending(thread)[0].call.late)["result"] == "slow"


@pytest.mark.parametrize("failing", range(6))
def test_a_dropped_connection_at_any_commit_loses_and_repeats_nothing(
    inline, reviewer, runs, monkeypatch, failing
):
    @tool(ask=False)
    def push(service: str) -> str:
        runs.append(service)
        return "pushed"

    thread = start_thread(reviewer, inline.offer(ops(push), ONE_PUSH), "go")
    save, commits = ThreadStore._save_thread, []

    def flaky(store):
        commits.append(1)
        if len(commits) - 1 in (failing, failing + 1):
            raise OperationalError("server closed the connection")
        save(store)

    monkeypatch.setattr(ThreadStore, "_save_thread", flaky)
    monkeypatch.setattr(advancing, "_RECONNECT_SECONDS", 0)
    inline.run()
    assert (inline.status(thread), runs, told(inline, thread)) == ("done", ["api"], ["pushed"])


def test_a_draining_runner_finishes_its_node_and_hands_the_thread_on(inline, reviewer, runs):
    draining = threading.Event()

    @tool(ask=False)
    def push(service: str) -> None:
        runs.append(1)
        draining.set()

    thread = start_thread(reviewer, inline.offer(ops(push), [call(push, service="a"), "ok"]), "go")
    advancing.run_claimed(claim(thread.pk, "old"), draining)
    assert (inline.status(thread), thread.wake_at) == ("queued", None)
    inline.run()
    assert (inline.status(thread), runs) == ("done", [1])
