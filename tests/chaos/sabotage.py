"""Settings that take a safeguard out of the hub, to show that the checker notices."""

import os

from django.apps import AppConfig

from tests.support.hub_settings import *  # noqa: F403
from tests.support.hub_settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, f"{__name__}.Saboteur"]


class Saboteur(AppConfig):
    name = "tests.chaos"

    def ready(self):
        {"epoch": _without_the_epoch_check, "ledger": _without_the_ledger}[
            os.environ["CHAOS_WITHOUT"]
        ]()


def _without_the_epoch_check():
    from reviewhub.threads import store

    assert "epoch = %s" in store._FENCE
    store._FENCE = store._FENCE.replace("epoch = %s", "CAST(%s AS bigint) IS NOT NULL")


def _without_the_ledger():
    """Verdicts are still remembered, but not that a call has run."""
    from reviewhub.runner.lease import Lease

    remembered = Lease.calls

    def forgetful(lease, checkpoint):
        calls = remembered(lease, checkpoint)
        for call in calls.values():
            if call.kind == "tool" and call.status in ("running", "returned", "done"):
                call.status = "paused"
        return calls

    Lease.calls = forgetful
