"""A decision, and a new thread, behind 1,000 threads of another team"""

import json
import time

from benchmarks import stalls
from benchmarks.report import figure, ratio, target

THREADS = 1000
PLAN = json.dumps({"reads": 2, "push": False, "timed": False})


def time_start():
    began = time.perf_counter()
    stalls.park(1)
    return 1000 * (time.perf_counter() - began)


def quiet_then_crowded(rounds):
    parked = stalls.park(2 * rounds)
    quiet = [(stalls.allow(*parked.pop()), time_start()) for _ in range(rounds)]
    stalls.start_at_one_instant(THREADS, "bench", PLAN)
    stalls.wait_for_flood(50, status="done")
    crowded = [(stalls.allow(*parked.pop()), time_start()) for _ in range(rounds)]
    return quiet, crowded, stalls.count_flood(status="queued")


def measure(server, rounds):
    for name, database in stalls.databases(server):
        with stalls.two_teams(database) as hub:
            quiet, crowded, left = hub.call(quiet_then_crowded, rounds)
        for index, what in enumerate(("click to tool", "start to first card")):
            before, during = ([pair[index] for pair in taken] for taken in (quiet, crowded))
            yield figure(f"{name}: {what}, quiet", before, "ms")
            yield figure(f"{name}: {what}, crowded", during, "ms")
            yield ratio(f"{name}: crowded over quiet", during, before, at_most=10)
        yield target(f"{name}: the others still queued by then", left, at_least=1)
