import os

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction

from reviewhub.accounts.models import Team
from reviewhub.core import db, sql
from tests.support.postgres import execute
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.postgres, pytest.mark.django_db(transaction=True)]


def test_a_session_ended_for_idling_is_an_outage_and_the_next_query_works():
    with pytest.raises(OperationalError), transaction.atomic(), connection.cursor() as cursor:
        Team.objects.create(slug="lost", name="Lost")
        alive = f"SELECT 1 FROM pg_stat_activity WHERE pid = {cursor.connection.info.backend_pid}"
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 1")
        wait_until(lambda: not execute(os.environ["DATABASE_URL"], alive))
        Team.objects.count()
    db.release()
    assert not Team.objects.exists()


def test_a_connection_to_a_standby_is_an_outage_and_is_not_reused():
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_read_only = on")
    with pytest.raises(OperationalError, match="read-only"):
        Team.objects.create(slug="refused", name="Refused")
    db.release()
    for number in range(15):  # more than the pool holds
        Team.objects.create(slug=f"team-{number}", name="Written")
        db.release()


RENAME = "UPDATE accounts_team SET name = %s WHERE slug = %s"
CLASH = "UPDATE accounts_team SET slug = 'one'"


@pytest.fixture
def names():
    Team.objects.bulk_create(Team(slug=slug, name=slug) for slug in ("one", "two"))
    return lambda: list(Team.objects.order_by("slug").values_list("name", flat=True))


@pytest.mark.parametrize("text", ["'); DROP TABLE accounts_team; --", "\\'\\", "%s $1 é\n", ""])
def test_a_held_write_keeps_text_as_text_and_is_seen_by_the_next_query(names, text):
    with transaction.atomic():
        sql.execute(RENAME, [text, "one"])
        assert names() == [text, "two"]
        sql.execute(RENAME, [text, "two"])
        assert sql.fetch("SELECT name FROM accounts_team") == [(text,), (text,)]
        sql.execute(RENAME, ["last", "one"])
    assert names() == ["last", text]


def test_a_held_write_is_dropped_with_its_transaction(names):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        sql.execute(RENAME, ["undone", "one"])
        raise ZeroDivisionError
    with transaction.atomic():
        sql.execute(RENAME, ["undone", "two"])
        connection.close()
    assert names() == ["one", "two"]


def test_a_held_write_that_fails_fails_the_commit(names):
    with pytest.raises(IntegrityError), transaction.atomic():
        sql.execute(RENAME, ["undone", "one"])
        sql.execute(CLASH)
    assert names() == ["one", "two"]


def test_a_savepoint_undoes_only_its_own_writes(names):
    with transaction.atomic():
        sql.execute(RENAME, ["kept", "one"])
        with pytest.raises(IntegrityError), transaction.atomic():
            sql.execute(RENAME, ["undone", "two"])
            sql.execute(CLASH)
    assert names() == ["kept", "two"]


def test_a_connection_keeps_a_bounded_number_of_statements(names):
    with transaction.atomic():
        for number in range(300):
            sql.execute(f"UPDATE accounts_team SET name = '{number}' WHERE slug = %s", ["one"])
        assert sql.fetch("SELECT count(*) FROM pg_prepared_statements")[0][0] <= 256
    assert names() == ["299", "two"]
