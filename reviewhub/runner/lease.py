"""A runner's hold on a thread. It lasts until someone else raises the thread's epoch."""

from collections.abc import Iterator
from contextlib import contextmanager

from reviewhub.approvals.gate import attach_requests
from reviewhub.core import bus, db
from reviewhub.runtime.errors import StoreLost
from reviewhub.runtime.records import Call
from reviewhub.threads.models import Thread
from reviewhub.threads.store import ThreadStore

_CLAIM = """
    UPDATE threads_thread SET epoch = epoch + 1, status = 'running', runner = %s, note = ''
    WHERE id = %s AND wake_at IS NULL AND status IN ('queued', 'running') RETURNING *
"""


def claim(thread_id: int, runner: str) -> Thread | None:
    """Take up a thread that has work, fencing whoever had it. None if it has none."""
    claimed = list(Thread.objects.raw(_CLAIM, [runner, thread_id]))
    return claimed[0] if claimed else None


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
        with super().transaction():
            yield
        bus.hint(self.thread.id, "moved")

    def calls(self, checkpoint: int) -> dict[str, Call]:
        calls = super().calls(checkpoint)
        with self.guard():
            attach_requests([call for call in calls.values() if call.kind != "model"])
        return calls
