"""Appending to the trail, and following it.

Every tool call passes through here, so the writes are plain SQL.
"""

import json
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.utils import CursorWrapper

from reviewhub.audit import chain
from reviewhub.audit.chain import Header, Link
from reviewhub.audit.models import AuditEvent, ChainHead
from reviewhub.core import sql
from reviewhub.core.bus_backends import CHANNEL
from reviewhub.runtime.basics.actors import Actor

# Longer text would not fit in a PostgreSQL index entry.
_LONGEST_FIELD = 600
# Spelt out as JSON would: databases refuse NUL and lone surrogates, and editors rewrite line ends.
_UNSTORABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")

_COLUMNS = ("version", *Header._fields, "detail", "salt", "digest")
_INSERT = "INSERT INTO audit_event (seq, hash, " + ", ".join(f'"{c}"' for c in _COLUMNS) + ")"
_VALUES = ", ".join(["%s"] * len(_COLUMNS))

# One statement takes the head's lock, extends the chain as `chain.extend` does, and notifies.
_APPEND_ON_POSTGRESQL = f"""
    WITH head AS (
        INSERT INTO audit_head AS old (id, seq, hash) VALUES (1, 1, %s)
        ON CONFLICT (id) DO UPDATE
        SET seq = old.seq + 1, hash = sha256(old.hash || int8send(old.seq + 1) || %s)
        RETURNING seq, hash
    )
    {_INSERT} SELECT seq, hash, {_VALUES} FROM head RETURNING pg_notify('{CHANNEL}', 'trail')
"""

# For a chore's `if_changed`.
NEWEST = ChainHead.objects.values("seq")


class _Recorded(NamedTuple):
    header: Header
    detail: str
    salt: bytes
    digest: bytes


class _Open(threading.local):
    events: list[_Recorded] | None = None


_open = _Open()


@contextmanager
def action(*, savepoint: bool = True) -> Iterator[None]:
    """A transaction in which events can be recorded. Also a decorator, and nestable.

    The outermost one appends them as its last step, so the chain's head is the last lock taken.
    To undo part of an action, nest `action()`: a bare `atomic()` would not drop its events.
    Without a savepoint, an error in a nested action undoes the one around it too.
    """
    outer = _open.events
    events: list[_Recorded] = []
    with transaction.atomic(savepoint=savepoint):
        _open.events = events
        try:
            yield
        finally:
            # Restored before the commit, whose callbacks may start actions of their own.
            _open.events = outer
        if events and not transaction.get_rollback():
            if outer is None:
                _append(events)
            else:
                outer.extend(events)


def record(
    actor: Actor,
    action: str,
    *,
    team: str = "",
    subject: str = "",
    thread: str = "",
    call: str = "",
    agent: str = "",
    tool: str = "",
    detail: Mapping[str, Any] | None = None,
) -> None:
    """Add an event to the open action. Secrets in `detail` must already be masked."""
    if _open.events is None:
        raise RuntimeError(f"Record {action} inside trail.action(), with the change it describes.")
    fields = (team, actor.kind, actor.id, actor.name, action, subject, thread, call, agent, tool)
    header = Header(
        chain.timestamp(datetime.now(UTC)),
        *[storable(str(field))[:_LONGEST_FIELD] for field in fields],
    )
    text = storable(_as_json(detail or {}))
    salt = os.urandom(chain.SALT_BYTES)
    _open.events.append(_Recorded(header, text, salt, chain.digest_of(salt, text)))


def head() -> Link:
    """The newest event's number and hash. Every event up to it is committed."""
    row = ChainHead.objects.values_list("seq", "hash").first()
    return Link(row[0], bytes(row[1])) if row else chain.START


def follow(after: int, limit: int = 500) -> list[AuditEvent]:
    """The next events after number `after`, oldest first. A later call never finds earlier ones."""
    return sql.select(AuditEvent, "seq > %s ORDER BY seq LIMIT %s", [after, limit])


def storable(text: str) -> str:
    """`text` as the trail spells it."""
    return _UNSTORABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _as_json(detail: object) -> str:
    try:
        return _ENCODER.encode(detail)
    except ValueError:
        # JSON has no NaN or infinity, so they are kept as text.
        return _ENCODER.encode(json.loads(json.dumps(detail, default=_plain), parse_constant=str))


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return chain.timestamp(value)
    return dict(value) if isinstance(value, Mapping) else str(value)


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
)


def _append(events: list[_Recorded]) -> None:
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            _append_on_sqlite(cursor, events)
        return
    # Every writer waits for the lock on the head. These statements are sent together with the
    # commit, so that this process cannot hold the lock if it is slow or frozen.
    for header, detail, salt, digest in events:
        body = chain.body_of(header, digest)
        if_first = chain.extend(chain.START, body).hash
        params = [if_first, body, chain.VERSION, *header, detail, salt, digest]
        sql.execute(_APPEND_ON_POSTGRESQL, params)


def _append_on_sqlite(cursor: CursorWrapper, events: list[_Recorded]) -> None:
    # The transaction is IMMEDIATE, so nobody else can move the head. Followers poll for commits.
    cursor.execute("SELECT seq, hash FROM audit_head")
    link = Link(*(cursor.fetchone() or chain.START))
    for header, detail, salt, digest in events:
        link = chain.extend(link, chain.body_of(header, digest))
        at = str(datetime.fromisoformat(header.at).replace(tzinfo=None))
        cursor.execute(
            f"{_INSERT} VALUES (%s, %s, {_VALUES})",
            [*link, chain.VERSION, at, *header[1:], detail, salt, digest],
        )
    cursor.execute(
        "INSERT INTO audit_head (id, seq, hash) VALUES (1, %s, %s) "
        "ON CONFLICT (id) DO UPDATE SET seq = excluded.seq, hash = excluded.hash",
        link,
    )
