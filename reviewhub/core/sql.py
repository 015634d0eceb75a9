"""Plain SQL, for what every step runs: the runner's store, the policy and the audit trail.

The queue uses it too, and so do the few statements that an idle runner keeps repeating.
The ORM takes several times longer to build one of these statements than the database takes to
run it. Here each is built once, and PostgreSQL plans it once for each connection.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models

Row = TypeVar("Row", bound=models.Model)
Names = tuple[str, ...]


def fetch(statement: str, params: Sequence[Any] = ()) -> list[Any]:
    with _cursor() as cursor:
        cursor.execute(statement, params)
        rows: list[Any] = cursor.fetchall()
        return rows


def execute(statement: str, params: Sequence[Any] = ()) -> None:
    """On PostgreSQL it is sent, and may fail, with the transaction's next statement or commit."""
    with _cursor(may_hold=True) as cursor:
        cursor.execute(statement, params)


def _cursor(*, may_hold: bool = False) -> Any:
    connection: Any = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql":
        return connection.prepared_cursor(may_hold=may_hold)
    return connection.cursor()


def locking() -> str:
    """The end of a SELECT that locks its rows. A transaction on SQLite has the whole file."""
    # Not FOR UPDATE, which would deadlock with the foreign-key checks of other commits.
    return " FOR NO KEY UPDATE" if connections[DEFAULT_DB_ALIAS].vendor == "postgresql" else ""


def select(model: type[Row], condition: str, params: Sequence[Any], only: Names = ()) -> list[Row]:
    """`only` names the fields to read, as the ORM's `only` does."""
    columns, table = columns_of(model, only), model._meta.db_table
    return load(model, f"SELECT {columns} FROM {table} WHERE {condition}", params, only)


def load(model: type[Row], statement: str, params: Sequence[Any], only: Names = ()) -> list[Row]:
    """Instances, from a statement that returns `columns_of(model, only)`."""
    connection = connections[DEFAULT_DB_ALIAS]
    names, converters = _readers(model, connection.vendor, only)
    found = []
    for row in fetch(statement, params):
        values = list(row)
        for index, convert, column in converters:
            values[index] = convert(values[index], column, connection)
        found.append(model.from_db(DEFAULT_DB_ALIAS, names, values))
    return found


def update(row: models.Model, *names: str) -> None:
    """As `save(update_fields=names)`, but without signals."""
    statement, fields = _update(type(row), names)
    connection = connections[DEFAULT_DB_ALIAS]
    values = [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields]
    execute(statement, [*values, row.pk])


def listed(columns: Iterable[str], form: str = '"{}"') -> str:
    return ", ".join(form.format(column) for column in columns)


@cache
def columns_of(model: type[models.Model], only: Names = ()) -> str:
    return listed(field.column or "" for field in _fields(model, only))


def _fields(model: type[models.Model], only: Names) -> list[Any]:
    return [field for field in model._meta.concrete_fields if not only or field.name in only]


@cache
def _readers(model: type[models.Model], vendor: str, only: Names) -> tuple[list[str], list[Any]]:
    connection, fields = connections[DEFAULT_DB_ALIAS], _fields(model, only)
    columns = [field.get_col(model._meta.db_table) for field in fields]
    return [field.attname for field in fields], [
        (index, convert, column)
        for index, column in enumerate(columns)
        for convert in connection.ops.get_db_converters(column)
        + column.get_db_converters(connection)
    ]


@cache
def _update(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    changes = listed((field.column for field in fields), '"{}" = %s')
    return f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s", fields
