"""Trying a delivery again, and the private networks that deliveries may go to."""

from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.action_helpers import By
from reviewhub.approvals.access import require_admin_of
from reviewhub.audit.trail import action, record
from reviewhub.notifications.models import AllowedNetwork, Delivery
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

OUTBOX = Actor("system", "outbox", "the outbox")


@action()
def retry_delivery(by: By, delivery: Delivery) -> None:
    """Make an unsent delivery due at once. One that was given up gets one more attempt."""
    if by != delivery.user:
        require_admin_of(by, delivery.team)
    unsent = Delivery.objects.filter(pk=delivery.pk).exclude(status=Delivery.Status.SENT)
    if unsent.update(status=Delivery.Status.PENDING, due_at=timezone.now()):
        team = delivery.team.slug if delivery.team else ""
        actor = action_helpers.actor_of(by)
        record(actor, Action.DELIVERY_RETRIED, team=team, subject=f"delivery:{delivery.pk}")


@action()
def allow_network(by: By, network: str) -> AllowedNetwork:
    action_helpers.require_superuser(by)
    action_helpers.save_checked(row := AllowedNetwork(network=network))
    record(action_helpers.actor_of(by), Action.NETWORK_ALLOWED, subject=f"network:{network}")
    return row


@action()
def bar_network(by: By, row: AllowedNetwork) -> None:
    action_helpers.require_superuser(by)
    record(action_helpers.actor_of(by), Action.NETWORK_BARRED, subject=f"network:{row.network}")
    row.delete()
