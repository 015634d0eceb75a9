"""A data key, which encrypts stored values, and its wrapping by the key that an operator gives."""

import hashlib
import os
from base64 import b64decode, b64encode
from contextlib import suppress
from functools import lru_cache
from typing import AnyStr, Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, AESSIV
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from django.core.management import CommandError

# An encrypted value begins with this and then its data key's id. The id is random, so text that
# was stored before the key existed cannot be mistaken for one of its values.
MARK = "rh1:"
ID_CHARACTERS = 12

_NONCE_BYTES = 12
_SALT_BYTES = 16
_GCM_KEY_BYTES, _SIV_KEY_BYTES = 32, 64


class EncryptionError(CommandError):
    """The key is missing or wrong, or a value is damaged. A command prints it as one line."""


class DataKey:
    def __init__(self, id: str, material: bytes) -> None:
        self.id, self.prefix, self._material = id, f"{MARK}{id}:", material
        self._gcm = AESGCM(material[:_GCM_KEY_BYTES])
        self._siv = AESSIV(material[_GCM_KEY_BYTES:])

    @classmethod
    def generate(cls) -> Self:
        return cls(
            os.urandom(ID_CHARACTERS // 2).hex(), os.urandom(_GCM_KEY_BYTES + _SIV_KEY_BYTES)
        )

    def encrypt(self, value: AnyStr, *, repeatable: bool = False) -> AnyStr:
        """Text for text and bytes for bytes. If `repeatable`, equal values give equal results."""
        data = value.encode() if isinstance(value, str) else value
        if repeatable:
            body = self._siv.encrypt(data, None)
        else:
            nonce = os.urandom(_NONCE_BYTES)
            body = nonce + self._gcm.encrypt(nonce, data, None)
        if isinstance(value, str):
            return self.prefix + b64encode(body).decode()
        return self.prefix.encode() + body

    def decrypt(self, stored: AnyStr, *, repeatable: bool = False) -> AnyStr:
        body = stored[len(self.prefix) :]
        try:
            data = b64decode(body) if isinstance(body, str) else body
            if repeatable:
                data = self._siv.decrypt(data, None)
            else:
                data = self._gcm.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise EncryptionError(
                "An encrypted value has been changed or damaged since it was stored."
            ) from None
        return data.decode() if isinstance(stored, str) else data

    def wrap(self, given: str) -> str:
        """This key in a form that can be stored, because only `given` opens it."""
        salt = os.urandom(_SALT_BYTES)
        return b64encode(salt + aes_key_wrap(_stretched(given, salt), self._material)).decode()

    @classmethod
    def unwrap(cls, id: str, wrapped: str, given: str) -> Self | None:
        """None if it was wrapped by another key than `given`."""
        data = b64decode(wrapped)
        with suppress(InvalidUnwrap):
            return cls(
                id, aes_key_unwrap(_stretched(given, data[:_SALT_BYTES]), data[_SALT_BYTES:])
            )
        return None


@lru_cache(maxsize=16)
def _stretched(given: str, salt: bytes) -> bytes:
    """Slow on purpose, in case the text is less random than it should be."""
    return hashlib.scrypt(os.fsencode(given), salt=salt, n=2**14, r=8, p=1, dklen=32)
