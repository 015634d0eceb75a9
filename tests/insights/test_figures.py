import random
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from reviewhub import Agent, tool
from reviewhub.audit import trail
from reviewhub.dashboard.insights import panels
from reviewhub.insights import rollups, waits
from reviewhub.insights.models import Position
from reviewhub.insights.report import report
from reviewhub.runtime.basics.actors import CLOCK, Actor
from reviewhub.testing import call
from reviewhub.threads.models import Thread

pytestmark = pytest.mark.django_db

NOON = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - timedelta(days=2)


@tool
def push(service: str) -> str:
    """Push a config."""
    return "pushed"


@tool(read_only=True)
def look() -> str:
    """Read a config."""
    return "seen"


ops = Agent("ops", instructions="Operate.", tools=[push, look])


def happen(action, actor, at=NOON, team="default", tool="push", **detail):
    with patch.object(trail, "datetime", wraps=datetime) as clock, trail.action():
        clock.now.return_value = at
        trail.record(actor, action, team=team, agent="ops", tool=tool, detail=detail)


def decisions(name, count=1, *, gap=600, decision="allow_once", at=NOON, **fields):
    action = "request.denied" if decision == "deny" else "request.allowed"
    fields = {"kind": "approval", "source": "gate", "waited": 300, "decision": decision, **fields}
    for index in range(count):
        happen(action, Actor("person", name, name), at + timedelta(seconds=gap * index), **fields)


def figures(days=7):
    assert rollups.catch_up() == 0
    return report(["default"], days)


def test_each_call_of_a_real_thread_is_counted_once(inline, reviewer):
    pushes = [call(push, service=name) for name in "abcd"]
    script = [call(look), pushes[0], pushes[1:3], pushes[3], "done"]
    thread = inline.start(reviewer, ops, "go", model=script)
    inline.decide(reviewer, inline.pending(thread)[0], "deny")
    inline.decide(reviewer, inline.pending(thread)[0], "allow_session")
    assert inline.status(thread) == "done"
    found = figures()
    counts = found.total.counts
    assert [counts[key] for key in ("raised", "person", "grant", "tool")] == [3, 2, 2, 1]
    assert (found.total.automatic, found.total.gated) == (2, 4)
    for outcomes, expected in [
        (found.tools["push"], (3, 1)),
        (found.agents["ops"], (4, 1)),
        (found.reviewers["reviewer"], (1, 1)),
    ]:
        assert (outcomes["allowed"], outcomes["denied"]) == expected


def test_a_threads_tokens_are_counted_as_they_grow(inline, reviewer):
    thread = inline.start(reviewer, ops, "go", model=[call(push, service="a"), "done"])
    Thread.objects.update(input_tokens=1000, cache_read_tokens=70)
    assert figures().total.counts["input"] == 1000
    Thread.objects.update(input_tokens=1500)
    inline.decide(reviewer, inline.pending(thread)[0])
    thread.refresh_from_db()
    found = figures()
    assert found.total.counts["input"] == thread.input_tokens >= 1500
    assert found.agents["ops"]["cache_read"] == thread.cache_read_tokens
    thread.delete()
    assert figures().total == found.total


def test_a_bar_of_tokens_holds_the_cached_ones_once(inline, reviewer):
    inline.start(reviewer, ops, "go", model=["done"])
    counts = {"input": 900, "output": 10, "cache_read": 500, "cache_write": 300}
    Thread.objects.update(**{f"{kind}_tokens": count for kind, count in counts.items()})
    (row,) = panels._table(figures().agents, panels._TOKENS).rows
    assert row.figures[:4] == ["100", "10", "300", "500"]


def test_percentiles_are_within_five_percent():
    draw = random.Random(1)
    seconds = sorted(1 + draw.lognormvariate(4, 2) for _ in range(200))
    for waited in draw.sample(seconds, 200):
        decisions("ann", waited=waited)
    total = figures().total
    assert total.waited(0.5) == pytest.approx(seconds[99], rel=0.05)
    assert total.waited(0.95) == pytest.approx(seconds[189], rel=0.05)
    assert waits.percentile({}, 0.5) is None


def test_an_expiry_is_the_clocks_outcome():
    happen("request.expired", CLOCK, kind="approval", waited=60, decision="")
    found = figures()
    assert (found.tools["push"]["expired"], found.total.automatic, found.reviewers) == (1, 1, {})


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", "America/Los_Angeles", "Pacific/Kiritimati"])
def test_days_are_the_readers(zone):
    with timezone.override(zone):
        midnight = timezone.localtime().replace(hour=0, minute=0, second=0) - timedelta(days=6)
        for minutes in (-1, 1, 23 * 60 + 59, 24 * 60 + 1):
            decisions("ann", at=midnight + timedelta(minutes=minutes))
        found = figures()
    assert [day.counts["person"] for day in found.days.values()] == [2, 1, 0, 0, 0, 0, 0]
    assert found.tools["push"]["allowed"] == 3


def test_two_counters_at_once_count_an_event_once():
    rollups.catch_up()
    decisions("ann", 3)
    slower = Position.objects.get()
    rollups.catch_up()
    rollups._count_batch(slower)
    assert figures().total.counts["person"] == 3


def test_rubber_stamping_is_fast_and_uniform():
    decisions("instant", 20, waited=1)
    decisions("backlog", 20, gap=1, waited=3600)
    decisions("careful", 20)
    decisions("new", 19, waited=1)
    decisions("choosy", 20, waited=1)
    decisions("choosy", 2, waited=1, decision="deny")
    assert figures().rubber_stampers == ["backlog", "instant"]


def test_the_page_shows_a_lead_their_own_teams(client, lead, reviewer, stranger):
    decisions("<ann>", 20, waited=2)
    client.force_login(reviewer)
    assert client.get(reverse("insights")).status_code == 403
    client.force_login(stranger)
    assert "Nothing to show" in client.get(reverse("insights")).text
    assert client.get(reverse("insights"), {"team": "default"}).status_code == 404
    client.force_login(lead)
    assert client.get(reverse("insights"), {"days": "-1"}).status_code == 422
    page = client.get(reverse("insights")).text
    for said in (
        "&lt;ann&gt;</b> allowed 20 of 20",
        reverse("rule-suggestions"),
        "By a person: 20<",
        ">2s<",
    ):
        assert said in page
    assert " style=" not in page


def test_the_page_admits_to_a_backlog(client, lead, monkeypatch):
    monkeypatch.setattr(rollups, "BATCH", 2)
    decisions("ann", 5)
    client.force_login(lead)
    assert "newest 3 events are not counted yet" in client.get(reverse("insights")).text


def test_the_page_reads_rollups_and_never_the_trail(client, lead):
    client.force_login(lead)
    counts = []
    for events in (20, 90):
        decisions(f"reviewer{events}", events, gap=1800)
        rollups.catch_up()
        with CaptureQueriesContext(connection) as queries:
            client.get(reverse("insights"))
        assert not any("audit_event" in query["sql"] for query in queries)
        assert sum("insights_rollup" in query["sql"] for query in queries) == 2
        counts.append(len(queries))
    assert counts == [10, 10]
