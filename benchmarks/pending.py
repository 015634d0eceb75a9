"""The 50 oldest pending requests among 2,000 waiting threads"""

from benchmarks import ours
from benchmarks.peer import Peer, saving
from benchmarks.report import figure, interleaved, ratio
from tests.support.postgres import execute

THREADS = 2000


def measure(server, rounds):
    with ours.running(server) as hub, saving(server) as (pool, peer_url):
        peer = Peer(pool, delta=True, asks=True)
        hub.call(ours.park, THREADS)
        peer.park(THREADS)
        for url in (hub.database_url, peer_url):
            execute(url, "ANALYZE")  # or the plans depend on whether autovacuum has been yet
        taken = interleaved(
            rounds,
            ours=lambda: 1000 * hub.call(ours.oldest_pending, 50),
            peer=lambda: 1000 * peer.oldest_pending(50),
        )
    yield figure("ReviewHub", taken["ours"], "ms")
    yield figure("LangGraph, through its saver's list", taken["peer"], "ms")
    yield ratio("Over the peer", taken["ours"], taken["peer"], at_most=0.014)
