"""The browsers that a person gets pushes on."""

from django.db.models import Q
from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.action_helpers import By
from reviewhub.accounts.models import User
from reviewhub.audit.trail import action
from reviewhub.notifications import addresses, outbox, wording
from reviewhub.notifications.models import Channel, Device
from reviewhub.notifications.push import keys
from reviewhub.refusals import TooMany
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action

MOST_DEVICES = 10


@action()
def add_device(user: User, device: Device) -> Device:
    """Save a new subscription. It replaces any other of that browser's, whoever made it."""
    addresses.check_as_written(device.url)
    keys.check_subscription(device.public_key, device.auth_secret)
    for earlier in Device.objects.filter(Q(browser=device.browser) | Q(url=device.url)):
        _remove(user, earlier, "The browser subscribed again.")
    if user.devices.count() >= MOST_DEVICES:
        raise TooMany(f"You already get pushes on {MOST_DEVICES} devices. Remove one first.")
    device.user = user
    action_helpers.save_checked(device)
    _record(user, device, Action.ENDPOINT_ADDED)
    return device


@action()
def remove_device(by: By, device: Device, reason: str = "") -> None:
    action_helpers.require_self_or_manager(by, device.user)
    _remove(by, device, reason)


@action()
def remove_devices_of(user: User, actor: Actor) -> None:
    """Or reactivating the account would send requests to the browsers that it was signed in on."""
    for device in user.devices.all():
        _remove(actor, device, "The account was deactivated.")


@action()
def send_test_push(by: By, device: Device) -> None:
    action_helpers.require_self_or_manager(by, device.user)
    notice = wording.trial(timezone.now())
    device.deliveries.filter(event=notice.event).delete()  # one at a time, so it cannot flood
    outbox.push_to(device, notice).save()
    _record(by, device, Action.ENDPOINT_TESTED)


def _remove(by: By, device: Device, reason: str) -> None:
    if Device.objects.filter(pk=device.pk).delete()[0]:
        _record(by, device, Action.ENDPOINT_REMOVED, reason=reason)


def _record(by: By, device: Device, event: Action, **detail: str) -> None:
    detail |= {"kind": Channel.PUSH, "name": device.name, "host": device.host}
    action_helpers.record_about(device.user, by, event, f"device:{device.pk}", **detail)
