"""A strict stand-in for a push service and its browsers, written from RFCs 8030, 8291 and 8292.

It shares no code with pywebpush: it checks the VAPID token and decrypts the message by itself.
"""

import json
import re
import secrets
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from tests.support.loopback import serving


def _key_at(point):
    return ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)


@dataclass
class Subscription:
    endpoint: str
    server_key: str
    key: ec.EllipticCurvePrivateKey = field(
        default_factory=lambda: ec.generate_private_key(ec.SECP256R1())
    )
    auth: bytes = field(default_factory=lambda: secrets.token_bytes(16))
    messages: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    answer: tuple = (201, {}, b"")

    @property
    def point(self):
        return self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)

    @property
    def fields(self):
        keys = {"p256dh": self.point, "auth": self.auth}
        return {"endpoint": self.endpoint, **{k: urlsafe_base64_encode(v) for k, v in keys.items()}}

    def decrypt(self, body):
        salt, record_size, sender, sealed = body[:16], body[16:20], body[21:86], body[86:]
        assert body[20] == 65 and len(sealed) <= int.from_bytes(record_size), "one record"
        shared = self.key.exchange(ec.ECDH(), _key_at(sender))
        info = b"WebPush: info\0" + self.point + sender
        material = HKDF(SHA256(), 32, self.auth, info).derive(shared)
        key = HKDF(SHA256(), 16, salt, b"Content-Encoding: aes128gcm\0").derive(material)
        nonce = HKDF(SHA256(), 12, salt, b"Content-Encoding: nonce\0").derive(material)
        padded = AESGCM(key).decrypt(nonce, sealed, None).rstrip(b"\0")
        assert padded.endswith(b"\2"), "the last record's delimiter"
        return padded[:-1]


class PushService:
    def __init__(self):
        self.url = ""
        self.subscriptions, self.mistakes = {}, []

    def subscribe(self, server_key):
        path = f"/push/{secrets.token_urlsafe(16)}"
        self.subscriptions[path] = Subscription(self.url + path, server_key)
        return self.subscriptions[path]

    def __call__(self, request):
        subscription = self.subscriptions[request.path]
        try:
            self._check(request, subscription)
            message = json.loads(subscription.decrypt(request.body))
        except Exception as mistake:
            self.mistakes.append(repr(mistake))
            return 400, {}, b""
        if subscription.answer[0] == 201:
            subscription.headers.append(request.headers)
            subscription.messages.append(message)
        return subscription.answer

    def _check(self, request, subscription):
        headers = request.headers
        assert len(request.body) <= 4096, "too large"
        assert headers["Content-Encoding"] == "aes128gcm" and headers["TTL"].isdecimal()
        assert headers.get("Urgency", "normal") in ("very-low", "low", "normal", "high")
        assert re.fullmatch(r"[\w-]{1,32}", headers.get("Topic", "none"))
        token, key = re.fullmatch(r"vapid t=(\S+), ?k=(\S+)", headers["Authorization"]).groups()
        assert key == subscription.server_key, "not the key that the browser subscribed with"
        claims = jwt.decode(
            token, _key_at(urlsafe_base64_decode(key)), ["ES256"], audience=self.url
        )
        assert claims["exp"] <= time.time() + 24 * 3600
        assert claims["sub"].startswith(("mailto:", "https://"))


@contextmanager
def running():
    with serving(service := PushService()) as service.url:
        yield service
    assert service.mistakes == []
