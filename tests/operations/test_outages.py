"""A full disk or a lost database fails the request, says so, and loses nothing."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import psycopg
import pytest
from django.db import OperationalError, connection
from django.test import Client

from reviewhub.accounts.models import Token
from reviewhub.audit import stored
from reviewhub.operations.outages import DISK_FULL, outage_behind
from tests.support import postgres
from tests.support.hub import Hub
from tests.support.waiting import wait_until


@pytest.mark.sqlite
def test_a_full_disk_fails_the_write_says_so_and_loses_nothing(transactional_db, reviewer):
    client = Client(raise_request_exception=False)
    client.force_login(reviewer)

    def add_token(accept):
        form = {"name": "laptop", "days": 7}
        return client.post("/accounts/tokens/", form, headers={"Accept": accept})

    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA max_page_count = 1")  # the file may not grow: SQLITE_FULL
    try:
        acknowledged = 0
        while (response := add_token("*/*")).status_code < 400 and acknowledged < 200:
            acknowledged += 1
        assert (response.status_code, response.json()["error"]) == (507, "disk_full")
        assert "The disk is full" in add_token("text/html").text
        assert client.get("/accounts/tokens/").status_code == 200
    finally:
        connection.close()
    assert Token.objects.count() == stored.verify_database().events == acknowledged
    assert add_token("*/*").status_code < 400


def test_postgresqls_full_disk_is_recognised_and_a_bug_is_not():
    error = OperationalError()
    error.__cause__ = psycopg.errors.DiskFull()
    assert outage_behind(error) is DISK_FULL
    assert outage_behind(KeyError()) is None


def test_an_unmigrated_database_is_not_ready(db, client):
    assert client.get("/healthz").status_code == 200
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM django_migrations WHERE app = 'threads'")
    assert client.get("/healthz").json()["message"] == "The database needs `migrate`."
    assert client.get("/readyz").status_code == 503
    assert client.get("/livez").status_code == 200


@pytest.mark.postgres
def test_a_web_process_reports_an_outage_and_rides_out_a_restart():
    with postgres.Postgres() as server, Hub(database=server.url()) as hub:
        hub.start(runners=0)
        limits = httpx2.Limits(max_keepalive_connections=0)
        with httpx2.Client(base_url=hub.url, trust_env=False, timeout=60, limits=limits) as http:

            def burst():
                with ThreadPoolExecutor(40) as pool:
                    return {each.status_code for each in pool.map(http.get, ["/healthz"] * 200)}

            assert burst() == {200}
            count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'reviewhub'"
            assert postgres.execute(server.url(), count)[0][0] <= 13

            server.restart("immediate")  # every pooled connection is now dead
            assert http.get("/healthz").status_code == 200

            server.stop()
            assert http.get("/healthz").status_code == 503
            assert http.get("/livez").status_code == 200
            with ThreadPoolExecutor() as pool:
                headers = {"Authorization": "Bearer any"}
                waiting = pool.submit(http.get, "/metrics", headers=headers)
                server.start()
                assert waiting.result().status_code == 401
            wait_until(lambda: http.get("/healthz").status_code == 200)


@pytest.mark.postgres
def test_a_request_that_outlasts_the_outage_is_told_why(transactional_db, reviewer):
    client = Client(raise_request_exception=False)
    client.force_login(reviewer)
    connection.close()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "patience", 0)
        patch.setattr(connection.pool, "timeout", 0)
        page = client.get("/accounts/profile/", headers={"Accept": "text/html"})
        reply = client.get("/accounts/profile/")
    assert page.status_code == 503
    assert "The database is unavailable" in page.text
    assert reply.json()["error"] == "database_unavailable"
