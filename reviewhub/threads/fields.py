"""A column of JSON that comes back exactly as it went in."""

from typing import TYPE_CHECKING, Any

from django.db import models

from reviewhub.core.encryption.fields import Encrypted
from reviewhub.runtime.basics import codec

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


class JSONText(_Field):
    """Unlike jsonb, text keeps the order of keys and accepts an escaped NUL."""

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else codec.decode(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None and self.null else codec.encode(value)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)


class EncryptedJSON(Encrypted, JSONText):
    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return JSONText.from_db_value(self, super().from_db_value(value))
