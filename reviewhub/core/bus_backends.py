"""How the bus sends and receives notifications on each database.

`listen` yields batches of (channel, payload), empty ones too, so that its caller can stop.
"""

import sqlite3
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from django.db import connection

from reviewhub.core.db import release
from reviewhub.core.encryption import keyring

CHANNEL = "reviewhub"  # announces that the audit trail has grown
HINTS = "reviewhub_hints"
TRAIL_GREW = (CHANNEL, "trail")  # the channel and payload that `audit.trail` sends

Batches = Generator[list[tuple[str, str]], None, None]


class PostgresBackend:
    """LISTEN and NOTIFY."""

    def send(self, payloads: list[str]) -> None:
        try:
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT pg_notify(%s, payload) FROM unnest(%s::text[]) AS payload",
                    [HINTS, payloads],
                )
        finally:
            release()

    def listen(self, hints: bool) -> Batches:
        import psycopg  # slow to import, and of no use on SQLite

        with psycopg.connect(**connection.get_connection_params(), autocommit=True) as listening:
            for channel in [CHANNEL, HINTS] if hints else [CHANNEL]:
                listening.execute(f"LISTEN {channel}")
            yield []
            while True:
                heard = list(listening.notifies(timeout=0.1, stop_after=1))
                # Take all that piled up behind a slow callback, so that it is called only once.
                heard += listening.notifies(timeout=0)
                yield [(each.channel, each.payload) for each in heard]


class SqliteBackend:
    """Polls `data_version`. Hints go through a scratch file, so they never wait for a writer."""

    POLL_SECONDS = 0.01
    KEPT_PAYLOADS = 200

    def __init__(self) -> None:
        self.file = Path(connection.settings_dict["NAME"]).resolve()

    def send(self, payloads: list[str]) -> None:
        encrypted = [keyring.encrypt(each) for each in payloads]  # a reply may repeat a secret
        with closing(self._open_scratch()) as scratch, scratch:
            scratch.execute("BEGIN IMMEDIATE")
            scratch.executemany("INSERT INTO hint (payload) VALUES (?)", zip(encrypted))
            scratch.execute(
                "DELETE FROM hint WHERE id <= last_insert_rowid() - ?",
                [self.KEPT_PAYLOADS + len(payloads)],
            )

    def listen(self, hints: bool) -> Batches:
        with ExitStack() as stack:
            main = sqlite3.connect(f"{self.file.as_uri()}?mode=rw", uri=True)
            stack.callback(main.close)
            scratch = stack.enter_context(closing(self._open_scratch())) if hints else None
            last = scratch and scratch.execute("SELECT ifnull(max(id), 0) FROM hint").fetchone()[0]
            seen = None
            while True:
                version = main.execute("PRAGMA data_version").fetchone()
                batch = [TRAIL_GREW] if version != seen else []
                seen = version
                if scratch:
                    rows = scratch.execute("SELECT * FROM hint WHERE id > ?", [last]).fetchall()
                    last = rows[-1][0] if rows else last
                    batch += [(HINTS, keyring.decrypt(payload)) for _, payload in rows]
                yield batch
                time.sleep(self.POLL_SECONDS)

    def forget(self) -> None:
        """Leave no byte of the hints so far in the scratch file."""
        with closing(self._open_scratch()) as scratch:
            # The rows stay, since listeners go by their ids.
            scratch.executescript("UPDATE hint SET payload = ''; PRAGMA wal_checkpoint(TRUNCATE)")

    def _open_scratch(self) -> sqlite3.Connection:
        file = Path(f"{self.file}-hints")
        with suppress(FileExistsError):
            file.touch(mode=0o600, exist_ok=False)
        scratch = sqlite3.connect(file, isolation_level=None, timeout=1)
        try:
            scratch.executescript(
                "PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON;"
                "CREATE TABLE IF NOT EXISTS hint (id INTEGER PRIMARY KEY, payload TEXT)"
            )
        except sqlite3.Error as error:
            scratch.close()
            # Unsynced writes can leave it in pieces after a power cut; nothing in it matters.
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                file.unlink(missing_ok=True)
            raise
        return scratch


def backend() -> PostgresBackend | SqliteBackend:
    return PostgresBackend() if connection.vendor == "postgresql" else SqliteBackend()
