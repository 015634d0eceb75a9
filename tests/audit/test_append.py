from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from django.db import connection, transaction

from reviewhub.audit import stored, trail
from reviewhub.audit.models import AuditEvent
from reviewhub.core import bus
from reviewhub.core.postgresql import prepared
from tests.audit.conftest import PERSON, write
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db


def actions():
    return [(event.seq, event.action) for event in trail.follow(0)]


def test_an_event_cannot_be_recorded_outside_an_action():
    with pytest.raises(RuntimeError, match="inside trail"):
        trail.record(PERSON, "a")


def test_events_are_appended_by_the_outermost_action():
    with trail.action():
        write("inner")
        trail.record(PERSON, "outer")
        assert actions() == []
    assert actions() == [(1, "inner"), (2, "outer")]


def test_a_failed_block_leaves_no_event_and_no_gap():
    with suppress(KeyError), trail.action():
        write("lost with its action")
        raise KeyError
    with suppress(KeyError), transaction.atomic():
        write("lost with its transaction")
        raise KeyError
    with trail.action():
        with suppress(KeyError), trail.action():
            trail.record(PERSON, "lost with its block")
            raise KeyError
        trail.record(PERSON, "kept")
    assert actions() == [(1, "kept")]


def test_awkward_values_are_kept_and_verify():
    text = "nul\0 half\ud800 %s \u2028 😀\r\n"
    at = datetime(2030, 1, 1, tzinfo=UTC)
    write(subject=text, thread="😀" * 5000, detail={"text": text, "n": float("inf"), "at": at})
    event = AuditEvent.objects.get()
    assert event.data == {"text": text, "n": "Infinity", "at": "2030-01-01T00:00:00.000000Z"}
    assert event.subject == "nul\\u0000 half\\ud800 %s \u2028 😀\\u000d\\u000a"
    assert stored.verify_database().events == 1


def test_follow_returns_what_came_after(five_events):
    assert [event.seq for event in trail.follow(2, limit=2)] == [3, 4]
    assert trail.follow(5) == []


def test_an_append_is_one_statement_on_postgresql(django_assert_num_queries):
    savepoint = 2
    statements = 1 if connection.vendor == "postgresql" else 3
    with django_assert_num_queries(savepoint + statements), trail.action():
        trail.record(PERSON, "a")


@pytest.mark.django_db(transaction=True)
def test_writers_at_once_make_one_chain():
    def writer(_):
        try:
            for _ in range(15):
                write()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer, range(4)))
    assert stored.verify_database().events == 60


@pytest.mark.django_db(transaction=True)
def test_a_commit_callback_may_start_its_own_action():
    with trail.action():
        trail.record(PERSON, "first")
        transaction.on_commit(lambda: write("second"))
    assert actions() == [(1, "first"), (2, "second")]


@pytest.mark.django_db(transaction=True)
def test_listeners_hear_of_an_append():
    heard = []
    listener = bus.Listener(lambda: heard.append("trail"))
    listener.start()
    try:
        wait_until(lambda: "trail" in heard)
        heard.clear()
        write()
        wait_until(lambda: "trail" in heard)
    finally:
        listener.stop()
    if connection.vendor == "postgresql":
        assert heard == ["trail"]


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
def test_the_head_is_let_go_without_another_word_from_a_writer_that_might_freeze(monkeypatch):
    sent, send = [], prepared.send
    monkeypatch.setattr(
        prepared, "send", lambda line, batch: sent.append(batch.copy()) or send(line, batch)
    )
    with trail.action():
        trail.record(PERSON, "a")
        trail.record(PERSON, "b")
    assert [[each.split()[0] for each in batch] for batch in sent] == [
        [b"EXECUTE", b"EXECUTE", b"COMMIT"]
    ]
    assert trail.head().seq == 2
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        write("inside a transaction that is not the trail's to commit")
        raise ZeroDivisionError
    assert trail.head().seq == 2
