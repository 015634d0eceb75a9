"""Copying threads in bulk: their rows by SQL, and their events into a chain that verifies."""

import os
import random
import re
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import psycopg

SPAN = timedelta(days=90)
STRIDE = 4096  # between a row's id and its next copy's: more than any original table has rows

# Each table's column that names its thread, and its columns that hold ids of copied rows.
_TABLES = {
    "threads_thread": ("id", "head", "tip"),
    "threads_searchtext": ("thread_id",),
    "threads_checkpoint": ("thread_id", "id", "parent", "base", "anchor"),
    "threads_call": ("thread_id", "id", "checkpoint", "finished_after"),
    "approvals_approvalrequest": ("thread_id", "id", "call_id"),
}
_UUID_START = re.compile(r"[0-9a-f]{8}(?=-[0-9a-f]{4}-)")
_WAITED = re.compile(r'(?<="waited":)[0-9.]+')


class Copy(NamedTuple):
    original: str
    shift: int  # added to its rows' ids; 0 for the original itself
    tag: str  # replaces the first eight digits of its public ids
    at: datetime


def plan(originals, threads):
    """Oldest first. The retired agent has half of the first fifth; half of the last fifth waits."""
    rng, now = random.Random(1), datetime.now(UTC)
    played = originals.rare + originals.retired + originals.usual + originals.waiting
    made = []
    for n in range(threads):
        at = now - SPAN * (1 - n / threads)
        if n < len(played):
            made.append(Copy(played[n], 0, "", at))
            continue
        kind = originals.usual
        if n % 2 and not threads / 5 <= n < threads * 4 / 5:
            kind = originals.retired if n < threads / 2 else originals.waiting
        made.append(Copy(rng.choice(kind), n * STRIDE, f"{n * 2654435761 % 2**32:08x}", at))
    return made


def copy_rows(url, copies):
    with psycopg.connect(url) as db:
        db.execute("SET session_replication_role = replica")  # skips checks of foreign keys
        db.execute("CREATE TEMP TABLE copy (original text, shift bigint, tag text, at timestamptz)")
        with db.cursor().copy("COPY copy FROM STDIN") as rows:
            for copy in copies:
                rows.write_row(copy)
        db.execute(
            "CREATE TEMP TABLE wanted AS SELECT t.id AS thread, copy.* "
            "FROM copy JOIN threads_thread t ON t.public_id = original WHERE shift > 0; "
            "ANALYZE wanted"
        )
        for table, ids in _TABLES.items():
            columns = [each.name for each in db.execute(f"TABLE {table} LIMIT 0").description]
            values = ", ".join(_copied(table, column) for column in columns)
            with _unindexed(db, table):
                db.execute(
                    f"INSERT INTO {table} SELECT {values} "
                    f"FROM wanted JOIN {table} o ON o.{ids[0]} = wanted.thread "
                    f"ORDER BY shift, o.{columns[0]}"  # its primary key
                )
            if "id" in columns:
                db.execute(
                    f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"
                )


def _copied(table, column):
    if column == _TABLES[table][0]:  # threads' ids have no gaps, as in a real hub
        return f"{STRIDE} + shift / {STRIDE}"
    if column in _TABLES[table]:
        return f'o."{column}" + shift'
    tagged = f"overlay(o.{column}::text PLACING tag FROM 1)"
    return {
        "created_at": "wanted.at",
        "settled_at": "wanted.at + (o.settled_at - o.created_at)",
        "public_id": f"{tagged}::uuid" if table == "approvals_approvalrequest" else tagged,
        "family": tagged,
        "session": "overlay(o.session PLACING tag FROM length('thread:') + 1)",
        "story": "(o.story::bigint + shift)::text",
        "effect": "substring(sha256(o.effect || int8send(shift)) FOR length(o.effect))",
    }.get(column, f'o."{column}"')


@contextmanager
def _unindexed(db, table):
    """Building an index once is several times quicker than adding to it row by row."""
    indexes = db.execute(
        "SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index "
        "WHERE indrelid = %s::regclass AND NOT indisunique",
        [table],
    ).fetchall()
    for name, _ in indexes:
        db.execute(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        db.execute(definition)


def write_trail(copies):
    """Replace the trail with the events of these threads. Runs through `hub.call`."""
    from reviewhub.audit import chain, stored

    events = defaultdict(list)
    for entry in stored.entries():
        events[entry.header.thread].append(entry)
    columns = ("seq", "hash", "version", *chain.Header._fields, "detail", "salt", "digest")
    names = ", ".join(f'"{column}"' for column in columns)
    link = chain.START
    with psycopg.connect(os.environ["DATABASE_URL"]) as db:
        db.execute("SET session_replication_role = replica")  # gets past the trail's triggers
        db.execute("TRUNCATE audit_event")
        with (
            _unindexed(db, "audit_event"),
            db.cursor().copy(f"COPY audit_event ({names}) FROM STDIN") as rows,
        ):
            for at, fields, detail in _events(copies, events):
                header, salt = (chain.timestamp(at), *fields), os.urandom(chain.SALT_BYTES)
                digest = chain.digest_of(salt, detail)
                link = chain.extend(link, chain.body_of(header, digest))
                rows.write_row((*link, chain.VERSION, *header, detail, salt, digest))
        db.execute("UPDATE audit_head SET seq = %s, hash = %s", link)


def _events(copies, originals):
    rng = random.Random(1)
    for copy in copies:
        for n, entry in enumerate(originals[copy.original]):
            header, detail = entry.header, entry.detail
            if copy.shift:
                thread = copy.tag + header.thread[8:]
                call = header.call and str(int(header.call) + copy.shift)
                named = {"thread": thread, "call": call}
                kind, _, id = header.subject.partition(":")
                subject = f"{kind}:{named.get(kind) or copy.tag + id[8:]}"
                header = header._replace(subject=subject, **named)
                if header.actor_kind == "grant":
                    header = header._replace(actor_id=copy.tag + header.actor_id[8:])
                if '"request"' in detail:
                    detail = _UUID_START.sub(copy.tag, detail)
            if '"waited"' in detail:
                detail = _WAITED.sub(f"{rng.lognormvariate(5, 1.5):.3f}", detail)
            yield copy.at + timedelta(seconds=n / 10), header[1:], detail
