"""One push to one device. pywebpush encrypts it, and `transport` checks where it goes."""

import time
from email.utils import parseaddr

from django.conf import settings
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.notifications import addresses, transport
from reviewhub.notifications.failures import Failed, Rejected
from reviewhub.notifications.models import Delivery
from reviewhub.notifications.push import keys

# How long a push service keeps a message for a device that is off, if no deadline comes sooner.
_KEPT_SECONDS = 24 * 3600
# Push services refuse a token that lasts more than a day, by their own clock.
_TOKEN_SECONDS = 12 * 3600


def send(delivery: Delivery) -> None:
    from pywebpush import WebPusher  # slow to import

    device = delivery.device
    assert device
    subscription = {
        "endpoint": device.url,
        "keys": {"p256dh": device.public_key, "auth": device.auth_secret},
    }
    encrypted = WebPusher(subscription).encode(delivery.body.encode(), "aes128gcm")["body"]
    contact = _contact()
    claims = {
        "aud": _origin(device.url),
        "sub": contact,
        "exp": int(time.time()) + _TOKEN_SECONDS,
    }
    headers = {
        "Content-Type": "application/octet-stream",
        "Content-Encoding": "aes128gcm",
        **_handling(delivery.request),
        **keys.vapid().sign(claims),
    }
    reply = transport.post(device.url, encrypted, headers)
    if reply.status == 403 and contact.endswith("@localhost"):
        # Apple's service answers so, where the others take any contact.
        raise Failed(
            "The push service answered 403. It may want a real contact address for the hub: "
            "set REVIEWHUB_MAIL_FROM, or an https REVIEWHUB_URL."
        )
    if not 200 <= reply.status < 300:
        raise Rejected("The push service", reply)


def _handling(request: ApprovalRequest | None) -> dict[str, str]:
    if request is None:
        return {"TTL": "300", "Urgency": "high"}  # a test, which someone is waiting for
    seconds = _KEPT_SECONDS
    if request.expires_at:
        seconds = min(seconds, max(0, int((request.expires_at - timezone.now()).total_seconds())))
    return {
        "TTL": str(seconds),
        "Urgency": "high" if request.priority == "urgent" else request.priority,
        # A device that was off gets only the latest message about each request.
        "Topic": request.public_id.hex,
    }


def _origin(url: str) -> str:
    target = addresses.parse(url)
    scheme, usual_port = ("https", ":443") if target.secure else ("http", ":80")
    return f"{scheme}://{target.authority.lower().removesuffix(usual_port)}"


def _contact() -> str:
    """Whom a push service may write to about this hub. It must be https or mailto."""
    if settings.REVIEWHUB_URL.startswith("https:"):
        return str(settings.REVIEWHUB_URL)
    return f"mailto:{parseaddr(settings.DEFAULT_FROM_EMAIL)[1]}"
