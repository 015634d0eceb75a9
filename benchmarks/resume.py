"""From a committed decision to the tool's first line"""

from benchmarks import ours
from benchmarks.peer import Peer, saving
from benchmarks.report import figure, interleaved, ratio


def measure(server, rounds):
    with ours.running(server) as hub, saving(server) as (pool, _):
        peer = Peer(pool, delta=True, asks=True)
        taken = interleaved(
            2 * rounds,
            short=lambda: 1000 * hub.call(ours.resume, 10),
            peer_short=lambda: 1000 * peer.resume(10),
            long=lambda: 1000 * hub.call(ours.resume, 1000),
            peer_long=lambda: 1000 * peer.resume(1000),
        )
    yield figure("ReviewHub, 10 messages, queue included", taken["short"], "ms")
    yield figure("ReviewHub, 1,000 messages", taken["long"], "ms")
    yield figure("create_agent, delta and sync, 10 messages, no queue", taken["peer_short"], "ms")
    yield figure("create_agent, 1,000 messages", taken["peer_long"], "ms")
    yield ratio("Over the peer, at 1,000", taken["long"], taken["peer_long"], at_most=0.24)
    yield ratio("At 1,000 over ours at 10", taken["long"], taken["short"], at_most=1.3)
