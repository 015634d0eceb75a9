"""Statements that the hub signs with Ed25519: its head, and that a team's export is complete.

The key is never in the database or a backup, so whoever has only those cannot sign.
"""

import json
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

from reviewhub.audit.chain import Link
from reviewhub.core import environment

KEY_FILE = "signing_key"


class SignedLink(Link):
    """A head that came with a valid signature, unlike one that `audit head` printed."""


class Signed(NamedTuple):
    statement: dict[str, Any]
    public_key: str

    @property
    def head(self) -> SignedLink:
        return SignedLink(self.statement["seq"], bytes.fromhex(self.statement["hash"]))


def public_key() -> str:
    return _key().public_key().public_bytes_raw().hex()


def sign(kind: str, head: Link, **facts: Any) -> str:
    """One line of JSON. The statement is kept as text, so that its bytes are not in doubt."""
    key = _key()
    said = {"type": kind, "hub": settings.REVIEWHUB_URL, "seq": head.seq, "hash": head.hash.hex()}
    statement = json.dumps(said | facts, separators=(",", ":"))
    document = {
        "statement": statement,
        "public_key": key.public_key().public_bytes_raw().hex(),
        "signature": key.sign(statement.encode()).hex(),
    }
    return json.dumps(document, separators=(",", ":"))


def read(kind: str, document: str, wanted_key: str = "") -> Signed:
    """Raises ValueError unless it is a statement of this kind, signed by the key that it names."""
    signed = _read(kind, document)
    if wanted_key and signed.public_key != wanted_key:
        raise ValueError(f"it is signed with another key, {signed.public_key}")
    return signed


def _read(kind: str, document: str) -> Signed:
    try:
        parts = json.loads(document)
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(parts["public_key"]))
        key.verify(bytes.fromhex(parts["signature"]), parts["statement"].encode())
        signed = Signed(json.loads(parts["statement"]), key.public_bytes_raw().hex())
        if signed.statement["type"] == kind and isinstance(signed.head.seq, int):
            return signed
    except InvalidSignature:
        raise ValueError("its signature does not match it") from None
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        pass
    raise ValueError(f"it is not a signed {kind}")


def _key() -> Ed25519PrivateKey:
    text = environment.kept_key("REVIEWHUB_SIGNING_KEY", settings.REVIEWHUB_HOME / KEY_FILE)
    seed = HKDF(SHA256(), 32, None, b"reviewhub audit signing").derive(text.encode())
    return Ed25519PrivateKey.from_private_bytes(seed)
