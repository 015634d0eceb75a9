import pytest
from django.db import connection

from reviewhub.audit import trail
from reviewhub.core import bus
from reviewhub.runtime.basics.actors import CLOCK
from tests.support.waiting import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def heard(monkeypatch):
    """What a listener hears after its opening round, with the slow poll out of the way."""
    monkeypatch.setattr(bus, "SLOW_POLL_SECONDS", 3600)
    heard = []
    listener = bus.Listener(lambda: heard.append("trail"), heard.append)
    listener.start()
    wait_until(lambda: "trail" in heard)
    heard.clear()
    yield heard
    listener.stop()


def text_of(heard, thread):
    text = ""
    for item in list(heard):
        if isinstance(item, bus.Hint) and (item.thread, item.kind) == (thread, "text"):
            assert item.offset in (0, len(text))
            text = text[: item.offset] + item.text
    return text


def test_an_event_is_heard_after_the_commit_and_not_before(heard):
    with trail.action():
        trail.record(CLOCK, "anything")
        bus.hint("t", "moved")
        wait_until(lambda: bus.Hint("t", "moved") in heard)
        assert "trail" not in heard
    wait_until(lambda: "trail" in heard)


def test_long_and_awkward_text_arrives_whole_and_in_order(heard):
    pieces = ["plain ", "\x00\ud800\u2028\n'", "\U0001f600" * 3000, "end"]
    offset = 0
    for piece in pieces:
        bus.hint("t", "text", piece, offset)
        bus.hint("other", "moved")
        offset += len(piece)
    wait_until(lambda: text_of(heard, "t") == "".join(pieces))


def test_offset_zero_starts_the_text_afresh(heard):
    bus.hint("t", "text", "first try")
    bus.hint("t", "text", "second")
    wait_until(lambda: text_of(heard, "t") == "second")


def test_a_failing_callback_does_not_end_the_listener():
    calls = []

    def fail():
        calls.append("trail")
        raise RuntimeError

    listener = bus.Listener(fail, calls.append)
    listener.start()
    try:
        wait_until(lambda: calls)
        bus.hint("t", "moved")
        wait_until(lambda: bus.Hint("t", "moved") in calls)
    finally:
        listener.stop()


@pytest.mark.postgres
def test_a_listener_reconnects_and_reports_the_trail(heard):
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND query LIKE 'LISTEN%'"
        )
    wait_until(lambda: "trail" in heard)
    bus.hint("t", "moved")
    wait_until(lambda: bus.Hint("t", "moved") in heard)
