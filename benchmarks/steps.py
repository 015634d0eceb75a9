"""Time per step, with an instant model in the process"""

from benchmarks import ours
from benchmarks.peer import Peer, saving
from benchmarks.report import figure, interleaved, ratio

TURNS = 200
LONG = 1000


def per_step(began):
    """Milliseconds. A turn is two steps: the model's and the tool's."""
    return 1000 * (began[-1] - began[0]) / (2 * (len(began) - 1))


def measure(server, rounds):
    with ours.running(server) as hub, saving(server) as (pool, _):
        best, default = Peer(pool, delta=True), Peer(pool, delta=False)
        taken = interleaved(
            rounds,
            ours=lambda: per_step(hub.call(ours.read_for, TURNS)),
            best=lambda: per_step(best.read_for(TURNS)),
            default=lambda: per_step(default.read_for(TURNS)),
            bare=lambda: per_step(best.bare_read_for(TURNS)),
            bare_default=lambda: per_step(default.bare_read_for(TURNS)),
        )
        yield figure(f"ReviewHub, {TURNS} turns", taken["ours"], "ms")
        yield figure("create_agent, delta and sync", taken["best"], "ms")
        yield figure("create_agent, default", taken["default"], "ms")
        yield figure("Bare graph, delta and sync", taken["bare"], "ms")
        yield figure("Bare graph, default", taken["bare_default"], "ms")
        yield ratio("Over create_agent with delta", taken["ours"], taken["best"], at_most=0.65)
        runs = [hub.call(ours.read_for, LONG) for _ in range(rounds)]
        first, last = [per_step(r[:11]) for r in runs], [per_step(r[-11:]) for r in runs]
        yield figure(f"ReviewHub, first 10 of {LONG:,} turns", first, "ms")
        yield figure("ReviewHub, last 10", last, "ms")
        yield ratio("Last over first", last, first, at_most=1.3)
