"""Processor time of a small command, against version 0.1.0"""

import resource
from functools import partial

from benchmarks import released
from benchmarks.report import figure, interleaved, ratio
from tests.support.hub import Hub
from tests.support.processes import ROOT


def measure(server, rounds):
    with released.unpacked() as tree, _hub_of(ROOT) as new, _hub_of(tree) as old:
        taken = interleaved(2 * rounds, new=partial(_token, new), old=partial(_token, old))
    yield figure("token", taken["new"], "s")
    yield figure("token, 0.1.0", taken["old"], "s")
    yield ratio("Over 0.1.0's", taken["new"], taken["old"], at_most=0.5)


def _hub_of(tree):
    # The tests' own settings would change how often garbage is collected.
    env = released.environment(tree) | {"DJANGO_SETTINGS_MODULE": "reviewhub.settings"}
    hub = Hub(database="sqlite", env=env, migrated=False)
    hub.manage("migrate")
    return hub


def _token(hub):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    hub.manage("token", "--agent", "bot")
    return used() - before
