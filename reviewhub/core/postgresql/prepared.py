"""A cursor for statements that run often: prepared once, and sent with one call into libpq.

psycopg's own cursor gives up the GIL several times a statement, which doubles its cost in a busy
runner, and it forgets what it has prepared at every rollback.
"""

import itertools
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ConnStatus, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

Connection = psycopg.Connection[Any]

_MOST = 256  # on one connection; any more are planned each time
_names: WeakKeyDictionary[Connection, dict[str, str]] = WeakKeyDictionary()


class PreparedCursor:
    """In a statement, `%s` is a parameter whose type the server can infer, and `%` is plain."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._rows: list[Any] = []

    def execute(self, statement: str, params: Sequence[Any] = ()) -> None:
        connection, line = self._connection, self._connection.pgconn
        adapter = Transformer(connection)
        values: Any = adapter.dump_sequence(params, [PyFormat.TEXT] * len(params))
        if not connection.autocommit and line.transaction_status == TransactionStatus.IDLE:
            _checked(connection, line.exec_(b"BEGIN"))
        known = _names.get(connection, ())
        if statement in known or len(known) < _MOST:
            result = line.exec_prepared(name_of(connection, statement).encode(), values)
        else:
            result = line.exec_params(_numbered(statement), values)
        adapter.set_pgresult(_checked(connection, result))
        self._rows = adapter.load_rows(0, result.ntuples, tuple)

    def fetchall(self) -> list[Any]:
        return self._rows

    def close(self) -> None:
        self._rows = []


def name_of(connection: Connection, statement: str) -> str:
    """What `EXECUTE` knows the statement as, on this connection."""
    names = _names.setdefault(connection, {})
    if statement not in names:
        name = f"reviewhub_{len(names)}"
        _checked(connection, connection.pgconn.prepare(name.encode(), _numbered(statement)))
        names[statement] = name
    return names[statement]


@lru_cache(maxsize=_MOST)
def _numbered(statement: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub("%s", lambda _: f"${next(numbers)}", statement).encode()


def _checked(connection: Connection, result: PGresult) -> PGresult:
    if result.status in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
        return result
    if connection.pgconn.status == ConnStatus.BAD:
        raise psycopg.OperationalError(result.get_error_message())
    raise psycopg.errors.error_from_result(result)
