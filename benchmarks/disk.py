"""Disk taken by 1,000 turns, over their payload"""

from benchmarks import ours
from benchmarks.peer import Peer, saving
from benchmarks.report import figure, target
from benchmarks.workload import TURN_BYTES
from tests.support.postgres import execute

TURNS = 1000
_SIZE = """
    SELECT sum(pg_total_relation_size(oid)) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
"""


def size(url):
    return float(execute(url, _SIZE)[0][0])


def growth(url, work):
    """Of every table and index, with no vacuum. A first turn has made each one's first page."""
    work(1)
    before = size(url)
    work(TURNS)
    return (size(url) - before) / (TURNS * TURN_BYTES)


def _follow_the_trail():
    """What a runner would have done a few seconds later."""
    from reviewhub.audit import chores

    chores.sum_up_calls()
    chores.index_events()


def measure(server, rounds):
    with ours.running(server) as hub:

        def work(turns):
            hub.call(ours.read_for, turns, False)
            hub.call(_follow_the_trail)

        grown = growth(hub.database_url, work)
    yield target("ReviewHub", grown, at_most=2.2)
    for label, delta in (("create_agent, delta and sync", True), ("create_agent, default", False)):
        with saving(server) as (pool, url):
            yield figure(label, [growth(url, Peer(pool, delta=delta).read_for)], "")
    with saving(server) as (pool, url):
        yield figure(
            "Bare graph, delta and sync", [growth(url, Peer(pool, delta=True).bare_read_for)], ""
        )
