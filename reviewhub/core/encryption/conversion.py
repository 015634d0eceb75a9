"""Puts every stored value under one data key. It can be cut short anywhere, and run again."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.db import connection, models, transaction
from django.dispatch import Signal

from reviewhub.core import db
from reviewhub.core.bus_backends import SqliteBackend
from reviewhub.core.encryption import guards, keyring
from reviewhub.core.encryption.fields import Encrypted
from reviewhub.core.encryption.keys import DataKey, EncryptionError

# For what `keyring.encrypt` has put somewhere other than in an encrypted field. Sent in a
# transaction, with `convert`: a function from a stored value to what must be stored in its place.
converting = Signal()
# The tables that its receivers change, whose old rows must go too.
other_tables: set[str] = set()

_ROWS_PER_BATCH = 200
_BYTES_PER_BATCH = 8 * 2**20


def convert_all(key: DataKey) -> Iterator[int]:
    """Yields the number of rows in each commit."""
    for model, fields in guards.encrypted_tables():
        last = None
        while batch := _convert_batch(key, model, fields, last):
            last = batch[-1]
            yield len(batch)
    with transaction.atomic():
        converting.send(None, convert=partial(_converted, key))


def _convert_batch(
    key: DataKey, model: type[models.Model], fields: list[Encrypted], after: Any
) -> list[Any]:
    """Returns the rows' primary keys. In SQL, since the ORM would re-encode each value's JSON."""
    table, pk = model._meta.db_table, f'"{model._meta.pk.column}"'
    columns = [f'"{field.column}"' for field in fields]
    sizes = " + ".join(f"coalesce(length({column}), 0)" for column in columns)
    later, params = ("", []) if after is None else (f"AND {pk} > %s", [after])
    # The triggers keep others from changing these columns meanwhile, so no row needs a lock.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {pk}, {sizes} FROM {table} WHERE ({guards.not_under(key, fields)}) {later} "
            f"ORDER BY {pk} LIMIT {_ROWS_PER_BATCH}",
            params,
        )
        if not (ids := _as_many_as_fit(cursor.fetchall())):
            return []
        among = ", ".join(["%s"] * len(ids))
        cursor.execute(
            f"SELECT {', '.join(columns)}, {pk} FROM {table} WHERE {pk} IN ({among})", ids
        )
        rows = [
            [*(_converted(key, v, f.repeatable) for f, v in zip(fields, values, strict=True)), id]
            for *values, id in cursor.fetchall()
        ]
        changes = ", ".join(f"{column} = %s" for column in columns)
        cursor.executemany(f"UPDATE {table} SET {changes} WHERE {pk} = %s", rows)
    return ids


def _as_many_as_fit(sizes: list[tuple[Any, int]]) -> list[Any]:
    ids, total = [], 0
    for id, size in sizes:
        if total > _BYTES_PER_BATCH:
            break
        ids.append(id)
        total += size
    return ids


def _converted(key: DataKey, stored: Any, repeatable: bool = False) -> Any:
    if keyring.is_blank(stored):
        return stored
    return key.encrypt(keyring.decrypt(stored, repeatable=repeatable), repeatable=repeatable)


def drop_old_copies() -> None:
    """A database keeps a changed row's old bytes until it needs the room, so rebuild its files."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # The planner's statistics hold sample values, which ANALYZE replaces.
            tables = {model._meta.db_table for model, _ in guards.encrypted_tables()}
            for table in sorted(tables | other_tables):
                cursor.execute(f"VACUUM (FULL, ANALYZE) {table}")
            return
        SqliteBackend().forget()
        cursor.execute("VACUUM")
    if not db.truncate_wal():
        raise EncryptionError(
            "Another process is reading the database, so its write-ahead log still holds plain "
            "text. Stop that process and run `encrypt`."
        )
