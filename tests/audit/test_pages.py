import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from html import unescape
from typing import TypedDict

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import strip_tags

from reviewhub import START, Agent, Graph, Preview, ask_user, confirm, tool
from reviewhub.approvals.actions import delete_rule, expire_request, save_rule
from reviewhub.approvals.models import ApprovalRequest, Rule
from reviewhub.audit import guards, sentences, trail
from reviewhub.audit.actions import erase_detail
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.audit.lines import Line
from reviewhub.runner.actions import edit_state
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.audit.conftest import PERSON, write


def describe(**arguments):
    return Preview("Restarts the service", rollback="Push the old one", diff="-old\n+new\n")


@tool(risk="high", secret=["password"], preview=describe)
def push(service: str, password: str = "hunter2-hunter2") -> str:
    """Push a config."""
    return f"pushed {service}"


ops = Agent("ops", instructions="Operate.", tools=[push])


@pytest.fixture
def read(client, lead):
    """The words of a page, as the lead sees it."""
    client.force_login(lead)

    def words(name, *args, status=200, **query):
        response = client.get(reverse(name, args=args), query)
        assert response.status_code == status
        main = response.text.partition("<main")[2].replace("</d", " </d").replace("</p", " </p")
        return " ".join(unescape(strip_tags(main)).split())

    return words


@pytest.fixture
def waiting(inline, reviewer):
    script = [call(push, service="api"), call(push, service="web"), "done"]
    return inline.pending(inline.start(reviewer, ops, "go", model=script))[0]


def test_the_trail_reads_as_sentences(read, inline, reviewer, waiting):
    inline.decide(reviewer, waiting, "deny", reason="Not on a Friday")
    page = read("audit-events")
    for said in ("reviewer started a thread of ops", "ops asked to run push"):
        assert said in page
    assert "reviewer denied push Not on a Friday" in page
    assert "asked to run" not in read("audit-events", outcome="denied")
    assert "No events match" in read("audit-events", person="nobody")


def test_every_action_has_a_sentence():
    assert set(sentences._SENTENCES) == set(Action)


def test_a_requests_kind_chooses_the_wording_before_its_decision_does():
    detail = json.dumps({"kind": "breakpoint", "decision": "allow_once"})
    event = AuditEvent(action="request.allowed", actor_name="Ann", agent="ops", detail=detail)
    assert strip_tags(Line(event).sentence) == "Ann let ops go on"


def test_every_sentence_survives_an_erased_detail_and_markup(db):
    for action in [*Action, "{odd}<i>"]:
        event = AuditEvent(action=action, actor_kind="person", actor_name="<i>", tool="<i>")
        event.agent = event.subject = "a:<i>"
        sentence = Line(event).sentence
        assert strip_tags(sentence).strip()
        assert "<i>" not in sentence


def test_a_story_holds_the_card_the_edit_and_the_result(read, inline, reviewer, waiting):
    inline.decide(reviewer, waiting, arguments={**waiting.arguments, "service": "db"})
    Thread.objects.all().delete()
    page = read("audit-call", waiting.story)
    for said in (
        "High risk",
        "Impact Restarts the service",
        "+new",
        "Edited service Original api Edited db",
        "push started, allowed by reviewer",
        "Result pushed db",
        "Version v1",
    ):
        assert said in page
    assert "hunter2" not in page


def test_a_story_holds_every_vote(read, inline, reviewer, second_reviewer, waiting):
    ApprovalRequest.objects.update(approvals_needed=2)
    waiting.refresh_from_db()
    inline.decide(reviewer, waiting, reason="Looks right")
    inline.decide(second_reviewer, waiting)
    page = read("audit-call", waiting.story)
    assert page.index("reviewer voted to allow push") < page.index("second allowed push once")
    assert "Looks right" in page


@pytest.mark.parametrize(("effect", "said"), [("deny", "denied by"), ("ask", "Asked by")])
def test_a_story_names_the_rule_version(read, inline, reviewer, team, effect, said):
    Rule.objects.create(team=team, name="Freeze", effect=effect, tool="push", version=3)
    inline.start(reviewer, ops, "go", model=[call(push, service="api"), "done"])
    page = read("audit-call", AuditEvent.objects.get(tool="push").call)
    assert re.search(rf"{said} the rule \W?Freeze\D+3", page), page


def test_a_granted_call_names_its_granter_even_after_erasure(read, inline, reviewer, waiting):
    inline.decide(reviewer, waiting, "allow_session")
    granted = AuditEvent.objects.get(actor_kind="grant")
    AuditEvent.objects.update(detail=None, salt=None)
    assert granted.call != waiting.story
    assert "reviewer gave this grant" in read("audit-call", granted.call)
    assert "detail was erased" in read("audit-call", waiting.story)


def test_only_the_teams_leads_get_in(client, reviewer, stranger, waiting):
    seq = trail.head().seq
    mine = [reverse("audit-call", args=[waiting.story]), reverse("audit-event", args=[seq])]
    names = ("export", "export-calls", "events", "rules", "integrity")
    lists = [reverse("audit"), *(reverse(f"audit-{name}") for name in names)]
    assert {client.get(url).status_code for url in mine + lists} == {302}
    client.force_login(reviewer)
    assert {client.get(url).status_code for url in mine + lists} == {403}
    client.force_login(stranger)
    assert {client.get(url).status_code for url in mine} == {404}
    assert not any(
        b">push<" in (text := client.get(url).getvalue()) or b",push," in text for url in lists
    )
    assert client.get(lists[1], {"team": "default"}).status_code == 422


def test_dates_are_the_readers_days(read, lead):
    write(team="default", tool="late_in_utc")
    guards.remove(connection)
    AuditEvent.objects.update(at=datetime(2030, 1, 1, 20, tzinfo=UTC))
    lead.timezone = "Asia/Tokyo"
    lead.save()
    assert "2 Jan 2030, 05:00" in read("audit-events", since="2030-01-02", until="2030-01-02")
    assert "late_in_utc" not in read("audit-events", until="2030-01-01")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"since": "01/02/2030"}, "From: Write the date like"),
        ({"until": "9999-12-31"}, "To: Choose a year"),
        ({"since": "2030-01-02", "until": "2030-01-01"}, "before the From date"),
        ({"outcome": "alowed"}, "Outcome: Select a valid choice"),
        ({"search": "\0"}, "Null characters"),
        ({"persn": "ann"}, "no filter called 'persn'. Did you mean 'person'?"),
        ({"tool": ["a", "b"]}, "tool is given twice"),
        ({"before": "x"}, "before must be a number"),
        ({"before": "9" * 30}, "before must be a number"),
    ],
)
def test_a_bad_filter_is_named(read, query, message):
    assert message in read("audit-events", status=422, **query)


def test_paging_keeps_the_filters(read, client):
    for number in range(110):
        write(team="default", tool=f"tool{number % 2}")
    first = client.get(reverse("audit-events"), {"tool": "tool0"})
    assert 'href="?before=11&amp;tool=tool0"' in first.text
    assert read("audit-events", before=11, tool="tool0").count("allowed tool0") == 5


def test_an_export_follows_the_filters_and_is_recorded(read, client):
    for team, name in [("default", "a"), ("default", "b"), ("other", "a"), ("", "a")]:
        write(team=team, tool=name)
    response = client.get(reverse("audit-export"), {"format": "jsonl", "tool": "a"})
    assert response["Content-Disposition"].startswith("attachment")
    assert [json.loads(line)["seq"] for line in response.getvalue().splitlines()] == [1]
    assert "lead exported the trail" in read("audit-events")


def test_an_export_does_not_find_its_own_event(read, client, superuser, other_team):
    write(team="default", detail={"reason": "Zanzibar"})
    client.force_login(superuser)
    response = client.get(reverse("audit-export"), {"format": "jsonl", "search": "zanzibar"})
    assert [json.loads(line)["seq"] for line in response.getvalue().splitlines()] == [1]
    noted = AuditEvent.objects.filter(action="audit.exported").values_list("team", flat=True)
    assert sorted(noted) == ["", "default", "other"]
    assert client.get(reverse("audit-export"), {"serch": "zanzibar"}).status_code == 422


def test_an_old_link_to_events_still_shows_them(read, client):
    for query in ("search=rm", "action=call.started", "outcome=finished"):
        assert client.get(f"/audit/?{query}").url == f"/audit/events/?{query}"


def test_the_rules_of_a_day_include_those_since_changed_or_deleted(read, superuser, other_team):
    def on(day):
        guards.remove(connection)
        AuditEvent.objects.filter(seq=trail.head().seq).update(
            at=datetime(2020, 1, day, 12, tzinfo=UTC)
        )

    rule = save_rule(superuser, Spec("Freeze", "default", "deny", tool="first", outside=True))
    on(2)
    rule = save_rule(superuser, replace(rule.spec, tool="second"), rule)
    on(4)
    delete_rule(superuser, rule)
    on(6)
    for team, enabled in [("other", True), ("default", False), ("", True)]:
        save_rule(superuser, Spec(f"Of {team or 'all'}", team, "ask", enabled=enabled))
    shown = [read("audit-rules", day=f"2020-01-0{day}") for day in (1, 3, 4, 5, 7)]
    assert [re.findall(r"Tool (first|second)", page) for page in shown] == [
        *([], ["first"], ["first", "second"], ["second"], [])
    ]
    assert re.findall(r"Of \w+", read("audit-rules")) == ["Of all"]
    erase_detail(PERSON, AuditEvent.objects.get(detail__contains="Of default").seq, "Asked to")
    assert "erased" not in read("audit-rules")


def test_an_admin_erases_a_detail_from_its_page(read, client, team_admin):
    seq = write(team="default", detail={"reason": "a home address"})
    erase = reverse("audit-erase", args=[seq])
    assert "Erase detail" not in read("audit-event", seq)
    assert client.post(erase, {"reason": "Asked to"}).status_code == 403
    client.force_login(team_admin)
    assert "Erase detail" in read("audit-event", seq)
    client.post(erase, {"reason": "Asked to"})
    assert "Erased by team-admin" in read("audit-event", seq)
    assert "home address" not in read("audit-events")


def test_the_admin_site_shows_the_trail_and_changes_nothing(client, team_admin, superuser):
    write(team="default", tool="ours")
    write(team="other", tool="theirs")
    client.force_login(team_admin)
    listed = client.get(reverse("admin:audit_auditevent_changelist")).text
    assert "ours" in listed
    assert "theirs" not in listed
    client.force_login(superuser)
    for model in ("auditevent", "chainhead"):
        assert client.get(reverse(f"admin:audit_{model}_change", args=[1])).status_code == 200
        for verb, args in (("change", [1]), ("delete", [1]), ("add", [])):
            assert client.post(reverse(f"admin:audit_{model}_{verb}", args=args)).status_code == 403


@pytest.mark.parametrize("page", [["audit-events"], ["audit-call", "7"]])
def test_a_page_makes_no_more_queries_for_more_events(read, page):
    counts = []
    for events in (1, 1, 80):
        with trail.action():
            for _ in range(events):
                trail.record(PERSON, "request.voted", team="default", call="7", thread="t")
        with CaptureQueriesContext(connection) as queries:
            read(*page)
        counts.append(len(queries))
    assert counts[1] == counts[2] < 25


@tool(ask=False)
def book(nights: int) -> str:
    """Book a hotel."""
    confirm({"total": nights * 90})
    return "booked"


def test_questions_confirms_and_expiries_have_stories_too(read, inline, reviewer):
    turn = [call(book, nights=2), call(ask_user, question="Which city?")]
    agent = Agent("travel", instructions="Plan.", tools=[book, ask_user])
    total, question = inline.pending(inline.start(reviewer, agent, "go", model=[turn, "done"]))
    inline.decide(reviewer, question, "answer", answer="Lisbon")
    ApprovalRequest.objects.update(expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    expire_request(total)
    inline.run()
    for request, phrases in [
        (total, ["Details to confirm total 180", "The clock denied book"]),
        (question, ["Which city?", "reviewer answered travel", "Answer Lisbon"]),
    ]:
        page = read("audit-call", request.story)
        assert [said for said in phrases if said not in page] == []


def test_a_reworded_breakpoint_is_not_taken_for_a_note_to_the_agent(inline, lead, read):
    graph = Graph("claims", TypedDict("Claim", {"to": str}), interrupt_before=["pay"])
    for name in ("check", "pay", "refer"):
        graph.add_node(name, lambda state: {})
    graph.add_edge(START, "check")
    graph.add_conditional_edges("check", lambda state: state["to"], ["pay", "refer"])
    thread = inline.start(lead, graph, {"to": "pay"})
    edit_state(lead, thread, replace={"to": "refer"})
    inline.run()
    story = read("audit-call", inline.pending(thread)[0].story)
    assert "Stopped before refer." in story
    assert "Note to the agent" not in story
    assert "reworded the card of a breakpoint in claims" in story
