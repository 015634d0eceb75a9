import re
from datetime import UTC, datetime

import pytest
from django.db import connection

from reviewhub.accounts import auditing
from reviewhub.audit import guards, query, trail, verdicts
from reviewhub.audit.models import AuditEvent
from reviewhub.audit.query import Filters
from reviewhub.refusals import Forbidden, Invalid, NotFound
from reviewhub.runtime.basics.actors import RUNNER, Actor
from tests.audit.conftest import write


@pytest.fixture(autouse=True)
def events(db):
    said = {"reason": 'Said "100%" in C:\\temp'}
    write("request.denied", team="default", agent="ops", tool="push", thread="t1", detail=said)
    write("call.started", Actor("rule", "1", "zoë"), team="default", tool="read", call="c2")
    write("request.allowed", team="other", agent="mail", thread="t2")
    write("user.signed_in", Actor("person", "2", "kim"))


def numbers(events):
    return sorted(event.seq for event in events)


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"team": "other"}, [3]),
        ({"person": "zoë"}, [1, 3]),
        ({"actor_kind": "rule"}, [2]),
        ({"agent": "ops"}, [1]),
        ({"tool": "read"}, [2]),
        ({"outcome": "allowed"}, [2, 3]),
        ({"action": "user.signed_in"}, [4]),
        ({"thread": "t2"}, [3]),
        ({"call": "c2"}, [2]),
        ({"person": "zoë", "team": "default"}, [1]),
        ({"search": '"100%" IN c:\\'}, [1]),
        ({"search": "%"}, [1]),
        ({"search": "KIM"}, [4]),
        ({"search": "\0\ud800", "tool": "\0", "team": "\0"}, []),
    ],
)
def test_filters(filters, found):
    assert numbers(query.find(Filters(**filters), None).rows) == found


def test_an_unknown_outcome_is_named():
    with pytest.raises(Invalid, match="outcome must be one of"):
        Filters(outcome="alowed")


def test_paging_is_not_moved_by_new_events():
    first = query.page(AuditEvent.objects.all(), limit=2)
    write()
    second = query.page(AuditEvent.objects.all(), limit=2, cursor=first.next)
    assert [event.seq for event in first.rows + second.rows] == [4, 3, 2, 1]
    assert second.next is None
    onward = query.page(AuditEvent.objects.all(), limit=1, cursor=3, newest_first=False)
    assert (numbers(onward.rows), onward.next) == ([4], 4)


@pytest.mark.parametrize("newest_first", [True, False])
def test_paging_by_time_misses_no_event_when_clocks_disagree(newest_first):
    guards.remove(connection)
    for seq, hour in [(1, 9), (2, 8), (3, 9), (4, 7)]:
        AuditEvent.objects.filter(seq=seq).update(at=datetime(2030, 1, 1, hour, tzinfo=UTC))
    seen, cursor = [], None
    for _ in range(4):
        found, cursor = query.page(
            AuditEvent.objects.all(),
            cursor=cursor,
            limit=1,
            newest_first=newest_first,
            by_time=True,
        )
        seen += numbers(found)
    assert (seen, cursor) == ([3, 1, 2, 4] if newest_first else [4, 2, 1, 3], None)


@pytest.mark.parametrize("newest_first", [True, False])
@pytest.mark.parametrize("limit", [3, 100])
def test_paging_one_agents_events_misses_none_between_stretches(newest_first, limit):
    with trail.action():
        for n in range(520):
            trail.record(RUNNER, "thread.done", agent="busy" if n % 256 > 240 else "other")
    events, seen, cursor = query.select(Filters(agent="busy"), None), [], None
    while cursor or not seen:
        found, cursor = query.page(events, cursor=cursor, limit=limit, newest_first=newest_first)
        seen += [event.seq for event in found]
    assert seen == sorted([*range(246, 261), *range(502, 517)], reverse=newest_first)


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("filters", "index"),
    [
        (Filters(team="t"), "team"),
        (Filters(agent="a"), "agent"),
        (Filters(tool="t"), "tool"),
        (Filters(person="p"), "person"),
        (Filters(outcome="expired"), "action"),
        (Filters(actor_kind="hook"), "kind"),
    ],
)
def test_postgresql_gets_the_order_from_the_filters_own_index(filters, index):
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_sort = off")  # so few rows would simply be sorted
    plan = query.select(filters, None).reverse()[:50].explain()
    assert f"Index Scan Backward using audit_event_{index} " in plan


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("filters", "index"),
    [
        (Filters(), "team"),
        (Filters(call="c", thread="t", agent="a"), "call"),
        (Filters(thread="t", tool="a"), "thread"),
        (Filters(person="p", agent="a"), "person"),
        (Filters(outcome="expired", agent="a"), "action"),
        (Filters(outcome="allowed", agent="a"), "agent"),
        (Filters(actor_kind="hook"), "kind"),
        (Filters(until=datetime(2030, 1, 1, tzinfo=UTC), agent="a"), "at"),
    ],
)
def test_sqlite_uses_the_narrowest_index(filters, index):
    events = query.select(filters, ["default"]).order_by("-at" if filters.dated else "-seq")
    assert f"INDEX audit_event_{index} " in events.explain()


@pytest.mark.sqlite
@pytest.mark.parametrize("outcome", ["allowed", "denied"])
def test_sqlite_looks_for_echoes_only_among_the_calls_own_events(outcome):
    plan = query.select(Filters(outcome=outcome), ["default"]).explain()
    lookups = re.findall(r"(?:SCAN|SEARCH) \w+ .*", plan)
    assert [each for each in lookups if "INDEX audit_event_call " not in each] == lookups[:1]
    assert "INDEX audit_event_action " in lookups[0]


@pytest.mark.parametrize("as_of", [2, 2**63 - 1])
def test_a_verdict_is_looked_up_by_its_call_at_any_place_in_the_trail(as_of):
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET LOCAL enable_seqscan = off")  # or so few rows are all read
    plan = verdicts.among(AuditEvent.objects.filter(seq=2), as_of=as_of).explain()
    assert set(re.findall(r"audit_event_\w+", plan)) - {"audit_event_pkey"} == {"audit_event_call"}
    assert "MULTI-INDEX" not in plan and "BitmapOr" not in plan


@pytest.mark.sqlite
def test_events_without_a_call_are_not_compared_with_each_other():
    with trail.action():
        for _ in range(300):
            trail.record(RUNNER, "thread.done")
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 300)
    try:
        assert verdicts.among(AuditEvent.objects.all()).count() == 304
    finally:
        connection.connection.set_progress_handler(None, 0)
    assert len(steps) < 50  # of SQLite's instructions for each event


def test_each_role_sees_its_share(lead, team_admin, superuser, reviewer, program):
    assert numbers(auditing.events_for(lead, Filters())) == [1, 2]
    assert numbers(auditing.events_for(team_admin, Filters())) == [1, 2, 4]
    assert numbers(auditing.events_for(superuser, Filters())) == [1, 2, 3, 4]
    for reach in (Filters(team="other"), Filters(thread="t2"), Filters(search="mail")):
        assert query.find(reach, auditing.audited_teams(lead)).rows == []
    for user in (reviewer, program):
        with pytest.raises(Forbidden, match="lead or auditor role"):
            auditing.events_for(user, Filters())


def test_erasing_needs_an_admin_of_the_events_team(lead, team_admin, superuser):
    for user, seq, refusal in [
        (lead, 1, Forbidden),
        (team_admin, 3, NotFound),
        (team_admin, 4, Forbidden),
    ]:
        with pytest.raises(refusal):
            auditing.erase_detail(user, seq, "Asked to")
    auditing.erase_detail(team_admin, 1, "Asked to")
    auditing.erase_detail(superuser, 4, "Asked to")
    assert numbers(AuditEvent.objects.filter(detail=None)) == [1, 4]
