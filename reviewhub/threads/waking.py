"""Tells the runners that a thread has work to do."""

from django.db import connection
from django.dispatch import Signal
from django.utils import timezone

from reviewhub.core import bus, sql

# Sent inside the waking transaction, with `thread_id`, so that a queue can commit a job with it.
woken = Signal()

_WAKE = """
    UPDATE threads_thread
    SET wakes = wakes + 1, wake_at = NULL,
        status = CASE status WHEN 'waiting' THEN 'queued' ELSE status END,
        updated_at = CASE WHEN status = 'queued' AND wake_at IS NULL THEN updated_at ELSE %s END
    WHERE id = %s AND status IN ('queued', 'running', 'waiting') RETURNING status
"""


def wake(thread_id: int) -> None:
    """Call it in the transaction that gives the thread a reason to go on.

    A runner that is about to park the thread sees that the counter has moved, and looks again.
    """
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    if ("queued",) in sql.fetch(_WAKE, [now, thread_id]):
        enqueue(thread_id)


def enqueue(thread_id: int) -> None:
    """Have a runner look at a thread that is already queued."""
    if not woken.send(None, thread_id=thread_id):
        bus.announce("work")
