"""Django's PostgreSQL backend, with outages named as such and a pool that recovers at once."""

import select
import time
from typing import Any, Self

import psycopg
from django.db import DEFAULT_DB_ALIAS, OperationalError
from django.db.backends.postgresql import base, operations
from django.db.backends.utils import CursorWrapper
from django.db.utils import DatabaseErrorWrapper
from django.utils.functional import cached_property
from psycopg_pool import ConnectionPool, PoolTimeout

from reviewhub.core.postgresql import prepared

_IDLE_LIMIT = "idle_in_transaction_session_timeout"


class _PooledConnection(psycopg.Connection[Any]):
    """Remembers why connecting failed, since the pool tells a caller only that time ran out."""

    last_error = ""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        try:
            connection = super().connect(*args, **kwargs)
        except psycopg.Error as error:
            cls.last_error = str(error).partition("\n")[0]
            raise
        cls.last_error = ""
        return connection


class _Errors(DatabaseErrorWrapper):
    """psycopg files two kinds of outage under internal errors, which callers take for bugs."""

    wrapper: base.DatabaseWrapper
    OUTAGES = (
        psycopg.errors.IdleInTransactionSessionTimeout,  # this process was frozen
        psycopg.errors.ReadOnlySqlTransaction,  # the server became a standby
    )

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if isinstance(error, self.OUTAGES):
            self.wrapper.errors_occurred = True
            if self.wrapper.connection is not None:
                self.wrapper.connection.close()  # so that the pool looks for the primary afresh
            raise OperationalError(*error.args).with_traceback(traceback) from error
        super().__exit__(kind, error, traceback)


class _Operations(operations.DatabaseOperations):
    def last_executed_query(self, cursor: Any, sql: str, params: Any) -> str:
        if isinstance(cursor, prepared.PreparedCursor):
            return sql
        return super().last_executed_query(cursor, sql, params)


def _looks_alive(connection: psycopg.Connection[Any]) -> bool:
    """A server that drops an idle connection sends a message first, so silence means alive."""
    if connection.closed or not hasattr(select, "poll"):
        return False
    poller = select.poll()
    poller.register(connection.fileno(), select.POLLIN)
    return not poller.poll(0)


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = _Operations
    patience = 10.0  # seconds to wait for a connection

    def __init__(self, settings_dict: dict[str, Any], alias: str = DEFAULT_DB_ALIAS) -> None:
        if pool := settings_dict["OPTIONS"].get("pool"):
            pool["connection_class"] = _PooledConnection
        super().__init__(settings_dict, alias)
        self._held: list[bytes] = []

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return _Errors(self)

    def _configure_connection(self, connection: psycopg.Connection[Any]) -> bool:
        """A frozen process must not keep its locks: the chain's head would stop the whole hub.

        The limit is set by a statement, since PgBouncer refuses it as a start-up option.
        """
        super()._configure_connection(connection)  # type: ignore[misc]
        if _IDLE_LIMIT not in self.settings_dict["OPTIONS"].get("options", ""):
            connection.execute(f"SET {_IDLE_LIMIT} = '5s'")
        return True  # Django commits, unless the connection does that by itself

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        # The pool's own health check sleeps 1, 2, 4... seconds between dead connections, and
        # after a restart they are all dead. It also stops reconnecting until it is asked again.
        deadline = time.monotonic() + self.patience
        while True:
            try:
                connection = super().get_new_connection(conn_params)
            except PoolTimeout:
                if time.monotonic() < deadline:
                    continue
                raise psycopg.OperationalError(
                    _PooledConnection.last_error or "Every connection in the pool stayed busy."
                ) from None
            if not self.pool or _looks_alive(connection):
                return connection
            try:
                ConnectionPool.check_connection(connection)
            except psycopg.Error:
                self.pool.putconn(connection)  # which discards it
                if time.monotonic() > deadline:
                    raise
            else:
                return connection

    def prepared_cursor(self, *, may_hold: bool = False) -> CursorWrapper:
        """A write that is held goes with the transaction's next statement, or with its commit."""
        if self.connection is None:
            self.ensure_connection()
        # Not under a savepoint, whose maker may be waiting to catch this very statement's error.
        hold = may_hold and self.in_atomic_block and not any(self.savepoint_ids)
        cursor: Any = prepared.PreparedCursor(self.connection, self._held, hold=hold)
        return self.make_debug_cursor(cursor) if self.queries_logged else self.make_cursor(cursor)

    def create_cursor(self, name: str | None = None) -> Any:
        if self._held:
            prepared.send(self.connection, self._held)
        return super().create_cursor(name)

    def _commit(self) -> None:
        if not self._held:
            super()._commit()  # type: ignore[misc]
            return
        self._held.append(b"COMMIT")
        with self.wrap_database_errors:
            prepared.send(self.connection, self._held)

    def _rollback(self) -> None:
        self._held.clear()
        super()._rollback()  # type: ignore[misc]

    def close(self) -> None:
        self._held.clear()
        super().close()

    def connect_promptly(self) -> None:
        self.patience = 1.5  # less than one of the pool's own waits
        try:
            self.ensure_connection()
        finally:
            del self.patience
