"""The triggers refuse a change, and verification catches one made without them."""

import pytest
from django.core.management import CommandError
from django.db import IntegrityError, connection, transaction

from reviewhub.audit import chain, guards, stored
from reviewhub.audit.models import AuditEvent
from tests.audit.conftest import audit, write

pytestmark = pytest.mark.usefixtures("five_events")

CHANGES = {
    **{
        column: f"UPDATE audit_event SET \"{column}\" = 'x' WHERE seq = 3"
        for column in (*chain.Header._fields[1:], "detail")
    },
    **{
        column: f"UPDATE audit_event SET {column} = "
        f"(SELECT {column} FROM audit_event WHERE seq = 1) WHERE seq = 3"
        for column in ("at", "salt", "digest", "hash")
    },
    "version": "UPDATE audit_event SET version = 2 WHERE seq = 3",
    "half erased": "UPDATE audit_event SET salt = NULL WHERE seq = 3",
    "deleted": "DELETE FROM audit_event WHERE seq = 3",
    "tail cut": "DELETE FROM audit_event WHERE seq >= 3",
    "reordered": "UPDATE audit_event SET seq = 0 WHERE seq = 3;"
    "UPDATE audit_event SET seq = 3 WHERE seq = 4; UPDATE audit_event SET seq = 4 WHERE seq = 0",
}


def run(sql):
    with connection.cursor() as cursor:
        for statement in sql.split(";"):
            cursor.execute(statement)


def tamper(sql):
    guards.remove(connection)
    run(sql)


def refused(sql):
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        run(sql)


def broken_at(seq, *arguments):
    with pytest.raises(CommandError, match=f"broken at event {seq}:"):
        audit("verify", *arguments)


def emptying(table):
    return f"TRUNCATE {table}" if connection.vendor == "postgresql" else f"DELETE FROM {table}"


def rewind_to(seq):
    tamper(
        f"DELETE FROM audit_event WHERE seq > {seq};"
        f"UPDATE audit_head SET seq = {seq},"
        f" hash = (SELECT hash FROM audit_event WHERE seq = {seq})"
    )


@pytest.mark.parametrize("sql", CHANGES.values(), ids=CHANGES)
def test_a_change_is_refused_and_if_forced_is_named(sql):
    refused(sql)
    assert "intact: 5 events" in audit("verify")
    tamper(sql)
    broken_at(3)


def test_truncation_is_refused_and_if_forced_is_caught(anchor):
    refused(emptying("audit_event"))
    refused(emptying("audit_head"))
    tamper(emptying("audit_event"))
    broken_at(1)
    tamper(emptying("audit_head"))
    broken_at(1, "--anchor", anchor)


def test_the_head_cannot_go_back_unnoticed():
    refused("UPDATE audit_head SET seq = 2")
    tamper("UPDATE audit_head SET seq = 2")
    broken_at(2)
    tamper("DELETE FROM audit_head")
    broken_at(1)


def test_only_an_anchor_catches_a_tail_cut_with_its_head(anchor):
    rewind_to(3)
    assert "intact: 3 events" in audit("verify")
    broken_at(4, "--anchor", anchor)


def test_only_an_anchor_catches_a_recomputed_chain(anchor):
    rewind_to(2)
    for _ in range(4):
        write()
    assert "intact: 6 events" in audit("verify")
    broken_at(5, "--anchor", anchor)


def test_an_anchor_holds_as_the_trail_grows(anchor):
    write()
    assert "anchored up to event 5" in audit("verify", "--anchor", anchor)


def test_the_start_of_a_detail_cannot_be_moved_into_its_salt():
    event = AuditEvent.objects.get(seq=3)
    guards.remove(connection)
    AuditEvent.objects.filter(seq=3).update(salt=bytes(event.salt) + b"{", detail=event.detail[1:])
    broken_at(3)


@pytest.mark.sqlite
@pytest.mark.parametrize("change", ["at = 'soon'", "team = x'00'", "hash = 'text'"])
def test_sqlites_loose_ways_are_covered(change):
    refused("REPLACE INTO audit_event SELECT * FROM audit_event WHERE seq = 3")
    tamper(f"UPDATE audit_event SET {change} WHERE seq = 3")
    broken_at(3)


def test_erasure_removes_the_detail_and_keeps_the_chain(anchor):
    audit("erase", 3, "--reason", "Asked to")
    erased, erasure = AuditEvent.objects.filter(seq__in=[3, 6]).order_by("seq")
    assert (erased.detail, erased.salt) == (None, None)
    assert (erasure.action, erasure.subject, erasure.team) == ("audit.erased", "event:3", "default")
    assert erasure.data == {"reason": "Asked to"}
    assert "6 events, 1 with the detail erased" in audit("verify", "--anchor", anchor)


def test_an_erasure_without_its_event_breaks_the_trail():
    audit("erase", 2, "--reason", "Asked to")
    run("UPDATE audit_event SET detail = NULL, salt = NULL WHERE seq = 3")
    broken_at(3)


def test_an_erasure_during_a_verification_does_not_break_it(monkeypatch):
    def erasing(entries):
        yield next(entries)
        audit("erase", 4, "--reason", "Asked to")
        yield from entries

    monkeypatch.setattr(stored, "BATCH", 2)
    assert stored.verify_database(watch=erasing)[:2] == (6, 1)


@pytest.mark.parametrize(
    ("seq", "reason", "message"),
    [(2, "x", "already erased"), (10**30, "x", "no event"), (3, " ", "Give a reason")],
)
def test_an_erasure_that_cannot_be_made_says_why(seq, reason, message):
    audit("erase", 2, "--reason", "Asked to")
    with pytest.raises(CommandError, match=message):
        audit("erase", seq, "--reason", reason)
    assert AuditEvent.objects.count() == 6
