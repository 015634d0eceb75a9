"""Upgrading a hub of a million events from version 0.1.0"""

import subprocess
import sys
import time
from contextlib import contextmanager

from benchmarks import released
from benchmarks.report import figure
from tests.support.hub import Hub
from tests.support.postgres import execute
from tests.support.processes import clean_environment

THREADS = 100_000
# Run in the released tree, so that its own code writes the history.
_SEED = """
import sys, types
from benchmarks.history import _seeded
print(_seeded(types.SimpleNamespace(url=lambda: sys.argv[1]), int(sys.argv[2])).database_url)
"""


def measure(server, rounds):
    with _released_hubs(server) as (events, hubs):
        yield figure("Events", [events], "")
        for name, hub in hubs.items():
            yield figure(f"{name}, migrate", [_seconds(hub.manage, "migrate")], "s")
            rebuilding = _seconds(hub.manage, "audit", "rebuild")
            yield figure(f"{name}, then the rows of calls and the search index", [rebuilding], "s")


@contextmanager
def _released_hubs(server):
    """The same history on each database. SQLite gets it from a backup."""
    with released.unpacked() as tree:
        seeding = [sys.executable, "-c", _SEED, server.url(), str(THREADS)]
        url = subprocess.check_output(seeding, cwd=tree, env=clean_environment(), text=True).strip()
        old = {name: str(value) for name, value in released.environment(tree).items()}
        with (
            Hub(database="sqlite", env={"DATABASE_URL": url}, migrated=False) as postgres,
            Hub(database="sqlite", migrated=False) as sqlite,
        ):
            postgres.manage("backup", postgres.folder / "backup.gz", env=old)
            sqlite.manage("restore", postgres.folder / "backup.gz", env=old)
            events = execute(url, "SELECT seq FROM audit_head")[0][0]
            yield events, {"PostgreSQL": postgres, "SQLite": sqlite}


def _seconds(run, *arguments):
    began = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - began
