"""The data keys that this process holds, and values encrypted and decrypted with them.

A process with no key never reads the table of keys unless it meets what looks like an encrypted
value. If the hub is encrypted after all, `guards` has the database refuse that process's writes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import AnyStr, NamedTuple

from django.conf import settings
from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper as Database

from reviewhub.core.encryption.keys import ID_CHARACTERS, MARK, DataKey, EncryptionError

KEY, OLD_KEY = "REVIEWHUB_ENCRYPTION_KEY", "REVIEWHUB_OLD_ENCRYPTION_KEY"
TABLE = "encryption_storedkey"
# These say nothing, so they are stored as they are. That saves room, and a query can test for them.
BLANKS = ("", "[]", "{}", "null")

_MARKS = {str: MARK, bytes: MARK.encode()}
_NOT_CONVERTED = (
    f"{KEY} is set, but what this hub has stored is not all encrypted with it yet. "
    "Stop the hub and run `encrypt`."
)


class StoredRow(NamedTuple):
    """The columns of a `StoredKey`."""

    id: str
    wrapped: str
    converted: bool


@dataclass
class _Held:
    by_id: dict[str, DataKey] = field(default_factory=dict)
    for_writing: DataKey | None = None
    migrating: bool = False  # a data migration runs before the conversion, and may write plain text


held = _Held()


def is_on() -> bool:
    """Whether this process has a key. SQL then cannot look inside an encrypted column."""
    return bool(settings.REVIEWHUB_ENCRYPTION_KEY)


def is_blank(value: str | bytes | None) -> bool:
    return not value or (isinstance(value, str) and value in BLANKS)


def encrypt(value: AnyStr, *, repeatable: bool = False) -> AnyStr:
    """The value as it is stored: unchanged if the hub has no key."""
    if not is_on() or is_blank(value):
        return value
    if held.for_writing is None and not held.migrating:  # `migrate` has loaded the keys
        load()
    if held.for_writing is None:
        if held.migrating:
            return value
        raise EncryptionError(_NOT_CONVERTED)
    return held.for_writing.encrypt(value, repeatable=repeatable)


def decrypt(stored: AnyStr, *, repeatable: bool = False) -> AnyStr:
    """The value that `encrypt` was given."""
    if not stored.startswith(_MARKS[type(stored)]):  # type: ignore[arg-type]
        return stored
    id = stored[len(MARK) : len(MARK) + ID_CHARACTERS]
    name = id if isinstance(id, str) else id.decode("latin-1")
    if name not in held.by_id:
        load()  # either the hub has been given a key since, or this is text that looks the part
    key = held.by_id.get(name)
    return key.decrypt(stored, repeatable=repeatable) if key else stored


def load() -> None:
    """Read the hub's keys afresh. Raises if it has some and this process cannot open them."""
    rows = stored_rows()
    # A key that is already open stays so, and the process outlives a change of the given key.
    keys = [held.by_id.get(row.id) or _opened(row, "This hub") for row in rows]
    held.by_id = {key.id: key for key in keys}
    held.for_writing = keys[-1] if rows and (rows[-1].converted or held.migrating) else None


def check() -> None:
    """Raise unless this process can both read and write what the hub stores."""
    load()
    if is_on() and held.for_writing is None:
        raise EncryptionError(_NOT_CONVERTED)


def stored_rows(database: Database = connection) -> list[StoredRow]:
    """Oldest first. Not by the ORM, since fields ask while models and tables are being made."""
    with database.cursor() as cursor:
        if TABLE not in database.introspection.table_names(cursor):
            return []
        cursor.execute(f"SELECT key_id, wrapped, converted FROM {TABLE} ORDER BY id")
        return [StoredRow(id, wrapped, bool(done)) for id, wrapped, done in cursor.fetchall()]


def opened(rows: Iterable[StoredRow], what: str = "This hub") -> list[DataKey]:
    return [_opened(row, what) for row in rows]


def _opened(row: StoredRow, what: str) -> DataKey:
    if not is_on():
        raise EncryptionError(
            f"{what} is encrypted, and {KEY} is not set. Set it to the key that was used, "
            "and start again. Nothing is lost."
        )
    for given in (settings.REVIEWHUB_ENCRYPTION_KEY, settings.REVIEWHUB_OLD_ENCRYPTION_KEY):
        if given and (key := DataKey.unwrap(row.id, row.wrapped, given)):
            return key
    raise EncryptionError(
        f"{what} is encrypted with another key than {KEY}. Set the right one, and start again. "
        f"Nothing is lost. To change keys, also set {OLD_KEY} to the one that was used."
    )
