"""Dry runs of erasure on a hub with 100,000 threads"""

import time

from benchmarks import history
from benchmarks.report import figure


def measure(server, rounds):
    _, large = history.hubs(server)
    for label, arguments in (
        ("A dry run, by text", ["--matching", "zanzibar"]),
        ("A dry run, by thread", ["--thread", "long"]),
    ):
        began = time.perf_counter()
        receipt = large.manage("erase", "--dry-run", *arguments).stdout
        assert "Threads: " in receipt, receipt
        yield figure(label, [time.perf_counter() - began], "s")
