"""Tells the runners that a thread has work to do."""

from django.db.models import F, Q
from django.dispatch import Signal
from django.utils import timezone

from reviewhub.core import bus
from reviewhub.threads.models import ACTIVE, Status, Thread

# Sent inside the waking transaction, with `thread_id`, so that a queue can commit a job with it.
woken = Signal()

# Waiting for a person, or queued for a later time.
_PAUSED = Thread.objects.filter(
    Q(status=Status.WAITING) | Q(status=Status.QUEUED, wake_at__isnull=False)
)


def wake(thread_id: int) -> None:
    """Call it in the transaction that gives the thread a reason to go on.

    A paused thread is queued. For a running one a counter is raised, which its runner checks
    before it pauses the thread.
    """
    paused = _PAUSED.filter(pk=thread_id)
    ready = {"status": Status.QUEUED, "wake_at": None, "updated_at": timezone.now()}
    if paused.update(**ready):
        return enqueue(thread_id)
    # This locks the row. Check again afterwards, in case the runner has just paused the thread.
    Thread.objects.filter(pk=thread_id, status__in=ACTIVE).update(wakes=F("wakes") + 1)
    if paused.update(**ready):
        enqueue(thread_id)


def enqueue(thread_id: int) -> None:
    """Have a runner look at a thread that is already queued."""
    if not woken.send(None, thread_id=thread_id):
        bus.announce("work")
