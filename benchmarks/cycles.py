"""Start, pause, allow, finish: 16 at once"""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import ours
from benchmarks.report import figure, interleaved, ratio

AT_ONCE = 16
CYCLES = 192


def rate(cycle):
    began = time.perf_counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(lambda _: cycle(), range(CYCLES)))
    return CYCLES / (time.perf_counter() - began)


def measure(server, rounds):
    from benchmarks.peer import Peer, saving  # not at the top: our side imports `rate`

    with ours.running(server) as hub, saving(server) as (pool, _):
        hub.call(ours.cycle)
        best, default = Peer(pool, delta=True, asks=True), Peer(pool, delta=False, asks=True)
        taken = interleaved(
            rounds,
            ours=lambda: hub.call(rate, ours.cycle),
            best=lambda: rate(best.cycle),
            default=lambda: rate(default.cycle),
        )
    yield figure("ReviewHub", taken["ours"], "a sec")
    yield figure("create_agent, delta and sync", taken["best"], "a sec")
    yield figure("create_agent, default", taken["default"], "a sec")
    yield ratio("Over create_agent with delta", taken["ours"], taken["best"], at_least=1.6)
