"""A runner's hold on a thread. It lasts until someone else raises the thread's epoch."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection

from reviewhub.accounts.models import Team
from reviewhub.approvals.desk import attach_requests
from reviewhub.core import bus, db, sql
from reviewhub.runtime.basics.errors import StoreLost
from reviewhub.runtime.storage.records import Call
from reviewhub.threads.models import Thread
from reviewhub.threads.store import ThreadStore

_CLAIM = f"""
    UPDATE threads_thread SET epoch = epoch + 1, status = 'running', runner = %s, note = ''
    WHERE id = %s AND wake_at IS NULL AND {{}} RETURNING {sql.columns_of(Thread)}
"""
_writer = threading.RLock()


def claim(thread_id: int, runner: str, *, by_force: bool = False) -> Thread | None:
    """Take up a queued thread; by force, a running one too. None if it is neither."""
    ready = "status IN ('queued', 'running')" if by_force else "status = 'queued'"
    return _claim(ready, [runner, thread_id])


def reclaim(thread: Thread) -> Thread | None:
    """Start afresh on a thread if it is still ours.

    It waits for a commit of ours that is still on its way, and fences any that comes later.
    """
    return _claim("status = 'running' AND epoch = %s", [thread.runner, thread.pk, thread.epoch])


def _claim(condition: str, params: list[object]) -> Thread | None:
    with _turn_to_write():
        claimed = sql.load(Thread, _CLAIM.format(condition), params)
    for thread in claimed:
        (thread.team,) = sql.select(Team, "id = %s", [thread.team_id])
        return thread
    return None


def _turn_to_write() -> AbstractContextManager[object]:
    # SQLite has one writer, and makes the others sleep and try again. A queue is quicker.
    return _writer if connection.vendor == "sqlite" else nullcontext()


class Lease(ThreadStore):
    """Holds no connection between one use of the database and the next."""

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # As a signal, so that an author's `except Exception` cannot take it for their own.
            raise StoreLost(f"{type(error).__name__}: {error}") from error
        finally:
            db.release()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with _turn_to_write(), super().transaction():
            yield
        bus.hint(self.thread.id, "moved")

    def calls(self, checkpoint: int) -> dict[str, Call]:
        calls = super().calls(checkpoint)
        with self.guard():
            attach_requests([call for call in calls.values() if call.kind != "model"])
        return calls
