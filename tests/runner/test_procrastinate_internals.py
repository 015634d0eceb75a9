"""reviewhub/runner/jobs.py on the installed Procrastinate. A failure says what to adapt."""

import asyncio
import inspect

import pytest
from django.db import OperationalError, ProgrammingError, connection, transaction

from reviewhub.core import db
from reviewhub.threads.models import Thread

pytestmark = [pytest.mark.postgres, pytest.mark.django_db(transaction=True)]

CHANGED = "Procrastinate has changed, so update reviewhub/runner/jobs.py: "


@pytest.fixture
def jobs(monkeypatch):
    from reviewhub.runner import jobs  # which cannot be imported on SQLite

    monkeypatch.setattr(jobs, "_finished", set())
    clear = "DELETE FROM procrastinate_jobs; DELETE FROM procrastinate_workers"
    query(clear)  # Django does not empty these tables between tests
    yield jobs
    query(clear)


def query(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return [row[0] for row in cursor.fetchall()] if cursor.description else None


def queued():
    return query("SELECT (args ->> 'thread_id')::int FROM procrastinate_jobs ORDER BY id")


def work(jobs):
    """Run a real worker until the queue is empty. Returns the threads that it was offered."""
    from procrastinate import PsycopgConnector

    params = connection.get_connection_params()
    params = {k: v for k, v in params.items() if k not in ("context", "cursor_factory")}
    app, offered = jobs.worker_app(), []

    @app.task(name=jobs.TASK, queue=jobs.QUEUE)
    async def advance(thread_id):
        offered.append(thread_id)

    async def run():
        async with app.open_async():
            await app.run_worker_async(wait=False, install_signal_handlers=False)

    with app.replace_connector(PsycopgConnector(kwargs=params, min_size=1)):
        asyncio.run(run())
    return offered


def test_a_job_is_committed_with_its_transaction_or_not_at_all(jobs):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        jobs.defer(1)
        raise ZeroDivisionError
    with transaction.atomic():
        jobs.defer(2)
    assert queued() == [2], CHANGED + "deferring no longer uses Django's connection."


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("SET TRANSACTION READ ONLY", OperationalError),
        ("SET LOCAL search_path = nowhere", ProgrammingError),
    ],
)
def test_an_outage_and_a_bug_raise_djangos_own_errors(jobs, fault, error):
    with pytest.raises(Exception) as caught, transaction.atomic():
        query(fault)
        jobs.defer(1)
    db.release()
    assert caught.type is error, CHANGED + "its error no longer has psycopg's as its cause."


def test_the_worker_leaves_finished_jobs_to_the_sweep(jobs):
    jobs.defer(7)
    assert work(jobs) == [7]
    assert len(jobs._finished) == 1, CHANGED + "the worker no longer calls our finish_job."
    jobs.sweep()
    assert queued() == [], CHANGED + "the sweep's SQL no longer finds finished jobs."


def test_the_sweep_deletes_a_dead_workers_job_and_keeps_a_live_ones(jobs):
    for thread, silence in ((1, "1 hour"), (2, "-1 hour")):
        jobs.defer(thread)
        add = "INSERT INTO procrastinate_workers (last_heartbeat) VALUES (now() - %s::interval)"
        [worker] = query(f"{add} RETURNING id", silence)
        take = "UPDATE procrastinate_jobs SET status = 'doing', worker_id = %s"
        query(f"{take} WHERE status = 'todo'", worker)
    assert work(jobs) == []
    jobs.sweep()
    assert queued() == [2], CHANGED + "a starting worker no longer clears dead ones' worker_id."


def test_the_sweep_replaces_a_lost_job_once(jobs, waiting):
    query("DELETE FROM procrastinate_jobs")
    Thread.objects.update(status="queued")
    jobs.sweep()
    jobs.sweep()
    assert queued() == [waiting.pk]


@pytest.mark.parametrize("name", ["listen_for_jobs", "fetch_job", "finish_job"])
def test_the_methods_that_we_override_are_still_the_workers(jobs, name):
    from procrastinate import manager, worker

    theirs, ours = (getattr(each, name, None) for each in (manager.JobManager, jobs._Manager))
    assert theirs and f".{name}" in inspect.getsource(worker), CHANGED + f"{name} is not used."
    assert list(inspect.signature(theirs).parameters) == list(inspect.signature(ours).parameters), (
        CHANGED + f"{name} takes other arguments."
    )
