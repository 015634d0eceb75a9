"""reviewhub/runner/jobs.py on the installed Procrastinate. A failure says what to adapt."""

import pytest
from django.db import OperationalError, ProgrammingError, connection, transaction

from reviewhub.approvals.actions import decide
from reviewhub.core import db
from reviewhub.threads.models import Thread
from reviewhub.threads.queues import Queue

pytestmark = [pytest.mark.postgres, pytest.mark.django_db(transaction=True)]

CHANGED = "Procrastinate has changed, so update reviewhub/runner/jobs.py: "


@pytest.fixture
def jobs():
    from reviewhub.runner import jobs  # which cannot be imported on SQLite

    clear = "DELETE FROM procrastinate_jobs"
    query(clear)  # Django does not empty these tables between tests
    yield jobs
    query(clear)


def query(statement, *params):
    with connection.cursor() as cursor:
        cursor.execute(statement, params)
        return [row[0] for row in cursor.fetchall()] if cursor.description else None


def queued():
    return query("SELECT (args ->> 'thread_id')::int FROM procrastinate_jobs ORDER BY id")


def thread(pk, **fields):
    return Thread(pk=pk, team_id=1, agent="ops", **fields)


def test_a_job_is_committed_with_its_transaction_or_not_at_all(jobs):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        jobs.defer(thread(1))
        raise ZeroDivisionError
    with transaction.atomic():
        jobs.defer(thread(2))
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
        jobs.defer(thread(1))
    db.release()
    assert caught.type is error, CHANGED + "its error no longer has psycopg's as its cause."


def test_a_new_job_is_announced(jobs):
    query(f'LISTEN "{jobs.CHANNEL}"')
    heard = []
    connection.connection.add_notify_handler(heard.append)
    jobs.defer(thread(1))
    query("UNLISTEN *")
    assert heard, CHANGED + "it notifies another channel."


def test_jobs_are_fetched_by_queue_and_priority_and_then_swept(jobs):
    first, decided, other = (
        thread(1),
        thread(2, decided=True),
        Thread(pk=3, team_id=2**62, agent="é" * 128),
    )
    for each in (other, first, decided):
        jobs.defer(each)
    assert jobs.lengths() == {Queue.of(each): 1 for each in (first, decided, other)}
    fetched = [jobs.fetch(Queue.of(first)) for _ in range(3)]
    assert fetched == [2, 1, None], CHANGED + "its function for fetching works otherwise."
    assert query("SHOW synchronous_commit") == query(
        "SELECT reset_val FROM pg_settings WHERE name = 'synchronous_commit'"
    )
    jobs.sweep()
    assert queued() == [3], CHANGED + "the sweep's SQL no longer finds fetched jobs."


@pytest.mark.parametrize(
    "loss",
    ["DELETE FROM procrastinate_jobs", "UPDATE procrastinate_jobs SET queue_name = 'reviewhub'"],
    ids=["lost", "from version 0.1"],
)
def test_the_sweep_replaces_a_job_once_and_with_its_priority(jobs, waiting, reviewer, loss):
    decide(reviewer, waiting.requests.get(), "allow_once")
    query(loss)
    jobs.sweep()
    jobs.sweep()
    assert (queued(), query("SELECT priority FROM procrastinate_jobs")) == ([waiting.pk], [1])
    assert [queue.decided for queue in jobs.lengths()] == [True]
