"""A team's or a person's webhooks and Slack channels."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.action_helpers import By
from reviewhub.accounts.models import Team, User
from reviewhub.audit.trail import action, record
from reviewhub.notifications import addresses, outbox, transport, wording
from reviewhub.notifications.filters import Filters
from reviewhub.notifications.models import Endpoint, Occasion
from reviewhub.refusals import Conflict, Invalid, NotFound, TooMany
from reviewhub.runtime.basics.audit_actions import Action

MOST_ENDPOINTS = 10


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
    slack_channel: str = "",
    filters: Filters | None = None,
) -> Endpoint:
    """A signed webhook gets a new secret, unless its receiver supplies one."""
    endpoint = Endpoint(kind=kind, url=url, slack_channel=slack_channel, name=name)
    endpoint.occasions = Occasion.checked(occasions, kind)
    endpoint.stored_filters = (filters or Filters()).as_stored()
    if isinstance(owner, Team):
        endpoint.team = owner
    else:
        endpoint.user = owner
    _require_owner(by, endpoint)
    # The lock makes the second post of a double click wait, and then find the first.
    owner.__class__.objects.select_for_update(no_key=True).get(pk=owner.pk)
    others = list(owner.endpoints.all())
    if _settings_of(endpoint) in map(_settings_of, others):
        raise Conflict("That endpoint has already been added.")
    if len(others) >= MOST_ENDPOINTS:
        raise TooMany(f"{owner} already has {MOST_ENDPOINTS} endpoints. Remove one first.")
    if kind == Endpoint.Kind.SLACK_APP and not settings.REVIEWHUB_SLACK:
        raise Invalid("This hub has no Slack app. It needs REVIEWHUB_SLACK_BOT_TOKEN.")
    _check_address(endpoint)
    if kind == Endpoint.Kind.WEBHOOK:
        endpoint.secret = secret or transport.new_secret()
    action_helpers.save_checked(endpoint)
    _record(by, endpoint, Action.ENDPOINT_ADDED, **_choice_of(endpoint))
    return endpoint


@action()
def change_endpoint(
    by: By,
    endpoint: Endpoint,
    occasions: Iterable[str],
    *,
    active: bool,
    name: str | None = None,
    url: str = "",
    slack_channel: str = "",
    filters: Filters | None = None,
) -> None:
    """What is left out stays as it is, and so does the signing secret."""
    _require_owner(by, endpoint)
    stored = Endpoint.objects.select_for_update(no_key=True).filter(pk=endpoint.pk).first()
    if stored is None:
        raise NotFound("That endpoint has just been removed.")
    detail: dict[str, Any] = {"active": active}
    address = url or stored.url, slack_channel or stored.slack_channel
    if address != (stored.url, stored.slack_channel):
        detail["moved_from"] = stored.host
        stored.url, stored.slack_channel = address
        _check_address(stored)
    stored.occasions, stored.is_active = Occasion.checked(occasions, stored.kind), active
    stored.name = stored.name if name is None else name
    stored.stored_filters = (filters or stored.filters).as_stored()
    action_helpers.save_checked(stored)
    _record(by, stored, Action.ENDPOINT_CHANGED, **_choice_of(stored), **detail)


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


def _settings_of(endpoint: Endpoint) -> tuple[object, ...]:
    return endpoint.kind, endpoint.url, endpoint.slack_channel, _choice_of(endpoint)


def _choice_of(endpoint: Endpoint) -> dict[str, Any]:
    return {"occasions": endpoint.occasions, "filters": endpoint.stored_filters}


def _check_address(endpoint: Endpoint) -> None:
    if endpoint.kind != Endpoint.Kind.SLACK_APP:
        if endpoint.slack_channel:
            raise Invalid("A channel ID goes with a Slack channel. This kind takes only a URL.")
        addresses.check_as_written(endpoint.url)
    elif not endpoint.team:
        raise Invalid("A Slack channel belongs to a team. Link your account for direct messages.")
    elif endpoint.url or not endpoint.slack_channel:
        raise Invalid("A Slack channel takes its ID, and no URL.")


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
