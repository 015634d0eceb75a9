"""Branches, signals, stop hooks and tools' log lines on the hub's own store."""

import itertools
import logging
import operator
import threading
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated, TypedDict

import pytest
from django.db import transaction
from django.utils import timezone

from reviewhub import Agent, Context, parallel, sleep, tool, wait_for
from reviewhub.approvals.actions import decide
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.runner import advance as advancing
from reviewhub.runner import chores, tool_logs
from reviewhub.runner.actions import cancel_thread, continue_thread, send_signal, start_thread
from reviewhub.runner.lease import Lease
from reviewhub.runtime.basics.errors import StoreLost
from reviewhub.testing import call
from reviewhub.threads.models import Call, StopNotice, Thread
from tests.runtime.conftest import line

PATIENCE = 10


class State(TypedDict):
    log: Annotated[list, operator.add]


def logging_graph(fn):
    return line(State, a=lambda state: {"log": [fn()]})


@pytest.mark.database
def test_a_crash_on_either_side_of_any_commit_repeats_no_branch(
    inline, transactional_db, lead, monkeypatch
):
    effects, plain, countdown = Counter(), Lease.transaction, [0]

    def maybe_die():
        countdown[0] -= 1
        if countdown[0] == 0:
            raise StoreLost("killed")

    @contextmanager
    def crashing(lease):
        with plain(lease):
            yield
            maybe_die()
        maybe_die()

    monkeypatch.setattr(Lease, "transaction", crashing)
    monkeypatch.setattr(advancing, "_recover", lambda *_: None)

    def pay(to: str, ctx: Context) -> str:
        effects[ctx.thread_id, to] += 1
        return to

    gated, free = tool(pay), tool(ask=False)(pay)
    steps = [lambda: gated("a"), lambda: free("b"), lambda: wait_for("c")]
    name = inline.offer(logging_graph(lambda: parallel(lambda step: step(), steps)))
    for point in itertools.count(1):
        countdown[0] = point
        thread = send_signal(lead, start_thread(lead, name, {}), "c", "c")
        while inline.status(thread) != "done":
            assert thread.status != "failed", thread.error
            if thread.status != "waiting":
                advancing.advance(thread.pk, "runner")
            for request in inline.pending(thread):
                to = request.arguments["to"]
                if effects[thread.public_id, to]:
                    assert request.kind == "unknown_outcome"
                    decide(lead, request, "answer", answer=to)
                else:
                    decide(lead, request, "allow_once")
        assert inline.state(thread)["log"] == [["a", "b", "c"]]
        assert [effects[thread.public_id, to] for to in "ab"] == [1, 1]
        if countdown[0] > 0:  # it ended before it came to that point
            break
    assert point > 12


@pytest.mark.database
def test_a_cancel_starts_no_further_branch_and_notes_how_the_running_ones_ended(
    inline, transactional_db, lead, runs
):
    both, cancelled = threading.Barrier(2), threading.Event()

    @tool(ask=False)
    def pay(n: int, ctx: Context) -> int:
        runs.append(n)
        if both.wait(PATIENCE):
            cancel_thread(lead, Thread.objects.get(public_id=ctx.thread_id))
            cancelled.set()
        assert cancelled.wait(PATIENCE)
        return n

    thread = inline.start(lead, logging_graph(lambda: parallel(pay, range(5), limit=2)), {})
    assert (thread.status, sorted(runs)) == ("cancelled", [0, 1])
    assert sorted(each.late["result"] for each in thread.calls.all()) == [0, 1]


@pytest.mark.database
def test_a_signal_wakes_only_a_thread_that_waits_for_it(inline, lead, program, runs):
    def node():
        runs.append("entered")
        return [wait_for("paid"), wait_for("shipped")]

    thread = inline.start(lead, logging_graph(node), {})
    assert (thread.status, thread.note) == ("waiting", "It waits for the signal paid.")
    assert send_signal(lead, thread, "shipped", {"by": "post"}).status == "waiting"
    with pytest.raises(Forbidden):
        send_signal(program, thread, "paid")
    with pytest.raises(Invalid, match="signal's name"):
        send_signal(lead, thread, "pa\0id")
    assert send_signal(lead, thread, "paid").status == "queued"
    inline.run()
    assert (inline.state(thread)["log"], len(runs)) == ([[None, {"by": "post"}]], 2)
    assert {tuple(each.author) for each in thread.calls.all()} == {tuple(vars(lead.actor).values())}
    assert [e.data["name"] for e in inline.events(thread)[1:3]] == ["shipped", "paid"]
    with pytest.raises(Conflict):
        send_signal(lead, thread, "paid")


def test_the_clock_ends_a_sleep_and_a_wait(inline, lead, monkeypatch):
    thread = inline.start(lead, logging_graph(lambda: [sleep(3600), wait_for("x", 3600)]), {})
    start = timezone.now()
    for hours, note in ((1, "It sleeps until"), (2, "It waits for the signal x until")):
        assert (inline.status(thread), thread.note[: len(note)]) == ("waiting", note)
        later = start + timedelta(hours=hours, minutes=hours)
        monkeypatch.setattr(timezone, "now", lambda later=later: later)
        monkeypatch.setattr(Lease, "now", lambda _, later=later: later.timestamp())
        chores.wake_due_threads()
        inline.run()
    assert (inline.status(thread), "TimeoutError" in thread.error) == ("failed", True)


def test_a_runner_tells_on_stop_of_a_cancel_once_with_the_state_of_that_moment(
    inline, transactional_db, lead, push
):
    heard = []
    graph = logging_graph(lambda: push("api"))
    graph.add_hook("on_stop", lambda state, ctx: heard.append((ctx.stopped, state["log"])))
    thread = cancel_thread(lead, inline.start(lead, graph, {"log": ["first"]}))
    continue_thread(lead, thread, {"log": ["second"]})
    chores.tell_stop_hooks()
    chores.tell_stop_hooks()
    assert heard == [(f"Cancelled by {lead.username}.", ["first"])]
    assert not StopNotice.objects.exists()


def test_a_failed_tool_keeps_its_traceback_and_log_lines_masked(inline, lead, caplog):
    @tool(read_only=True)
    def lookup(order: int, ctx: Context) -> str:
        logging.getLogger("shop").info("Order %s with %s", order, ctx.secrets["key"])
        return {1: "found"}[order]

    agent = Agent("a", instructions="", tools=[lookup])
    turns = [[call(lookup, order=1), call(lookup, order=2)], "done"]
    with tool_logs.kept():
        inline.start(lead, agent, "go", model=turns, secrets={"key": "hunter22"})
    fine, failed = (each.notes for each in Call.objects.filter(kind="tool").order_by("pk"))
    assert not fine.keys() & {"log", "traceback"}
    assert failed["log"] == ["INFO Order 2 with ••••••"]
    assert "in lookup" in failed["traceback"].splitlines()[1]
    assert "Order" not in caplog.text
    assert "in lookup" not in repr(inline.prompts)


@pytest.mark.database
def test_a_call_inside_an_authors_transaction_is_refused(inline, lead):
    made = []

    @tool(ask=False)
    def act() -> None:
        made.append(1)

    thread = inline.start(lead, logging_graph(transaction.atomic(lambda: act())), {})
    assert (made, "inside a database transaction" in thread.error) == ([], True)
