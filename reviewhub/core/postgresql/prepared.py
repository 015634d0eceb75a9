"""Statements that run often: prepared once, and sent in as few round trips as their results allow.

psycopg's own cursor gives up the GIL several times a statement, which doubles its cost in a busy
runner, and it forgets what it has prepared at every rollback.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ConnStatus, Escaping, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

Connection = psycopg.Connection[Any]

_MOST = 256  # on one connection; then they are prepared afresh
_names: WeakKeyDictionary[Connection, dict[str, bytes]] = WeakKeyDictionary()


class PreparedCursor:
    """In a statement, `%s` is a parameter whose type the server can infer, and `%` is plain.

    `held` is the transaction's writes that have not been sent. With `hold`, the statement joins
    them. Otherwise they go ahead of it, in the same round trip.
    """

    def __init__(self, connection: Connection, held: list[bytes], *, hold: bool) -> None:
        self._connection, self._held, self._hold = connection, held, hold
        self._rows: list[Any] = []

    def execute(self, statement: str, params: Sequence[Any] = ()) -> None:
        connection, held = self._connection, self._held
        adapter = Transformer(connection)
        values: Any = adapter.dump_sequence(params, [PyFormat.TEXT] * len(params))
        name = self._name_of(statement)
        if self._hold or held or _must_begin(connection):
            quote = Escaping(connection.pgconn).escape_literal
            literals = b",".join(b"NULL" if value is None else quote(value) for value in values)
            held.append(b"EXECUTE %b(%b)" % (name, literals) if values else b"EXECUTE " + name)
            if self._hold:
                return
            result = send(connection, held)
        else:
            result = _checked(connection, connection.pgconn.exec_prepared(name, values))
        adapter.set_pgresult(result)
        self._rows = adapter.load_rows(0, result.ntuples, tuple)

    def fetchall(self) -> list[Any]:
        return self._rows

    def close(self) -> None:
        self._rows = []

    def _name_of(self, statement: str) -> bytes:
        connection = self._connection
        names = _names.setdefault(connection, {})
        if statement not in names:
            if len(names) >= _MOST:
                self._held += [b"DEALLOCATE " + name for name in names.values()]
                send(connection, self._held)
                names.clear()
            name, numbers = b"reviewhub_%d" % len(names), itertools.count(1)
            numbered = re.sub("%s", lambda _: f"${next(numbers)}", statement)
            _checked(connection, connection.pgconn.prepare(name, numbered.encode()))
            names[statement] = name
        return names[statement]


def send(connection: Connection, statements: list[bytes]) -> PGresult:
    """Empty the list into one round trip, which stops at an error. Returns the last result."""
    batch = b";".join([b"BEGIN", *statements] if _must_begin(connection) else statements)
    statements.clear()
    return _checked(connection, connection.pgconn.exec_(batch))


def _must_begin(connection: Connection) -> bool:
    idle = connection.pgconn.transaction_status == TransactionStatus.IDLE
    return idle and not connection.autocommit


def _checked(connection: Connection, result: PGresult) -> PGresult:
    if result.status in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
        return result
    if connection.pgconn.status == ConnStatus.BAD:
        raise psycopg.OperationalError(result.get_error_message())
    raise psycopg.errors.error_from_result(result)
