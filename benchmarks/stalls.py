"""What the parts about a crowded or stuck hub share. It is not a part itself."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks import ours
from tests.support.hub import Hub
from tests.support.waiting import wait_until

AGENTS = Path(__file__).parent / "agents"
NO_CALLS = json.dumps({"reads": 0, "push": False, "timed": False})


def databases(server):
    return {"PostgreSQL": server.url(), "SQLite": "sqlite"}.items()


@contextmanager
def two_teams(database, webs=0):
    """`ann` is the reviewer whom `ours.driver` plays. `flood` is a program in another team."""
    with Hub(AGENTS, database=database) as hub:
        hub.add_user("ann")
        hub.flood = hub.add_user("flood", "program", team="other")
        hub.start(webs=webs)
        hub.call(ours.cycle)
        yield hub


# The rest runs in a process that has the hub's database, through `hub.call`.


def start_at_one_instant(count, agent, input):
    from reviewhub.accounts.models import User
    from reviewhub.audit import trail
    from reviewhub.runner.actions import start_thread

    flood = User.objects.get(username="flood")
    with trail.action():
        for _ in range(count):
            start_thread(flood, agent, input)


def flood_threads(**filters):
    from reviewhub.threads.models import Thread

    return Thread.objects.filter(starter__username="flood", **filters)


def count_flood(**filters):
    return flood_threads(**filters).count()


def wait_for_flood(count, **filters):
    wait_until(lambda: count_flood(**filters) >= count, f"{count} with {filters}", timeout=600)


def time_cycle():
    """Milliseconds for one of ann's threads to start, ask, be allowed and finish."""
    began = time.perf_counter()
    ours.cycle()
    return 1000 * (time.perf_counter() - began)


def park(count):
    driver = ours.driver()
    threads = [driver.start(0, True) for _ in range(count)]
    return [(thread, driver.wait(thread, "request.raised")) for thread in threads]


def allow(thread, request):
    """Milliseconds from the click to the tool's first line."""
    clicked = time.time()
    ours.driver().allow(request)
    return 1000 * (float(ours.driver().last_words(thread)) - clicked)
