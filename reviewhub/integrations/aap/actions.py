"""Making, changing and deleting instances."""

import re
import uuid
from typing import Any

from django.utils import timezone

from reviewhub.accounts import action_helpers
from reviewhub.accounts.access import members_of
from reviewhub.accounts.actions import add_program, deactivate, issue_token, set_owner
from reviewhub.accounts.models import Team, User
from reviewhub.audit import trail
from reviewhub.integrations.aap import protocol
from reviewhub.integrations.aap.access import instance_for
from reviewhub.integrations.aap.models import Instance
from reviewhub.notifications import actions as notifications
from reviewhub.notifications.models import Endpoint
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.codec import column_text


@trail.action()
def provision(
    user: User, team: Team, public_id: uuid.UUID, setup: protocol.Setup
) -> tuple[Instance, str]:
    """Returns its token too. Any receiver has been verified."""
    name = setup.instance_name or f"instance-{public_id.hex[:8]}"
    program = add_program(user, _username(name, public_id), team=team)
    instance = Instance(public_id=public_id, team=team, program=program)
    _apply(user, instance, name, setup, Action.INSTANCE_PROVISIONED)
    return instance, issue_token(user, program, "Instance credential")


@trail.action()
def update(user: User, instance: Instance, setup: protocol.Setup) -> Instance:
    """The account keeps its name, so that a rename cannot slip an agent past its rules."""
    action_helpers.locked(instance.program)
    instance = instance_for(user, str(instance.public_id))
    _apply(user, instance, setup.instance_name or instance.name, setup, Action.INSTANCE_CHANGED)
    return instance


@trail.action()
def delete(user: User, instance: Instance) -> None:
    action_helpers.locked(instance.program)
    instance = instance_for(user, str(instance.public_id), deleted=True)
    if instance.deleted_at is None:
        instance.deleted_at = timezone.now()
        _apply(
            user, instance, instance.name, protocol.Setup(delivery=None), Action.INSTANCE_DELETED
        )
        deactivate(user, instance.program)  # which revokes its tokens and withdraws its calls


def _apply(user: User, instance: Instance, name: str, setup: protocol.Setup, event: str) -> None:
    if not name.isprintable():
        raise Invalid("instance_name: it must be printable text on one line.")
    instance.name = name
    if "delivery" in setup.model_fields_set:
        _set_receiver(user, instance, setup.delivery)
    if "owner" in setup.model_fields_set:
        set_owner(user, instance.program, _owner(instance.team, setup.owner))
    instance.save()
    detail: dict[str, Any] = {"name": name, "username": instance.program.username}
    if instance.endpoint:
        detail["host"] = instance.endpoint.host
    subject = f"instance:{instance.public_id}"
    trail.record(user.actor, event, team=instance.team.slug, subject=subject, detail=detail)


def _owner(team: Team, name: str | None) -> User | None:
    if name is None:
        return None
    if found := members_of(team).filter(username__iexact=column_text(name)).first():
        return found
    raise Invalid(f"owner: the team {team.slug} has no reviewer, lead or admin named {name!r}.")


def _set_receiver(user: User, instance: Instance, delivery: protocol.Delivery | None) -> None:
    old, instance.endpoint = instance.endpoint, None
    instance.registration_id = delivery.registration_id if delivery else ""
    if delivery and old:
        # Changed in place, so that what is already queued goes to the new receiver.
        old.url, old.secret, old.is_active = delivery.url, delivery.signing_secret, True
        old.save()
        instance.endpoint = old
    elif delivery:
        kind, secret = Endpoint.Kind.WEBHOOK, delivery.signing_secret
        instance.endpoint = notifications.add_endpoint(
            user, instance.program, kind, delivery.url, [], secret=secret
        )
    elif old:
        notifications.remove_endpoint(user, old)


def _username(name: str, public_id: uuid.UUID) -> str:
    stem = re.sub(r"[^A-Za-z0-9_.@+-]+", "-", name).strip("-")[:100] or "instance"
    taken = User.objects.filter(username__iexact=stem).exists()
    return f"{stem}-{public_id.hex[:8]}" if taken else stem
