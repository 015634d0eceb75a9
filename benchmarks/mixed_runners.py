"""20 approvals on two runners, one of which lacks the agent"""

from contextlib import suppress

from benchmarks import stalls
from benchmarks.report import figure, ratio, target

THREADS = 20


def count_failed():
    from reviewhub.threads.models import Thread

    return Thread.objects.filter(status="failed").count()


def cycles():
    taken = []
    for _ in range(THREADS):
        with suppress(AssertionError):  # the thread failed, which is counted
            taken.append(stalls.time_cycle())
    return taken


def measure(server, rounds):
    with stalls.two_teams(server.url()) as hub:
        alone = hub.call(cycles)
        (empty := hub.folder / "no-agents").mkdir()
        hub.add_runner(env={"REVIEWHUB_AGENTS": str(empty)}).wait_for_output("Taking work")
        mixed = hub.call(cycles)
        yield target("Threads that failed", hub.call(count_failed), at_most=0)
    yield figure("Start, allow, finish, on the one runner", alone, "ms")
    yield figure("Beside the runner that lacks the agent", mixed, "ms")
    yield ratio("Two runners over one", mixed, alone, at_most=1.5)
