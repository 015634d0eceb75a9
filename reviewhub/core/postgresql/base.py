"""Django's PostgreSQL backend, with a pool that is usable again straight after a restart."""

import time
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolTimeout


class DatabaseWrapper(base.DatabaseWrapper):
    patience = 10.0  # seconds to wait for a connection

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
                    f"No connection to PostgreSQL within {self.patience:g} seconds."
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
