"""Plain SQL for what every step and every click runs.

The ORM takes several times longer to build one of these statements than the database takes to
run it. Here each is built once, and PostgreSQL plans it once for each connection.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models

Row = TypeVar("Row", bound=models.Model)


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


def among(values: Iterable[int] | Iterable[str], kind: str) -> tuple[str, str]:
    """The end of a test that a column of this SQL type is among `values`, and its one parameter.

    A parameter for each of a thousand values costs more than the query.
    """
    array = json.dumps(list(values), ensure_ascii=False, separators=(",", ":"))
    if connections[DEFAULT_DB_ALIAS].vendor == "postgresql":
        return f"IN (SELECT value::{kind} FROM json_array_elements_text(%s::json))", array
    return "IN (SELECT value FROM json_each(%s))", array


def select(model: type[Row], condition: str, params: Sequence[Any]) -> list[Row]:
    table = model._meta.db_table
    return load(model, f"SELECT {columns_of(model)} FROM {table} WHERE {condition}", params)


def load(model: type[Row], statement: str, params: Sequence[Any]) -> list[Row]:
    """Instances, from a statement that returns `columns_of(model)`."""
    connection = connections[DEFAULT_DB_ALIAS]
    names, converters = _readers(model, connection.vendor)
    found = []
    for row in fetch(statement, params):
        values = list(row)
        for index, convert, column in converters:
            values[index] = convert(values[index], column, connection)
        found.append(model.from_db(DEFAULT_DB_ALIAS, names, values))
    return found


def insert(row: models.Model) -> None:
    """As `save()` of a new row with an automatic key, but without signals."""
    statement, fields = _insertion(type(row))
    row.pk = fetch(statement, _values(row, fields))[0][0]
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def update(row: models.Model, *names: str) -> None:
    """As `save(update_fields=names)`, but without signals."""
    statement, fields = _update(type(row), names)
    execute(statement, [*_values(row, fields), row.pk])


def stored(model: type[models.Model], name: str, value: Any) -> Any:
    """A value as that field's column takes it."""
    field: Any = model._meta.get_field(name)
    return field.get_db_prep_value(value, connections[DEFAULT_DB_ALIAS])


def _values(row: models.Model, fields: list[Any]) -> list[Any]:
    connection = connections[DEFAULT_DB_ALIAS]
    return [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields]


def listed(columns: Iterable[str], form: str = '"{}"') -> str:
    return ", ".join(form.format(column) for column in columns)


@cache
def columns_of(model: type[models.Model]) -> str:
    return listed(field.column or "" for field in model._meta.concrete_fields)


@cache
def _readers(model: type[models.Model], vendor: str) -> tuple[list[str], list[Any]]:
    connection, fields = connections[DEFAULT_DB_ALIAS], model._meta.concrete_fields
    columns = [field.get_col(model._meta.db_table) for field in fields]
    return [field.attname for field in fields], [
        (index, convert, column)
        for index, column in enumerate(columns)
        for convert in connection.ops.get_db_converters(column)
        + column.get_db_converters(connection)
    ]


@cache
def _insertion(model: type[models.Model]) -> tuple[str, list[Any]]:
    fields: list[Any] = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns = [field.column for field in fields]
    into = f"{model._meta.db_table} ({listed(columns)})"
    return f"INSERT INTO {into} VALUES ({listed(columns, '%s')}) RETURNING id", fields


@cache
def _update(model: type[models.Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    fields: list[Any] = [model._meta.get_field(name) for name in names]
    changes = listed((field.column for field in fields), '"{}" = %s')
    return f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s", fields
