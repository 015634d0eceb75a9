"""How soon a healthy webhook hears of a request beside some that hang, over its time alone"""

import queue
import random
import threading
import time
from contextlib import ExitStack

from benchmarks import ours
from benchmarks.report import figure, ratio
from tests.dashboard import seeds
from tests.support.loopback import serving

# How many hang, and on how many servers.
CASES = ((8, 1), (8, 8), (100, 5))


def add_webhooks(owner, urls):
    """Run in the hub. Each person may have only ten."""
    from reviewhub.accounts.models import User
    from reviewhub.notifications import actions
    from reviewhub.notifications.models import AllowedNetwork, Occasion

    AllowedNetwork.objects.get_or_create(network="127.0.0.1")
    user = User.objects.get(username=owner)
    for url in urls:
        actions.add_endpoint(user, user, "webhook", url, [Occasion.RAISED.value])


def measure(server, rounds):
    alone = _waits(server, rounds, 0, 0)
    yield figure("Alone", alone, "s")
    for hung, servers in CASES:
        waits = _waits(server, rounds, hung, servers)
        label = f"{hung} hang, on {servers} server{'s' * (servers > 1)}"
        yield figure(label, waits, "s")
        yield ratio("  over its time alone", waits, alone, at_most=2)


def _waits(server, rounds, hung, servers):
    heard, released = queue.SimpleQueue(), threading.Event()

    def healthy(request):
        heard.put(time.perf_counter())
        return 200, {}, b""

    def hanging(request):
        released.wait()
        return 200, {}, b""

    with ExitStack() as stack:
        hosts = [stack.enter_context(serving(hanging)) for _ in range(servers)]
        urls = [f"{hosts[number % servers]}/{number}" for number in range(hung)]
        urls.append(stack.enter_context(serving(healthy)))  # the last, so that it has no head start
        hub = stack.enter_context(ours.running(server))
        stack.callback(released.set)
        hub.call(ours.cycle)  # so that the first wait is not for the runner to start
        for first in range(0, len(urls), 10):
            hub.add_user(owner := f"owner{first}")
            hub.call(add_webhooks, owner, urls[first : first + 10])
        waits, pauses = [], random.Random(1)
        for _ in range(2 * rounds):
            time.sleep(pauses.random())  # the runner looks once a second, so meet it at any phase
            hub.call(seeds.outside, "ann")
            raised = time.perf_counter()
            waits.append(heard.get(timeout=60) - raised)
    return waits
