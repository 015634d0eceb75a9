"""The jobs on PostgreSQL, and everything that relies on how Procrastinate works inside.

A job only says "look at this thread". The thread's row settles who runs it, so jobs need no lock,
a duplicate job does nothing, and `sweep` replaces a lost one. Procrastinate's own worker cannot
choose among queues, so a runner fetches from the one that it has chosen.
tests/runner/test_procrastinate_internals.py says which internals an upgrade has changed.
"""

from collections import Counter, defaultdict
from typing import Any

from django.db import connection
from django.db.models import BigIntegerField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from procrastinate.contrib.django import app
from procrastinate.contrib.django.models import ProcrastinateJob
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import get_channel_for_queues

from reviewhub.core import db, sql
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.queues import QUEUE_FIELDS, Queue

TASK = "reviewhub.advance"
(CHANNEL,) = get_channel_for_queues(None)  # where every new job is announced

_OLD_QUEUE = "reviewhub"  # of every job in version 0.1
_LENGTHS = f"""
    SELECT queue_name, count(*) FROM procrastinate_jobs
    WHERE status = 'todo' AND task_name = '{TASK}' AND queue_name != '{_OLD_QUEUE}'
    GROUP BY queue_name
"""
# A crash that undoes a fetch does no harm, so its commit need not wait for the disk.
_FETCH = """
    SELECT (args ->> 'thread_id')::bigint, set_config('synchronous_commit', 'off', true)
    FROM procrastinate_fetch_job_v2(ARRAY[%s, %s]::varchar[], NULL)
"""
# Procrastinate deletes jobs only one at a time.
_DELETE_SPENT = f"""
    DELETE FROM procrastinate_jobs WHERE id IN (
        SELECT id FROM procrastinate_jobs
        WHERE task_name = '{TASK}' AND (status = 'doing' OR queue_name = '{_OLD_QUEUE}')
        FOR UPDATE SKIP LOCKED
    )
"""

ALL = ProcrastinateJob._default_manager.filter(task_name=TASK)


def _name_of(queue: Queue) -> str:
    return f"{'decided' if queue.decided else 'other'}/{queue.team}/{queue.agent}"


def _queue_named(name: str) -> Queue:
    kind, team, agent = name.split("/")
    return Queue(int(team), agent, kind == "decided")


def defer(thread: Thread, **_: object) -> None:
    """Add a job to the caller's transaction."""
    _defer_all(Queue.of(thread), [thread.pk])


def _defer_all(queue: Queue, thread_ids: list[int]) -> None:
    arguments: list[dict[str, Any]] = [{"thread_id": pk} for pk in thread_ids]
    try:
        task = app.configure_task(TASK, queue=_name_of(queue), priority=int(queue.decided))
        task.batch_defer(*arguments)
    except ConnectorException as error:
        # Raise Django's own error instead, by which callers tell an outage from a bug.
        with connection.wrap_database_errors:
            raise error.__cause__ or error from None


def lengths() -> Counter[Queue]:
    return Counter({_queue_named(name): count for name, count in sql.fetch(_LENGTHS)})


def fetch(queue: Queue) -> int | None:
    """Take the queue's first job, and return its thread's id.

    A decision for the same team and agent may have just come in. Its priority puts it first.
    """
    names = [_name_of(queue), _name_of(queue._replace(decided=True))]
    thread_id: int | None = sql.fetch(_FETCH, names)[0][0]
    return thread_id


def sweep() -> None:
    """Delete the jobs that were fetched, and give one to every ready thread that lacks one."""
    sql.execute(_DELETE_SPENT)
    missing = defaultdict(list)
    for decided in (True, False):
        ready = Thread.objects.filter(status=Status.QUEUED, wake_at=None, decided=decided)
        # A job that a runner has fetched does not count: that runner may be frozen.
        unfetched = ALL.filter(status="todo", priority=int(decided))
        served = unfetched.values_list(Cast(KT("args__thread_id"), BigIntegerField()))
        if ids := list(ready.values_list("pk", flat=True).difference(served)):
            threads = ready.filter(pk__in=db.value_list(ids, "bigint")).only(*QUEUE_FIELDS)
            for thread in threads.order_by("updated_at"):
                missing[Queue.of(thread)].append(thread.pk)
    for queue, thread_ids in missing.items():
        _defer_all(queue, thread_ids)
