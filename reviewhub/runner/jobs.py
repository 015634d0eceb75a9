"""The job queue on PostgreSQL, and everything that relies on how Procrastinate works inside.

A job only says "look at this thread". The thread's row settles who runs it, so jobs need no lock,
a surplus one does nothing and a lost one is made again.
tests/runner/test_procrastinate_internals.py says which internals an upgrade has changed.
"""

from typing import Any

from django.db import connection
from django.db.models import BigIntegerField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from procrastinate import App, PsycopgConnector
from procrastinate.contrib.django import app as django_app
from procrastinate.contrib.django.models import ProcrastinateJob
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from reviewhub.threads.models import Status as ThreadStatus
from reviewhub.threads.models import Thread

QUEUE = "reviewhub"
TASK = "reviewhub.advance"

# Procrastinate deletes jobs only one at a time. A job has no worker once that worker has stopped,
# or has been found dead by another one that is starting.
_DELETE_FINISHED_AND_ABANDONED = """
    DELETE FROM procrastinate_jobs WHERE id IN (
        SELECT id FROM procrastinate_jobs
        WHERE status = 'doing' AND task_name = %s AND (id = ANY(%s) OR worker_id IS NULL)
        FOR UPDATE SKIP LOCKED
    )
"""

# The jobs that this process has finished, until the next sweep. One statement for each would crowd
# the worker's few connections in a burst, and a job whose statement failed would stay for good.
_finished: set[int] = set()


def defer(thread_id: int, **_: object) -> None:
    """Add a job to the caller's transaction."""
    _defer_all([thread_id])


def _defer_all(thread_ids: list[int]) -> None:
    arguments: list[dict[str, Any]] = [{"thread_id": pk} for pk in thread_ids]
    try:
        task = django_app.configure_task(TASK, queue=QUEUE)
        task.batch_defer(*arguments)
    except ConnectorException as error:
        # Raise Django's own error instead, by which callers tell an outage from a bug.
        with connection.wrap_database_errors:
            raise error.__cause__ or error from None


def sweep() -> None:
    """Give a job to every ready thread that lacks one, and delete finished and abandoned jobs."""
    ready = Thread.objects.filter(status=ThreadStatus.QUEUED, wake_at=None)
    # A job that a worker has fetched does not count: that worker may be frozen.
    unfetched = ProcrastinateJob._default_manager.filter(status="todo", task_name=TASK)
    served = unfetched.values_list(Cast(KT("args__thread_id"), BigIntegerField()))
    if missing := sorted(ready.values_list("pk", flat=True).difference(served)):
        _defer_all(missing)
    done = list(_finished)
    with connection.cursor() as cursor:
        cursor.execute(_DELETE_FINISHED_AND_ABANDONED, [TASK, done])
    _finished.difference_update(done)


def worker_app() -> App:
    """An app for a worker, which cannot listen for jobs on Django's connection."""
    app = App(connector=PsycopgConnector())
    app.job_manager = _Manager(app.connector)
    return app


class _Manager(JobManager):
    # The worker forgets a notification that comes while it is fetching, until its next poll.
    _notified = False

    async def listen_for_jobs(self, *, on_notification: Any, queues: Any = None) -> None:
        async def note(**notification: Any) -> None:
            self._notified = True
            await on_notification(**notification)

        await super().listen_for_jobs(on_notification=note, queues=queues)

    async def fetch_job(self, queues: Any, worker_id: int) -> Job | None:
        while True:
            self._notified = False
            job = await super().fetch_job(queues, worker_id)
            if job or not self._notified:
                return job

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        assert job.id
        _finished.add(job.id)
