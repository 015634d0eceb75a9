"""Model fields whose columns are encrypted when the hub has a key. Python sees the plain value."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from django.core.exceptions import FieldError
from django.db import models
from django.db.models import Q, QuerySet
from django.db.models.lookups import Exact

from reviewhub.core import db
from reviewhub.core.encryption import keyring

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field

Row = TypeVar("Row", bound=models.Model)


class Encrypted(_Field):
    """Comes first among a field's bases.

    With `repeatable`, equal values are stored alike. The column can then be unique, and be filtered
    by `exact` and `in`, at the price of showing which rows have the same value.
    """

    def __init__(self, *args: Any, repeatable: bool = False, **options: Any) -> None:
        self.repeatable = repeatable
        super().__init__(*args, **options)

    def deconstruct(self) -> Any:
        name, path, args, options = super().deconstruct()
        return name, path, args, {**options, "repeatable": True} if self.repeatable else options

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        value = value if prepared else self.get_prep_value(value)
        if isinstance(value, memoryview | bytearray):
            value = bytes(value)
        if isinstance(value, str | bytes):
            value = keyring.encrypt(value, repeatable=self.repeatable)  # type: ignore[type-var]
        return super().get_db_prep_value(value, connection, prepared=True)

    def from_db_value(self, value: Any, *_: Any) -> Any:
        return value and keyring.decrypt(value, repeatable=self.repeatable)

    def get_lookup(self, lookup_name: str) -> Any:
        """A comparison with encrypted text would find nothing, and nobody would notice."""
        if keyring.is_on() and lookup_name != "isnull":
            if lookup_name == "exact" and not self.repeatable:
                return _IsBlank
            if not (self.repeatable and lookup_name in ("exact", "in")):
                raise FieldError(f"{self} is encrypted. Filter it with `matching`.")
        return super().get_lookup(lookup_name)


class _IsBlank(Exact):
    def get_prep_lookup(self) -> Any:
        value = super().get_prep_lookup()
        if value is not None and value not in keyring.BLANKS:
            raise FieldError(f"{self.lhs.output_field} is encrypted. Filter it with `matching`.")
        return value


class EncryptedText(Encrypted, models.TextField):
    pass


class EncryptedChars(Encrypted, models.CharField):
    """`max_length` bounds the plain value. The column has no limit, as encrypting lengthens it."""

    def get_internal_type(self) -> str:
        return "TextField"

    def db_type(self, connection: Any) -> str:
        return "text"

    cast_db_type = db_type


class EncryptedBytes(Encrypted, models.BinaryField):
    pass


def encrypted_fields(model: type[models.Model]) -> list[Encrypted]:
    return [field for field in model._meta.local_concrete_fields if isinstance(field, Encrypted)]


def matching(rows: QuerySet[Row], names: Sequence[str], test: Callable[..., Any]) -> QuerySet[Row]:
    """The rows for which `test` holds, given the plain values of the named fields.

    It reads every one of `rows`, so narrow them first.
    """
    read = rows.order_by().values_list("pk", *names).iterator()
    found = {pk for pk, *values in read if test(*values)}
    return rows.filter(pk__in=db.value_list(found, "bigint"))


def containing(rows: QuerySet[Row], names: Sequence[str], text: str) -> QuerySet[Row]:
    """The rows that have this text, in any letter case, in one of the named fields of text."""
    if not keyring.is_on():
        return rows.filter(Q(*((f"{name}__icontains", text) for name in names), _connector=Q.OR))
    wanted = text.casefold()
    return matching(
        rows, names, lambda *values: any(wanted in (v or "").casefold() for v in values)
    )
