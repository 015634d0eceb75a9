"""A hub with the agents in `heavy_agents`, and a reviewer who loads its pages."""

import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import httpx2

from benchmarks.report import interleaved
from tests.dashboard.seeds import session_for
from tests.support.hub import Hub


@contextmanager
def running(server):
    with Hub(Path(__file__).parent / "heavy_agents", database=server.url()) as hub:
        yield hub.start()


class Reviewer:
    """The lead of a team of their own."""

    def __init__(self, hub, name):
        account = hub.add_user(name, "lead", name)
        self.url, self.api, self.token = hub.url, account.api, account.token
        self.headers = {"Cookie": f"reviewhub_session={hub.call(session_for, name)}"}

    def get(self, path):
        reply = httpx2.get(
            self.url + path, headers=self.headers, timeout=120, trust_env=False, verify=False
        )
        return reply.raise_for_status()


def compared(rounds, usual, hard):
    """Two functions that load a page: the second's time and size over the first's, in words."""
    sizes = {}

    def load(name, side):
        began = time.perf_counter()
        sizes[name] = len(side().content) / 1000
        return 1000 * (time.perf_counter() - began)

    taken = interleaved(
        rounds, usual=partial(load, "usual", usual), hard=partial(load, "hard", hard)
    )
    less, more = median(taken["usual"]), median(taken["hard"])
    return (
        f"time {more / less:6.2f} ({less:,.0f} and {more:,.0f} ms), "
        f"size {sizes['hard'] / sizes['usual']:6.2f} "
        f"({sizes['usual']:,.0f} and {sizes['hard']:,.0f} KB)"
    )
