"""Narrows a search for any piece of text to a few blocks of rows, by FTS5 or by a GIN index.

A block is 32 rows with neighbouring ids, and is indexed under the short runs of characters in
their text. Runs need no notion of a word, so they serve Chinese as well as English. Neighbours
share most of theirs, which keeps the index small, and they are stored as hashes, so it holds no
text. It can name a block in vain but never misses one: the caller checks the rows themselves.

The tables have no models, so a backup leaves them out, and runners fill them again.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2s
from itertools import count
from typing import Any

from django.db import connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model, Q

from reviewhub.core.db import value_list

BLOCK = 32
# A block of prose has most runs of three letters, so it takes longer ones to tell a name apart.
_FIVE_LETTERS = re.compile(r"(?=([^\W\d_]{5}))")
_MOST_RUNS_SOUGHT = 24

_TABLES = {
    "sqlite": (
        "CREATE VIRTUAL TABLE {name} USING fts5(runs, detail=none, columnsize=0)",
        "CREATE TABLE {name}_stale (id integer PRIMARY KEY AUTOINCREMENT, block integer NOT NULL)",
    ),
    "postgresql": (
        "CREATE TABLE {name} (rowid bigint PRIMARY KEY, runs integer[] NOT NULL)",
        "CREATE INDEX {name}_runs ON {name} USING gin (runs)",
        "CREATE TABLE {name}_stale (id bigserial PRIMARY KEY, block bigint NOT NULL)",
    ),
}


def create_tables(database: BaseDatabaseWrapper, name: str) -> None:
    with database.cursor() as cursor:
        for statement in _TABLES[database.vendor]:
            cursor.execute(statement.format(name=name))


def drop_tables(database: BaseDatabaseWrapper, name: str) -> None:
    with database.cursor() as cursor:
        cursor.execute(f"DROP TABLE {name}")
        cursor.execute(f"DROP TABLE {name}_stale")


def inside(blocks: Iterable[int]) -> Q:
    """A filter for the rows of these blocks. Given ranges, SQLite might choose another index."""
    return Q(pk__in=value_list((id for block in blocks for id in _ids_in(block)), "bigint"))


def _ids_in(block: int) -> range:
    return range(block * BLOCK, (block + 1) * BLOCK)


@dataclass(frozen=True)
class SearchIndex:
    name: str
    model: type[Model]
    texts_between: Callable[[int, int], Iterable[str]]  # folded, of the rows with these ids
    key: Callable[[], bytes] = bytes  # for the hashes, where they must not confirm a guess

    def candidates(self, texts: Iterable[str]) -> list[int]:
        """In order, each block that may hold all these folded texts."""
        runs = sorted({run for text in texts for run in _runs_sought(text)}, key=len)
        hashes = _hashed(runs[-_MOST_RUNS_SOUGHT:], self.key())
        # Read before the index, so that a block which is indexed meanwhile is in one or the other.
        unread = range(self._first_unread(), self._newest_block() + 1)
        stale = _column(f"SELECT DISTINCT block FROM {self.name}_stale")
        if connection.vendor == "sqlite":
            found = _column(f"SELECT rowid FROM {self.name}(%s)", [hashes])
        else:
            with transaction.atomic():
                # For common runs the planner would rather unpack every block's array.
                _execute("SET LOCAL enable_seqscan = off")
                found = _column(f"SELECT rowid FROM {self.name} WHERE runs @> %s", [hashes])
                _execute("SET LOCAL enable_seqscan = DEFAULT")
        return sorted({*found, *stale, *unread})

    def mark_stale(self, row_id: int) -> None:
        """Call it in the transaction that changes a row's text."""
        _execute(f"INSERT INTO {self.name}_stale (block) VALUES (%s)", [row_id // BLOCK])

    def catch_up(self, blocks: int | None = 100) -> int:
        """Index what has changed, and up to so many new blocks, or all.

        The newest block is left until it is full. Returns about how many are still to go.
        """
        first, newest = self._first_unread(), self._newest_block()
        for block in _column(
            f"SELECT DISTINCT block FROM {self.name}_stale WHERE block < %s", [first]
        ):
            self._index(block)
        ids = self.model._default_manager.order_by("pk").values_list("pk", flat=True)
        for _ in count() if blocks is None else range(blocks):
            # Pruning leaves blocks with no rows, which are passed over.
            next_id = ids.filter(pk__gte=first * BLOCK).first()
            if next_id is None or next_id // BLOCK >= newest:
                return 0
            self._index(next_id // BLOCK, first_unread=first)
            first = self._first_unread()
        return max(0, newest - first)

    def drop_old_entries(self) -> None:
        """FTS5 keeps what a block used to hold until it merges its segments."""
        if connection.vendor == "sqlite":
            _execute(f"INSERT INTO {self.name} ({self.name}) VALUES ('optimize')")

    def forget(self) -> None:
        """Empty the index, for `catch_up` to fill again."""
        with transaction.atomic():
            _execute(f"DELETE FROM {self.name}")
            _execute(f"DELETE FROM {self.name}_stale")
            self.drop_old_entries()

    def _newest_block(self) -> int:
        ids = self.model._default_manager.order_by("-pk").values_list("pk", flat=True)
        return int(ids.first() or 0) // BLOCK

    def _first_unread(self) -> int:
        last = _column(f"SELECT rowid FROM {self.name} ORDER BY rowid DESC LIMIT 1")
        return last[0] + 1 if last else 0

    def _index(self, block: int, first_unread: int | None = None) -> None:
        """`first_unread` is for a new block: it is added only if the index still ends there."""
        marks = _column(f"SELECT id FROM {self.name}_stale WHERE block = %s", [block])
        ids = _ids_in(block)
        lines = {line for text in self.texts_between(ids[0], ids[-1]) for line in text.split("\n")}
        hashes = _hashed(_runs_in(lines), self.key())
        # If another process has indexed this block meanwhile, its entry may be newer. Keep that.
        with transaction.atomic():
            if connection.vendor == "postgresql":
                _execute(f"LOCK {self.name} IN SHARE ROW EXCLUSIVE MODE")
            stale = f"{self.name}_stale WHERE id = %s"
            taken = all(_column(f"DELETE FROM {stale} RETURNING id", [mark]) for mark in marks)
            is_needed = marks if first_unread is None else first_unread == self._first_unread()
            if taken and is_needed:
                _execute(f"DELETE FROM {self.name} WHERE rowid = %s", [block])
                _execute(f"INSERT INTO {self.name} (rowid, runs) VALUES (%s, %s)", [block, hashes])
            else:
                transaction.set_rollback(True)


def _runs_in(lines: Iterable[str]) -> set[str]:
    text = "\n".join(lines) + "\n\n"
    threes = set(map("".join, zip(text, text[1:], text[2:], strict=False)))
    return threes.union((run[:2] for run in threes), text, _FIVE_LETTERS.findall(text))


def _runs_sought(text: str) -> list[str]:
    """`text` is one line, and is not empty."""
    threes = [text[start : start + 3] for start in range(max(1, len(text) - 2))]
    return threes + _FIVE_LETTERS.findall(text)


def _hashed(runs: Iterable[str], key: bytes) -> str:
    """As the database takes them: words for FTS5, and an array's text for PostgreSQL."""
    numbers = {_hash(run, key) for run in runs}
    if connection.vendor == "sqlite":
        return " ".join(f"{number:x}" for number in numbers)
    return "{" + ",".join(map(str, numbers)) + "}"


@lru_cache(maxsize=50_000)
def _hash(run: str, key: bytes) -> int:
    return int.from_bytes(blake2s(key + run.encode(), digest_size=3).digest())


def _execute(statement: str, params: Sequence[Any] = ()) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)


def _column(statement: str, params: Sequence[Any] = ()) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return [row[0] for row in cursor.fetchall()]
