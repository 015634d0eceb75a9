"""Helpers for the database: long-lived connections, its errors, and filters on long lists."""

import asyncio
import errno
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from django.db import Error, connection
from django.db.models.expressions import RawSQL

_POSTGRES_DISK_FULL = "53100"


T = TypeVar("T")


class Workers:
    """OS threads on which async code uses the database.

    They are fewer than the pool's connections, so that a crowd of clients leaves some for pages.
    """

    def __init__(self, name: str) -> None:
        self._threads = ThreadPoolExecutor(4, name)

    async def run(self, fn: Callable[..., T], *args: Any) -> T:
        """Run the function, and give its connection back."""

        def run() -> T:
            try:
                return fn(*args)
            finally:
                release()

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)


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
    if connection.vendor == "postgresql":
        connection.connect_promptly()  # type: ignore[attr-defined]
    else:
        connection.ensure_connection()


def truncate_wal() -> bool:
    """Move SQLite's write-ahead log into its database. False if a reader is in the way."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return not cursor.fetchone()[0]


def is_disk_full(error: BaseException | None) -> bool:
    """Whether an error from a file, or from either database, says that there is no room."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    cause = error.__cause__ if isinstance(error, Error) else None
    code = getattr(cause, "sqlite_errorname", "") or getattr(cause, "sqlstate", "")
    return code in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", _POSTGRES_DISK_FULL)


def value_list(values: Iterable[int] | Iterable[str], sql_type: str) -> RawSQL:
    """For an `__in` filter. Sending 1,000 values as a parameter each costs more than the query."""
    rows = "value FROM json_each(%s)"
    if connection.vendor == "postgresql":
        rows = f"value::{sql_type} FROM json_array_elements_text(%s::json)"
    return RawSQL(f"SELECT {rows}", [json.dumps(list(values))])
