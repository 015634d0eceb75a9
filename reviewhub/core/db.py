"""Connections, for threads that outlive a request."""

from contextlib import suppress

from django.db import Error, connection


def release() -> None:
    """Hand this thread's connection back to the pool, or drop it if it is broken.

    Does nothing inside a transaction, or to a healthy SQLite connection.
    """
    if connection.connection is None or connection.in_atomic_block:
        return
    if connection.vendor == "postgresql" or connection.errors_occurred:
        with suppress(Error):
            connection.close()


def connect_promptly() -> None:
    """Connect or fail now, where other callers would wait out a restart of PostgreSQL."""
    getattr(connection, "connect_promptly", connection.ensure_connection)()
