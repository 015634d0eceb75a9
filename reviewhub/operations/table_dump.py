"""Every row of a hub as plain JSON values, the same from either database and for either.

Rows bypass the ORM, whose hooks would restamp their times and re-encode their text.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.apps import apps
from django.apps.registry import Apps
from django.db import connection, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper as Database

from reviewhub.audit import guards
from reviewhub.files.models import File
from reviewhub.runner.models import Runner

# Rows of one table: {"table": name, "columns": [...], "rows": [[...], ...], "last_id": n}
Batch = dict[str, Any]
Convert = Callable[[Any], Any]
Watch = Callable[[Iterator[Batch]], Iterator[Batch]]  # passes them on, and may report progress

BATCH_ROWS = 100  # but files go one by one, as each can be megabytes
# Jobs are only wake-ups, which runners make again from the threads.
LEFT_OUT = "procrastinate"

_TO_JSON: dict[str, Convert] = {
    "BinaryField": lambda value: b64encode(value).decode(),
    "BooleanField": bool,
    "DateField": str,
    "DateTimeField": lambda value: (
        value if value.tzinfo else value.replace(tzinfo=UTC)
    ).isoformat(),
    "GenericIPAddressField": str,
    "UUIDField": lambda value: UUID(str(value)).hex,
}
_FROM_JSON: dict[str, Convert] = {
    "BinaryField": b64decode,
    "DateTimeField": lambda value: connection.ops.adapt_datetimefield_value(
        datetime.fromisoformat(value)
    ),
}


def migrations(source: Database) -> list[str]:
    with source.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        return sorted(f"{app}.{name}" for app, name in cursor.fetchall() if app != LEFT_OUT)


@contextmanager
def snapshot(source: Database) -> Iterator[None]:
    """Reads in this block see one instant, and hold up no writer."""
    if source.vendor == "postgresql":
        with transaction.atomic(source.alias), source.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            allow_idling(source)
            yield
        return
    with source.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # atomic() would take the write lock
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def allow_idling(database: Database) -> None:
    """Exempt this transaction from the time limit that frees a frozen process's locks."""
    if database.vendor == "postgresql":
        with database.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")


def read(source: Database, schema: Apps = apps) -> Iterator[Batch]:
    quote = source.ops.quote_name
    for table, model in _tables(schema).items():
        fields = model._meta.local_concrete_fields
        columns = [str(field.column) for field in fields]
        about = {"table": table, "columns": columns}
        with source.chunked_cursor() as cursor:
            cursor.execute(f"SELECT {', '.join(map(quote, columns))} FROM {quote(table)}")
            while rows := cursor.fetchmany(1 if table == File._meta.db_table else BATCH_ROWS):
                yield {**about, "rows": _converted(rows, fields, _TO_JSON)}
        if isinstance(model._meta.pk, models.AutoField):
            yield {**about, "rows": [], "last_id": _last_id(source, model)}


def replace_all(batches: Iterable[Batch], schema: Apps) -> int:
    """Put these rows in place of ours, inside the caller's transaction. Returns their number."""
    tables, quote, count = _tables(schema), connection.ops.quote_name, 0
    with connection.cursor() as cursor:
        guards.remove(connection)
        for table in tables:
            cursor.execute(f"DELETE FROM {quote(table)}")
        guards.install(connection)
        for batch in batches:
            model = tables[batch["table"]]
            by_column = {field.column: field for field in model._meta.local_concrete_fields}
            fields = [by_column[column] for column in batch["columns"]]
            cursor.executemany(
                f"INSERT INTO {quote(batch['table'])} ({', '.join(map(quote, batch['columns']))}) "
                f"VALUES ({', '.join(['%s'] * len(fields))})",
                _converted(batch["rows"], fields, _FROM_JSON),
            )
            count += len(batch["rows"])
            if batch.get("last_id"):
                _set_last_id(model, batch["last_id"])
    connection.check_constraints()
    return count


def _tables(schema: Apps) -> dict[str, type[models.Model]]:
    return {
        model._meta.db_table: model
        for model in schema.get_models(include_auto_created=True)
        if model._meta.label != Runner._meta.label  # processes, which do not move with their rows
        if model._meta.managed and not model._meta.proxy and model._meta.app_label != LEFT_OUT
    }


def _converted(rows: Iterable[Any], fields: Any, table: dict[str, Convert]) -> list[list[Any]]:
    kinds = [getattr(field, "target_field", field).get_internal_type() for field in fields]
    return [
        [
            table[kind](value) if value is not None and kind in table else value
            for kind, value in zip(kinds, row, strict=True)
        ]
        for row in rows
    ]


# The trail names rows by id, so the id of a deleted row must never be given out again.
def _last_id(source: Database, model: type[models.Model]) -> int | None:
    table = model._meta.db_table
    with source.cursor() as cursor:
        if source.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            cursor.execute(
                "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s)::regclass)",
                [table, model._meta.pk.column],
            )
        return cursor.fetchone()[0]


def _set_last_id(model: type[models.Model], last: int) -> None:
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        else:
            cursor.execute(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s)",
                [table, model._meta.pk.column, last],
            )
