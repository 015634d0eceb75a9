"""Changes to notification settings. Events hold an endpoint's host, never its full URL."""

import base64
import secrets
from collections.abc import Iterable
from typing import Any

from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.action_helpers import By
from reviewhub.accounts.models import Team, User
from reviewhub.audit.trail import action, record
from reviewhub.notifications import addresses, outbox, wording
from reviewhub.notifications.models import AllowedNetwork, Delivery, Endpoint, Occasion, Preference
from reviewhub.refusals import Conflict, Invalid, TooMany
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

OUTBOX = Actor("system", "outbox", "the outbox")
MOST_ENDPOINTS = 10


@action()
def choose_mail(by: By, user: User, occasions: Iterable[str]) -> None:
    action_helpers.require_self_or_manager(by, user)
    chosen = _known(occasions)
    Preference.objects.update_or_create(user=user, defaults={"occasions": chosen})
    action_helpers.record_about(user, by, "notification.mail_chosen", "", occasions=chosen)


@action()
def add_endpoint(
    by: By,
    owner: User | Team,
    kind: str,
    url: str,
    occasions: Iterable[str],
    *,
    name: str = "",
    secret: str = "",
) -> Endpoint:
    """A signed webhook gets a new secret, unless its receiver supplies one."""
    endpoint = Endpoint(kind=kind, url=url, name=name, occasions=_known(occasions))
    if isinstance(owner, Team):
        endpoint.team = owner
    else:
        endpoint.user = owner
    _require_owner(by, endpoint)
    if owner.endpoints.count() >= MOST_ENDPOINTS:
        raise TooMany(f"{owner} already has {MOST_ENDPOINTS} endpoints. Remove one first.")
    addresses.check_as_written(url)
    if kind == Endpoint.Kind.WEBHOOK:
        endpoint.secret = secret or "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    action_helpers.save_checked(endpoint)
    _record(by, endpoint, Action.ENDPOINT_ADDED, occasions=endpoint.occasions)
    return endpoint


@action()
def change_endpoint(by: By, endpoint: Endpoint, occasions: Iterable[str], *, active: bool) -> None:
    _require_owner(by, endpoint)
    chosen = _known(occasions)
    Endpoint.objects.filter(pk=endpoint.pk).update(occasions=chosen, is_active=active)
    _record(by, endpoint, Action.ENDPOINT_CHANGED, occasions=chosen, active=active)


@action()
def retire_endpoint(by: By, endpoint: Endpoint) -> None:
    """Switch it off, as a receiver asks by answering 410."""
    _require_owner(by, endpoint)
    if Endpoint.objects.filter(pk=endpoint.pk, is_active=True).update(is_active=False):
        _record(by, endpoint, Action.ENDPOINT_CHANGED, active=False)


@action()
def remove_endpoint(by: By, endpoint: Endpoint) -> None:
    _require_owner(by, endpoint)
    _record(by, endpoint, Action.ENDPOINT_REMOVED)
    endpoint.delete()


@action()
def send_test(by: By, endpoint: Endpoint) -> None:
    _require_owner(by, endpoint)
    if not endpoint.is_active:
        raise Conflict("That endpoint is switched off.")
    notice = wording.trial(timezone.now())
    # One at a time, so that the button cannot be used to flood an address.
    endpoint.deliveries.filter(event=notice.event).delete()
    outbox.delivery_to(endpoint, notice, team=endpoint.team).save()
    _record(by, endpoint, Action.ENDPOINT_TESTED)


@action()
def retry_delivery(by: By, delivery: Delivery) -> None:
    """Make an unsent delivery due at once. One that was given up gets one more attempt."""
    if delivery.team:
        action_helpers.require_admin(by, delivery.team)
    else:
        action_helpers.require_superuser(by)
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


def _known(occasions: Iterable[str]) -> list[str]:
    chosen = set(occasions)
    if unknown := chosen.difference(Occasion.values):
        raise Invalid(f"There is no notification called {min(unknown)!r}.")
    return [value for value in Occasion.values if value in chosen]


def _require_owner(by: By, endpoint: Endpoint) -> None:
    if endpoint.team:
        action_helpers.require_admin(by, endpoint.team)
    else:
        assert endpoint.user
        action_helpers.require_self_or_manager(by, endpoint.user)


def _record(by: By, endpoint: Endpoint, action: Action, **detail: Any) -> None:
    subject = f"endpoint:{endpoint.pk}"
    detail |= {"kind": endpoint.kind, "host": endpoint.host}
    if endpoint.team:
        actor = action_helpers.actor_of(by)
        record(actor, action, team=endpoint.team.slug, subject=subject, detail=detail)
    else:
        assert endpoint.user
        action_helpers.record_about(endpoint.user, by, action, subject, **detail)
