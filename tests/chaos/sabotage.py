"""Settings that take a safeguard out of the hub, to show that the checker notices."""

import os

from django.apps import AppConfig

from tests.support.hub_settings import *  # noqa: F403
from tests.support.hub_settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, f"{__name__}.Saboteur"]


class Saboteur(AppConfig):
    name = "tests.chaos"

    def ready(self):
        for safeguard in os.environ["CHAOS_WITHOUT"].split(","):
            _WITHOUT[safeguard]()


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


def _without_deny_rules():
    """They are stored and acknowledged, but the gate never reads them."""
    from reviewhub.approvals import policy

    assert "WHERE enabled" in policy._POLICY
    policy._POLICY = policy._POLICY.replace("WHERE enabled", "WHERE effect != 'deny' AND enabled")


def _without_revocation():
    """A revocation is recorded and acknowledged, but the grant goes on."""
    from reviewhub.approvals.actions import grants
    from reviewhub.approvals.models import Grant

    revoke = grants._revoke

    def in_vain(actor, grant):
        revoke(actor, grant)
        Grant.objects.filter(pk=grant.pk).update(revoked_at=None)

    grants._revoke = in_vain


_WITHOUT = {
    "epoch": _without_the_epoch_check,
    "ledger": _without_the_ledger,
    "deny-rules": _without_deny_rules,
    "revocation": _without_revocation,
}
