"""Clearing what is left of deleted rows: in indexes, free pages, the write-ahead log."""

import sqlite3
from pathlib import Path

from django.db import Error, connection

from reviewhub.audit import search
from reviewhub.audit.calls import table as calls
from reviewhub.audit.models import AuditEvent, CallRecord
from reviewhub.core import db
from reviewhub.core.bus_backends import SqliteBackend
from reviewhub.erasure.tables import TABLES, Fate
from reviewhub.threads.models import SEARCH_INDEX

_INDEXES = (search.INDEX, SEARCH_INDEX)


def database_files() -> set[Path]:
    if connection.vendor != "sqlite":
        return set()
    file = SqliteBackend().file
    return {Path(f"{file}{hints}{log}") for hints in ("", "-hints") for log in ("", "-wal", "-shm")}


def compact() -> str:
    """Returns why it could not be done, or an empty string."""
    calls.catch_up(None)
    for index in _INDEXES:
        index.catch_up(None)
        index.drop_old_entries()
    if connection.in_atomic_block:
        return "the erasure is part of a transaction that is still open"
    try:
        with connection.cursor() as cursor:
            if connection.vendor == "sqlite":
                SqliteBackend().forget()  # models' replies, as they streamed to open pages
                cursor.execute("VACUUM")
            else:
                # Not FULL, which would stop the hub. ANALYZE replaces the planner's sample values.
                cursor.execute(f"VACUUM (ANALYZE) {_changed_tables()}")
        return "" if db.truncate_wal() else "something is still reading it, such as a backup"
    except (Error, sqlite3.Error) as error:
        return str(error)


def _changed_tables() -> str:
    models = [AuditEvent, CallRecord, *(t.model for t in TABLES if t.fate is not Fate.KEEP)]
    tables = [*(model._meta.db_table for model in models), *(index.name for index in _INDEXES)]
    return ", ".join(map(connection.ops.quote_name, tables))
