"""The hub's VAPID key, and the keys that a browser sends with its subscription.

Cryptography is imported where it is used, so that commands that need none start no slower.
"""

from typing import Any

from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from reviewhub.notifications.models import PushKey
from reviewhub.refusals import Invalid

_AUTH_SECRET_BYTES = 16


def vapid() -> Any:
    """The signer. The first process to ask makes its key, and every subscription is tied to it."""
    from py_vapid import Vapid

    if (row := PushKey.objects.first()) is None:
        (made := Vapid()).generate_keys()
        row, _ = PushKey.objects.get_or_create(pk=1, defaults={"pem": made.private_pem().decode()})
    signer = Vapid.from_pem(row.pem.encode())
    signer.conf["no-strict"] = True  # it would refuse a contact address that has a port
    return signer


def public_key() -> str:
    """What a browser subscribes with, as `applicationServerKey`."""
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    point = vapid().public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return urlsafe_base64_encode(point)


def check_subscription(public_key: str, auth_secret: str) -> None:
    from cryptography.hazmat.primitives.asymmetric import ec

    try:
        point = urlsafe_base64_decode(public_key)
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        uncompressed = point.startswith(b"\x04")
        sound = uncompressed and len(urlsafe_base64_decode(auth_secret)) == _AUTH_SECRET_BYTES
    except ValueError:
        sound = False
    if not sound:
        raise Invalid("The browser's subscription does not have valid keys. Try again.")
