"""CPU for ten times the calls in one turn or node, and for ten times an unchanged state"""

import json
import time
from pathlib import Path

from benchmarks.report import figure, interleaved, ratio
from tests.support.hub import Hub


def run_to_end(agent, input):
    """Allow one card at a time. Returns the thread, and the CPU of its runs and its decisions."""
    from reviewhub.accounts.models import User
    from reviewhub.approvals.actions import decide
    from reviewhub.runner.actions import start_thread
    from reviewhub.runner.advance import advance

    user = User.objects.get(username="ann")
    thread, began = start_thread(user, agent, input), time.process_time()
    advance(thread.pk)
    while request := thread.requests.filter(status="pending").order_by("pk").first():
        decide(user, request, "allow_once")
        advance(thread.pk)
    spent = time.process_time() - began
    thread.refresh_from_db()
    assert thread.status == "done", thread.error
    return thread, spent


def turn(calls):
    return run_to_end("one_turn", json.dumps(["act", calls]))[1]


def node(calls):
    return run_to_end("many_calls", {"count": calls})[1]


def state(megabytes):
    from reviewhub.threads import history

    return history.state_of(run_to_end("carrying", {"count": megabytes})[0])["seconds"]


CASES = (
    ("A turn of {:,} gated calls", turn, 10, 15),
    ("A node of {:,} calls, every tenth gated", node, 20, 15),
    ("A node of {:,} calls, every tenth gated", node, 100, 15),
    ("100 steps beside a state of {} MB", state, 1, 2),
)


def measure(server, rounds):
    with Hub(Path(__file__).parent / "agents", database=server.url()) as hub:
        hub.add_user("ann")
        for label, run, size, most in CASES:
            taken = interleaved(
                rounds,
                small=lambda run=run, size=size: hub.call(run, size),
                large=lambda run=run, size=size: hub.call(run, 10 * size),
            )
            yield figure(label.format(size), taken["small"], "s")
            yield figure(label.format(10 * size), taken["large"], "s")
            yield ratio("Large over small", taken["large"], taken["small"], at_most=most)
