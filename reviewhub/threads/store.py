"""The runtime's storage on the hub's tables. Every step passes through here, so it is plain SQL."""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property
from typing import Any

from django.db import connection
from django.utils import timezone

from reviewhub.accounts.models import User
from reviewhub.audit import trail
from reviewhub.core import db, sql
from reviewhub.core.encryption.keyring import decrypt, encrypt
from reviewhub.runtime.basics import codec, limits
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Fenced
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.storage.records import (
    Call,
    Checkpoint,
    Outcome,
    SentSignal,
    ThreadInfo,
    key_holder,
)
from reviewhub.threads import call_columns
from reviewhub.threads.files import ThreadFiles
from reviewhub.threads.models import Definition, Thread

_CHECKPOINT = [
    "kind",
    "node",
    "next",
    "change",
    "parent",
    "base",
    "anchor",
    "slot",
    "graph",
    "step",
    "snapshot",
]
_ENCRYPTED = ("slot", "change", "snapshot")  # plain SQL bypasses the fields, which would see to it
_USAGE = list(vars(Usage()))  # a thread has a column for each


_ADDED = {"threads_checkpoint": [*_CHECKPOINT, "codec"], "threads_call": call_columns.WRITTEN}
_GET_CHECKPOINT = f"SELECT {sql.listed(_CHECKPOINT)} FROM threads_checkpoint WHERE id = %s"
_ASSIGN = '"{}" = %s'
_SAVE_CALL = f"UPDATE threads_call SET {sql.listed(call_columns.WRITTEN, _ASSIGN)} WHERE id = %s"
_CALL = [*call_columns.WRITTEN, "id", "late"]
_OF_CALL = 'c."{}"'
_GET_CALLS = (
    f"SELECT {sql.listed(_CALL, _OF_CALL)}, t.public_id "
    "FROM threads_call c JOIN threads_thread t ON t.id = c.thread_id WHERE "
)
_ADD_DEFINITION = (
    "INSERT INTO threads_definition (digest, body) VALUES (%s, %s) ON CONFLICT DO NOTHING"
)
_CHAIN = """
    WITH RECURSIVE chain (id, base, change, snapshot) AS (
        SELECT id, base, change, snapshot FROM threads_checkpoint WHERE id = %s
        UNION ALL
        SELECT c.id, c.base, c.change, c.snapshot
        FROM chain JOIN threads_checkpoint c ON c.id = chain.base WHERE chain.snapshot IS NULL
    )
    SELECT id, change, snapshot FROM chain
"""
_FENCE = (
    f"SELECT wakes, pause_requested, branched, secret_values, {sql.listed(_USAGE)} "
    "FROM threads_thread WHERE id = %s AND epoch = %s"
)
# Ids for the next inserts, so that they need not wait for a reply. They are drawn once the thread's
# row is locked, so that its ids still rise.
_NEXT_IDS = sql.listed(_ADDED, "nextval('{}_id_seq')")


class ThreadStore:
    """One thread, at the epoch that `row` has. See `runtime.storage.store.Store`."""

    def __init__(self, row: Thread) -> None:
        self.row = row
        self.thread = ThreadInfo(
            row.public_id,
            row.family,
            row.head,
            row.tip,
            row.usage,
            Secrets(row.secret_values),
            row.pause_requested,
            row.context,
            row.given_secrets,
            row.shared_session,
        )
        self.files: ThreadFiles = ThreadFiles(row, self.guard)
        self._definitions: dict[str, dict[str, Any]] = {}
        self._frozen = dict(row.definitions)
        self._next_ids: dict[str, int] = {}
        self._given_input = False

    def guard(self) -> AbstractContextManager[None]:
        """Surrounds every use of the database."""
        return nullcontext()

    def query(self, statement: str, params: Sequence[Any]) -> list[Any]:
        with self.guard():
            return sql.fetch(statement, params)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.guard(), trail.action():
            self._fence()
            try:
                with self.files.saving():
                    yield
            finally:
                self._next_ids = {}
            self._save_thread()

    @contextmanager
    def beginning(self) -> Iterator[None]:
        """The transaction that makes the thread. Nobody else can see it, so it needs no fence."""
        with trail.action():
            self.row.save(force_insert=True)
            with self.files.saving():
                yield
            self._save_thread()

    def _fence(self) -> None:
        """Lock the thread's row and read what others have changed. Raises if it is not ours."""
        row, info = self.row, self.thread
        fence = _FENCE + sql.locking()
        if connection.vendor == "postgresql":
            fence = f"SELECT thread.*, {_NEXT_IDS} FROM ({fence}) thread"
        found = sql.fetch(fence, [row.pk, row.epoch])
        if not found:
            raise Fenced(f"The thread {row.public_id} was cancelled or taken over.")
        row.wakes, pause, row.branched, secrets, *rest = found[0]
        used, ids = Usage(*rest[: len(_USAGE)]), rest[len(_USAGE) :]
        if used != row.usage:  # a runner that was cut off has added what its model had used
            pairs = zip(codec.fields(used), codec.fields(row.usage), strict=True)
            info.usage += Usage(*(now - before for now, before in pairs))
            vars(row).update(vars(used))
        self._next_ids = dict(zip(_ADDED, ids, strict=False))
        if info.pause_requested == row.pause_requested:  # unless the runtime has just cleared it
            info.pause_requested = bool(pause)
        row.pause_requested, row.secret_values = bool(pause), codec.decode(decrypt(secrets))
        for name, value in row.secret_values:  # a reviewer's edit can add one
            info.secrets.add(name, value)

    def _save_thread(self) -> None:
        row, info = self.row, self.thread
        values: dict[str, Any] = {
            "head": info.head,
            "tip": info.tip,
            "pause_requested": info.pause_requested,
            "secret_values": list(info.secrets.pairs),
            "definitions": dict(self._frozen),
            **dict(zip(_USAGE, codec.fields(info.usage), strict=True)),
        }
        changed = {name: value for name, value in values.items() if value != getattr(row, name)}
        if not changed:
            return
        if "secret_values" in changed:
            vars(row).pop("secrets", None)
        for name in changed.get("definitions", {}).keys() - row.definitions.keys():
            body = encrypt(codec.encode(self._definitions[name]))
            sql.execute(_ADD_DEFINITION, [self._frozen[name], body])
        vars(row).update(changed, updated_at=timezone.now())
        sql.update(row, *changed, "updated_at")
        if self._given_input or "secret_values" in changed:
            self._given_input = False
            row.describe()

    def checkpoint(self, id: int) -> Checkpoint:
        values = dict(zip(_CHECKPOINT, self.query(_GET_CHECKPOINT, [id])[0], strict=True))
        values |= {name: values[name] and decrypt(values[name]) for name in _ENCRYPTED}
        return Checkpoint(**{**values, "next": codec.decode(values["next"])}, id=id)

    def chain(self, id: int) -> tuple[str | None, list[str]]:
        rows = sorted(self.query(_CHAIN, [id]))  # a base is always older than what builds on it
        snapshot = rows[0][2]
        changes = [decrypt(change) for _, change, _ in rows[1 if snapshot else 0 :]]
        return snapshot and decrypt(snapshot), changes

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        values = {name: getattr(checkpoint, name) for name in _CHECKPOINT}
        values["next"] = codec.encode(checkpoint.next)
        values |= {name: values[name] and encrypt(values[name]) for name in _ENCRYPTED}
        self._given_input |= checkpoint.kind in ("input", "fork")
        checkpoint.id = self._add("threads_checkpoint", [*values.values(), codec.CODEC])

    def _add(self, table: str, values: Sequence[Any]) -> int:
        params = [*values, self.row.pk, _now()]
        with self.guard():
            if id := self._next_ids.pop(table, 0):
                sql.execute(_insertion(table, "id"), [*params, id])
                return id
            return int(sql.fetch(f"{_insertion(table)} RETURNING id", params)[0][0])

    def find_calls(self, where: str, params: Sequence[Any]) -> list[Call]:
        """Ledger entries, oldest first, by a condition on the table `c`."""
        with self.guard():
            rows = self.query(f"{_GET_CALLS} {where} ORDER BY c.id", params)
            return call_columns.from_rows(
                dict(zip([*_CALL, "thread"], r, strict=True)) for r in rows
            )

    def calls(self, checkpoint: int) -> dict[str, Call]:
        found = self.find_calls("c.thread_id = %s AND c.checkpoint = %s", [self.row.pk, checkpoint])
        return {call.path: call for call in found}

    def calls_at(self, path: str, since: int = 0) -> list[Call]:
        """Its calls with this path, under the checkpoint `since` or a later one."""
        where = "c.thread_id = %s AND c.path = %s AND c.checkpoint >= %s"
        return self.find_calls(where, [self.row.pk, encrypt(path, repeatable=True), since])

    def save_call(self, call: Call, beside: Checkpoint | None = None) -> None:
        values = call_columns.to_row(call, beside)
        if call.id:
            with self.guard():
                sql.execute(_SAVE_CALL, [*values, call.id])
        else:
            call.id = self._add("threads_call", values)
            call.thread = self.thread.id

    def save_late(self, call: Call, attempt: int, outcome: dict[str, Any]) -> None:
        with self.guard():
            if not Thread.objects.filter(pk=self.row.pk).exists():  # it was erased or pruned
                return
        with self.guard(), trail.action(), self.files.saving():
            outcome = codec.clean(outcome)  # which keeps its files
            noted = self.query(
                "UPDATE threads_call SET late = %s WHERE id = %s AND NOT "
                "(attempts = %s AND status IN ('returned', 'done', 'failed', 'paused')) "
                "RETURNING id",
                [encrypt(codec.encode({"attempt": attempt, **outcome})), call.id, attempt],
            )
            if noted and "paused" not in outcome:
                shown = {
                    name: codec.shorten(
                        self.thread.secrets.mask(outcome[name]), limits.TRAIL_CHARACTERS
                    )
                    for name in outcome.keys() & {"result", "error"}
                }
                trail.record(RUNNER, Action.CALL_LATE, **self.about(call), detail=shown)

    def about(self, call: Call) -> dict[str, str]:
        """The columns that tie an audit event to a call of this thread."""
        columns = {**self.row.about, "subject": f"call:{call.id}"}
        return {**columns, "call": str(call.id), "tool": call.name}

    @cached_property
    def starter(self) -> User:
        with self.guard():
            return sql.select(User, "id = %s", [self.row.starter_id])[0]

    @cached_property
    def past(self) -> dict[str, int]:
        with self.guard():
            return {ancestor.public_id: cut for ancestor, cut in self.row.lineage()}

    def repeats(self, effect: bytes) -> list[Call]:
        if not self.row.branched:
            return []
        if connection.vendor == "postgresql" and connection.in_atomic_block:
            # One branch at a time, or two could each start the call and not see the other.
            self.query("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [self.row.family])
        found = self.find_calls("c.effect = %s", [encrypt(effect, repeatable=True)])
        found = [call for call in found if not call.on_branch(self.thread.id, self.past)]
        for call in found:
            self.files.take_from(call.thread, [call.result, call.notes.updates])
        return found

    def keyed(self, key: bytes) -> Call | None:
        found = self.find_calls("c.key = %s", [encrypt(key, repeatable=True)])
        return key_holder(call for call in found if call.on_branch(self.thread.id, self.past))

    def has_signal(self, name: str) -> bool:
        with self.guard():
            return self.row.signals.filter(name=name).exists()

    def take_signal(self, name: str) -> SentSignal | None:
        oldest = self.row.signals.filter(name=name).order_by("pk").first()
        if oldest is None:
            return None
        oldest.delete()
        return SentSignal(oldest.value, Actor(*oldest.sender))

    def definition(self, agent: str, current: dict[str, Any]) -> dict[str, Any]:
        if agent not in self._definitions:
            digest = codec.digest(codec.encode(current)).hex()
            if self._frozen.setdefault(agent, digest) != digest:
                with self.guard():
                    current = Definition.objects.get(pk=self._frozen[agent]).body
            self._definitions[agent] = current
        return self._definitions[agent]

    def park(self, outcome: Outcome) -> None:
        raise NotImplementedError("Only a runner's lease on a thread can park it.")

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def open_transactions(self) -> int:
        return len(connection.atomic_blocks)

    def release(self, *, exiting: bool = False) -> None:
        if exiting:
            connection.close()
        else:
            db.release()


@cache
def _insertion(table: str, *more: str) -> str:
    columns = [*_ADDED[table], "thread_id", "created_at", *more]
    return f"INSERT INTO {table} ({sql.listed(columns)}) VALUES ({sql.listed(columns, '%s')})"


def _now() -> Any:
    return connection.ops.adapt_datetimefield_value(timezone.now())
