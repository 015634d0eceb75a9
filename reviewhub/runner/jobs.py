"""Procrastinate's jobs, on PostgreSQL. A job only says "look at this thread".

The thread's row settles who runs it, so jobs need no lock, a surplus one does nothing and a lost
one is made again. They are written in SQL because Procrastinate's Django connector would turn a
database outage into an error of its own, which callers could not tell from a bug.
"""

from django.db import connection

from reviewhub.core import sql

QUEUE = "reviewhub"
TASK = "reviewhub.advance"
WORKER_SILENCE_SECONDS = 30

_JOB = f"""
    ROW('{QUEUE}', '{TASK}', 0, NULL, NULL, jsonb_build_object('thread_id', {{}}), NULL)
    ::procrastinate_job_to_defer_v1
"""
_DEFER = f"SELECT procrastinate_defer_jobs_v1(ARRAY[{_JOB.format('%s::bigint')}])"
# A job that a worker has fetched does not count: that worker may be frozen.
_DEFER_MISSING = f"""
    SELECT procrastinate_defer_jobs_v1(array_agg({_JOB.format("id")} ORDER BY id)) FROM (
        SELECT id FROM threads_thread WHERE status = 'queued' AND wake_at IS NULL
        EXCEPT
        SELECT (args ->> 'thread_id')::bigint FROM procrastinate_jobs
        WHERE status = 'todo' AND task_name = '{TASK}'
    ) AS missing HAVING count(*) > 0
"""
_DELETE_ABANDONED = f"""
    DELETE FROM procrastinate_jobs WHERE id IN (
        SELECT id FROM procrastinate_jobs
        WHERE status = 'doing' AND worker_id IS NULL AND task_name = '{TASK}'
        FOR UPDATE SKIP LOCKED
    )
"""

# The jobs that this process has finished, until the next sweep. One statement for each would crowd
# the worker's few connections in a burst, and a job whose statement failed would stay for good.
finished: set[int] = set()


def defer(thread_id: int, **_: object) -> None:
    """Add a job to the caller's transaction."""
    sql.execute(_DEFER, [thread_id])


def sweep() -> None:
    """Give a job to every ready thread that lacks one, and delete finished and abandoned jobs."""
    with connection.cursor() as cursor:
        cursor.execute(_DEFER_MISSING)
        cursor.execute(
            "SELECT procrastinate_prune_stalled_workers_v1(%s)", [WORKER_SILENCE_SECONDS]
        )
        cursor.execute(_DELETE_ABANDONED)
        if done := finished.copy():
            cursor.execute("DELETE FROM procrastinate_jobs WHERE id = ANY(%s)", [list(done)])
            finished.difference_update(done)
