"""What one team may take of a runner, and what it must leave to the others."""

import contextvars
import threading
from concurrent.futures import Future

import pytest

from reviewhub import Agent, tool
from reviewhub.runner import sqlite_queue, stop_notices
from reviewhub.runner.actions import cancel_thread, start_thread
from reviewhub.runner.workers import Run, WorkerPool
from reviewhub.runtime.execution.hung_bodies import AT_LIMIT, HungBodies, Owner, current_counter
from reviewhub.testing import call
from reviewhub.threads.models import StopNotice
from reviewhub.threads.queues import Queue


def hung(limit, *owners):
    bodies = HungBodies(limit)
    for owner in owners:
        bodies.add(Future(), owner, "hangs")
    return bodies


def test_one_teams_decisions_leave_a_worker_for_another_teams_new_thread():
    pool = WorkerPool("runner", 1, threading.Event())
    pool._runs += [Run(1, Queue(1, "a", False), False), Run(2, Queue(1, "a", True), True)]
    waiting = [Queue(1, "a", True), Queue(1, "a", False), Queue(2, "a", False)]
    assert pool.eligible_queues(waiting) == [Queue(2, "a", False)]


def test_one_teams_hung_bodies_stop_no_other_team():
    bodies = hung(8, *[Owner(1, "a"), Owner(1, "b")] * 3)
    assert (bodies.is_at_limit_for(Owner(1, "c")), bodies.is_at_limit_for(Owner(2, "a"))) == (
        True,
        False,
    )


def test_an_allowed_call_waits_at_the_limit_and_keeps_its_yes(inline, reviewer):
    @tool(timeout=5)
    def push() -> None:
        """Deploy."""

    agent = Agent("ops", instructions="", tools=[push])
    thread = inline.start(reviewer, agent, "go", model=[call(push), "done"])
    assert thread.status == "waiting", thread.error
    at_limit = contextvars.copy_context()
    at_limit.run(current_counter.set, (hung(2, Owner(1, "a")), Owner(1, "a")))
    at_limit.run(inline.decide, reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), thread.note) == ("queued", AT_LIMIT)
    assert "call.started" not in [each.action for each in inline.events(thread)]


@pytest.mark.sqlite
def test_cancelled_threads_that_were_read_ahead_do_not_hide_a_ready_one(inline, reviewer):
    name = inline.offer(Agent("ops", instructions=""))
    threads = [start_thread(reviewer, name, "go") for _ in range(5)]
    queues = sqlite_queue._Queues(WorkerPool("runner", 1, threading.Event()))
    (queue,) = queues.lengths()
    assert queues.take(queue) == threads[0].pk
    for thread in threads[:-1]:
        cancel_thread(reviewer, thread)
    queues.lengths()
    assert queues.take(queue) == threads[-1].pk


def test_a_stop_notice_is_kept_while_its_agent_is_missing(inline, reviewer):
    agent = Agent("ops", instructions="")
    agent.add_hook("on_stop", lambda state, ctx: None)
    cancel_thread(reviewer, start_thread(reviewer, inline.offer(agent), "go"))
    inline.catalog.agents.clear()
    stop_notices.deliver_due()
    assert StopNotice.objects.count() == 1
