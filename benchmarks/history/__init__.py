"""Two hubs with 90 days of history, one a hundred times as busy as the other.

A runner plays about a hundred threads, which are then copied many times over.
"""

import atexit
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from benchmarks.history import copies, originals
from tests.support.hub import Hub
from tests.support.postgres import execute

THREADS = 100_000


@cache
def hubs(server):
    """The small one and the large one, with no process running."""
    return _seeded(server, THREADS // 100), _seeded(server, THREADS)


def size(hub):
    """How many threads and events it has."""
    counts = "SELECT (SELECT count(*) FROM threads_thread), seq FROM audit_head"
    return execute(hub.database_url, counts)[0]


def _seeded(server, threads):
    hub = Hub(Path(__file__).parent / "agents", database=server.url())
    atexit.register(hub.close)
    plan = copies.plan(originals.play(hub), threads)
    with ThreadPoolExecutor() as pool:
        rows = pool.submit(copies.copy_rows, hub.database_url, plan)
        hub.call(copies.write_trail, plan)
        rows.result()
    hub.call(_count_insights)
    hub.call(_index)
    execute(hub.database_url, "VACUUM ANALYZE")
    execute(hub.database_url, "CHECKPOINT")
    return hub


def _count_insights():
    from reviewhub.insights import rollups
    from reviewhub.insights.models import CountedTokens, Position, Rollup

    for counted in (Rollup, Position, CountedTokens):
        counted.objects.all().delete()
    rollups.BATCH = 10_000
    while rollups.catch_up():
        pass


def _index():
    """What runners would have done as the history grew."""
    from django.core.management import call_command

    from reviewhub.audit.models import Integrity, SignedHead
    from reviewhub.threads.models import SEARCH_INDEX

    SignedHead.objects.all().delete()
    Integrity.objects.all().delete()
    Integrity.objects.create(pk=1, hurried=False)
    call_command("audit", "rebuild", verbosity=0)
    SEARCH_INDEX.forget()
    SEARCH_INDEX.catch_up(None)
