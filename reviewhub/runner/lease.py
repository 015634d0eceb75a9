"""A runner's hold on a thread. It lasts until someone else raises the thread's epoch."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.core import bus, db, sql
from reviewhub.runner.actions.ending import ENDING_FIELDS, end_thread
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StoreLost
from reviewhub.runtime.storage.records import Call, Outcome
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.store import ThreadStore
from reviewhub.threads.waking import enqueue

_CLAIM = f"""
    UPDATE threads_thread SET epoch = epoch + 1, status = 'running', runner = %s, note = ''
    WHERE id = %s AND wake_at IS NULL AND {{}} RETURNING {sql.columns_of(Thread)}
"""
# What `ApprovalRequest.as_record` reads. Every replay loads each request of its node.
_RECORD = (
    *("id", "public_id", "call", "status", "settled_by", "reason", "answer", "edited"),
    *("approvers", "note_to_agent", "approvals_needed", "role_needed", "reason_needed"),
)
_using_database: list["Lease"] = []  # a lease is here once for each `guard` that it is inside


def leases_using_database() -> int:
    """How many of this process's threads are using the database, or waiting for it."""
    return len(set(_using_database))


def claim(thread_id: int, runner: str, *, by_force: bool = False) -> Thread | None:
    """Take up a queued thread; by force, a running one too. None if it is neither."""
    ready = "status IN ('queued', 'running')" if by_force else "status = 'queued'"
    return _claim(ready, [runner, thread_id])


def reclaim(thread: Thread) -> Thread | None:
    """Start afresh on a thread if it is still ours.

    If a commit of ours is still on its way, this waits for it. Any later one is refused.
    """
    return _claim("status = 'running' AND epoch = %s", [thread.runner, thread.pk, thread.epoch])


def _claim(condition: str, params: list[object]) -> Thread | None:
    for thread in sql.load(Thread, _CLAIM.format(condition), params):
        (thread.team,) = sql.select(Team, "id = %s", [thread.team_id])
        return thread
    return None


class Lease(ThreadStore):
    """A runner's store for a claimed thread. It holds no connection between two uses."""

    def __init__(self, row: Thread, draining: threading.Event) -> None:
        super().__init__(row)
        self._draining = draining
        self._wakes = row.wakes

    @contextmanager
    def guard(self) -> Iterator[None]:
        _using_database.append(self)
        try:
            yield
        except Exception as error:
            # As a signal, so that an author's `except Exception` cannot take it for their own.
            raise StoreLost(f"{type(error).__name__}: {error}") from error
        finally:
            _using_database.remove(self)
            db.release()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with super().transaction():
            yield
        bus.hint(self.thread.id, "moved")

    def find_calls(self, where: str, params: Sequence[Any]) -> list[Call]:
        """Each with its newest request."""
        calls = super().find_calls(where, params)
        asked = {call.id: call for call in calls if call.kind != "model"}
        among = f"call_id IN ({', '.join(['%s'] * len(asked))}) ORDER BY id"
        with self.guard():
            for request in (
                sql.select(ApprovalRequest, among, list(asked), _RECORD) if asked else ()
            ):
                asked[request.call_id or 0].request = request.as_record()
        return calls

    def park(self, outcome: Outcome) -> None:
        """If the thread was woken meanwhile, it stays running, so that the runner looks again."""
        row = self.row
        message = codec.column_text(self.thread.secrets.mask(outcome.message))
        if outcome.status not in ("waiting", "queued"):
            end_thread(outcome.author, row, outcome.status, message)
            sql.update(row, *ENDING_FIELDS)
            return
        woken = row.wakes != self._wakes
        if woken and not self._draining.is_set():
            return
        due = woken or (outcome.wake_at is not None and outcome.wake_at <= time.time())
        row.status, row.note = Status.QUEUED if due else outcome.status, message
        if outcome.wake_at and not due:
            row.wake_at = datetime.fromtimestamp(outcome.wake_at, UTC)
        row.updated_at = timezone.now()
        sql.update(row, "status", "note", "wake_at", "updated_at", "agent_version")
        if due:
            row.refresh_from_db(fields=["decided"])  # a decision may have come while it ran
            enqueue(row)
