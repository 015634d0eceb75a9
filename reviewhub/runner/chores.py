from django.db import connection, transaction
from django.db.models.functions import Now
from django.utils import timezone

from reviewhub.core.chores import chore
from reviewhub.runner import interruptions, stop_notices
from reviewhub.threads.models import Status, StopNotice, Thread
from reviewhub.threads.waking import wake


@chore(every=0.2, if_any=[Thread.objects.filter(wake_at__lte=Now())])
def wake_due_threads() -> None:
    """End the back-offs, retry delays, sleeps and time-outs whose time has come."""
    due = Thread.objects.filter(wake_at__lte=timezone.now()).values_list("pk", flat=True)
    for pk in list(due[:500]):
        with transaction.atomic():
            if due.filter(pk=pk).select_for_update(no_key=True, skip_locked=True):
                wake(pk)


@chore(every=0.25, if_any=[Thread.objects.filter(status=Status.RUNNING)])
def close_unwanted_streams() -> None:
    interruptions.close_unwanted_streams()


@chore(every=0.5, if_any=[StopNotice.objects.filter(due_at__lte=Now())])
def tell_stop_hooks() -> None:
    stop_notices.deliver_due()


if connection.vendor == "postgresql":  # Procrastinate's app is left out on SQLite
    from reviewhub.runner import jobs

    @chore(every=1, if_any=[jobs.ALL, Thread.objects.filter(status=Status.QUEUED, wake_at=None)])
    def sweep_jobs() -> None:
        jobs.sweep()
