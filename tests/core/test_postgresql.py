import os

import pytest
from django.db import OperationalError, connection, transaction

from reviewhub.accounts.models import Team
from reviewhub.core import db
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
