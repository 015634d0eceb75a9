"""Tells the runners that a thread has work to do."""

from django.db import connection
from django.dispatch import Signal
from django.utils import timezone

from reviewhub.core import sql
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.queues import QUEUE_FIELDS

# Sent inside the waking transaction, with `thread`, so that a job can be committed with it.
woken = Signal()

# A paused thread is one that waits for a person, or is queued for a later time.
_QUEUE_IF_PAUSED = f"""
    UPDATE threads_thread SET status = 'queued', wake_at = NULL, updated_at = %s, decided = %s
    WHERE id = %s AND (status = 'waiting' OR (status = 'queued' AND wake_at IS NOT NULL))
    RETURNING {sql.columns_of(Thread, QUEUE_FIELDS)}
"""
_COUNT_WAKE_UP = f"""
    UPDATE threads_thread SET wakes = wakes + 1, decided = decided OR %s
    WHERE id = %s AND status IN ('queued', 'running', 'waiting')
    RETURNING {sql.columns_of(Thread, (*QUEUE_FIELDS, "status"))}
"""


def wake(thread_id: int, *, decided: bool = False) -> None:
    """Call it in the transaction that gives the thread a reason to go on.

    A paused thread is queued. For a running one a counter is raised, which its runner checks
    before it pauses the thread. `decided` says that a person is waiting to see the thread move.
    """
    if _queue_if_paused(thread_id, decided):
        return
    # This locks the row. Check again afterwards, in case the runner has just paused the thread.
    for thread in sql.load(Thread, _COUNT_WAKE_UP, [decided, thread_id], (*QUEUE_FIELDS, "status")):
        if not _queue_if_paused(thread_id, decided) and decided and thread.status == Status.QUEUED:
            enqueue(thread)  # it was ready already, and now moves to a queue that goes first


def _queue_if_paused(thread_id: int, decided: bool) -> bool:
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    queued = sql.load(Thread, _QUEUE_IF_PAUSED, [now, decided, thread_id], QUEUE_FIELDS)
    for thread in queued:
        enqueue(thread)
    return bool(queued)


def enqueue(thread: Thread) -> None:
    """Have a runner look at a thread that is already queued."""
    woken.send(None, thread=thread)
