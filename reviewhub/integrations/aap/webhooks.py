"""What the hub sends to an instance's receiver."""

import json
import uuid
from typing import Any

from django.utils import timezone

from reviewhub.integrations.aap import protocol
from reviewhub.integrations.aap.models import Instance
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.notifications import addresses, outbox, sending, transport
from reviewhub.refusals import Invalid, Refusal


class Unverified(Refusal):
    code = "webhook_verification_failed"
    status = 422


def announce(call: OutsideCall, **_: Any) -> None:
    """Queue `request.resolved`, in the transaction that resolves the request."""
    instances = Instance.objects.filter(program=call.program_id, deleted_at=None)
    instance = instances.select_related("endpoint", "team").first()
    if instance and instance.endpoint and call.decided_at and call.protocol == protocol.PROTOCOL:
        event = {
            "id": str(uuid.uuid4()),
            "type": sending.RESOLVED,
            "instance_id": str(instance.public_id),
            "request_id": str(call.public_id),
            "created_at": protocol.timestamp(call.decided_at),
        }
        outbox.enqueue(
            instance.endpoint, event["type"], event, team=instance.team, message_id=event["id"]
        )


def host_of(delivery: protocol.Delivery) -> str:
    """Refuses a URL that is plainly of no use, before anything is sent to it."""
    try:
        if "#" in delivery.url:
            raise Invalid("The URL cannot have a fragment.")
        addresses.check_as_written(delivery.url)
    except Invalid as refusal:
        raise protocol.Rejected("invalid_webhook_url", refusal.message) from None
    return addresses.parse(delivery.url).host


def verify(delivery: protocol.Delivery, instance_id: uuid.UUID) -> None:
    """Have the receiver prove that it expects this registration and holds its secret."""
    message = {
        "id": str(uuid.uuid4()),
        "type": "webhook.verification",
        "registration_id": delivery.registration_id,
        "instance_id": str(instance_id),
        "created_at": protocol.timestamp(timezone.now()),
        "challenge": str(uuid.uuid4()),
    }
    body = json.dumps(message)
    headers = transport.signed(delivery.signing_secret, message["id"], body)
    try:
        reply = transport.post(delivery.url, body, headers, sending.RESOLVED_SECONDS)
    except Invalid as barred:
        raise protocol.Rejected("invalid_webhook_url", barred.message) from None
    except OSError as error:
        raise Unverified(f"The receiver could not be reached: {error}") from None
    try:
        echoed = json.loads(reply.body)["challenge"]
    except (ValueError, LookupError, TypeError, RecursionError):
        echoed = None
    if reply.status != 200 or echoed != message["challenge"]:
        raise Unverified(f"The receiver answered {reply.status}, not 200 with the challenge.")
