"""Django's PostgreSQL backend, with a pool that is usable again straight after a restart."""

import time
from typing import Any, Self

import psycopg
from django.db import DEFAULT_DB_ALIAS
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolTimeout


class _Explaining(psycopg.Connection[Any]):
    """The pool connects in the background, and tells a caller only that time ran out."""

    last_refusal = ""

    @classmethod
    def connect(cls, *args: Any, **kwargs: Any) -> Self:
        try:
            connection = super().connect(*args, **kwargs)
        except psycopg.Error as error:
            cls.last_refusal = str(error).partition("\n")[0]
            raise
        cls.last_refusal = ""
        return connection


class DatabaseWrapper(base.DatabaseWrapper):
    patience = 10.0  # seconds to wait for a connection

    def __init__(self, settings_dict: dict[str, Any], alias: str = DEFAULT_DB_ALIAS) -> None:
        if pool := settings_dict["OPTIONS"].get("pool"):
            pool["connection_class"] = _Explaining
        super().__init__(settings_dict, alias)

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
                    _Explaining.last_refusal or "Every connection in the pool stayed busy."
                ) from None
            if not self.pool:
                return connection
            try:
                ConnectionPool.check_connection(connection)
            except psycopg.Error:
                self.pool.putconn(connection)  # which discards it
                if time.monotonic() > deadline:
                    raise
            else:
                return connection

    def connect_promptly(self) -> None:
        self.patience = 1.5  # less than one of the pool's own waits
        try:
            self.ensure_connection()
        finally:
            del self.patience
