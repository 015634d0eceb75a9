"""256 tools hang, and their threads are cancelled"""

import time

from benchmarks import stalls
from benchmarks.report import figure, ratio, target
from tests.support.waiting import wait_until

TOOLS = 256


def runner():
    from reviewhub.runner.models import Runner

    return Runner.objects.values("busy", "hung").get()


def late_results():
    from reviewhub.audit.models import AuditEvent

    return AuditEvent.objects.filter(action="call.late").count()


def hang_and_cancel(until):
    """Seconds from the last cancel until the runner says that every worker is free."""
    from reviewhub.runner.actions import cancel_thread

    stalls.start_at_one_instant(TOOLS, "hanger", {"until": until})
    stalls.wait_for_flood(TOOLS, calls__status="running")
    for thread in stalls.flood_threads():
        cancel_thread(thread.starter, thread)
    cancelled = time.monotonic()
    wait_until(lambda: runner() == {"busy": 0, "hung": TOOLS}, "free workers")
    return time.monotonic() - cancelled


def measure(server, rounds):
    for name, database in stalls.databases(server):
        with stalls.two_teams(database) as hub:
            quiet = [hub.call(stalls.time_cycle) for _ in range(4 * rounds)]
            until = hub.folder / "released"
            seconds = hub.call(hang_and_cancel, str(until))
            beside = [hub.call(stalls.time_cycle) for _ in range(4 * rounds)]
            until.touch()
            wait_until(lambda: hub.call(runner)["hung"] == 0, "the bodies to end", 120)
            late = hub.call(late_results)
        yield figure(f"{name}: until all are shown as free and hung", [seconds], "s")
        yield figure(f"{name}: start, allow, finish, quiet", quiet, "ms")
        yield figure(f"{name}: beside the hung bodies", beside, "ms")
        yield ratio(f"{name}: beside them over quiet", beside, quiet, at_most=1.5)
        yield target(f"{name}: late results, once they end", late, at_least=TOOLS)
