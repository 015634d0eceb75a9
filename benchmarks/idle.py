"""An idle runner's use of a core, on a hub with 200 cards waiting"""

import os
import time
from pathlib import Path

from benchmarks import stalls
from benchmarks.report import figure, ratio, target

CARDS = 200
SETTLING_SECONDS = 12  # chores stay awake for a while after their last work
IDLE_SECONDS = 30


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def click_idle_click(runner_pid, rounds):
    waiting = stalls.park(CARDS)
    awake = [stalls.allow(*waiting.pop()) for _ in range(rounds)]
    time.sleep(SETTLING_SECONDS)
    before = cpu_seconds(runner_pid)
    time.sleep(IDLE_SECONDS)
    percent = 100 * (cpu_seconds(runner_pid) - before) / IDLE_SECONDS
    rested = []
    for _ in range(rounds):
        rested.append(stalls.allow(*waiting.pop()))
        time.sleep(1)
    return awake, percent, rested


def measure(server, rounds):
    for name, database in stalls.databases(server):
        with stalls.two_teams(database) as hub:
            awake, percent, rested = hub.call(click_idle_click, hub.runner.pid, rounds)
        yield target(f"{name}: percent of a core", percent, at_most=1)
        yield figure(f"{name}: click to tool, one after another", awake, "ms")
        yield figure(f"{name}: click to tool, after idling", rested, "ms")
        yield ratio(f"{name}: after idling over one after another", rested, awake, at_most=2)
