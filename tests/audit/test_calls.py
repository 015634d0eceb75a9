import csv
from datetime import UTC, datetime

import pytest

from reviewhub import Agent, ask_user, confirm, tool
from reviewhub.approvals.actions import decide, expire_request
from reviewhub.approvals.models import ApprovalRequest, Rule
from reviewhub.audit import actions, integrity
from reviewhub.audit.calls import table
from reviewhub.audit.models import AuditEvent, CallRecord
from reviewhub.runner.actions import cancel_thread
from reviewhub.runtime.basics.actors import CLOCK, COMMAND_LINE, RUNNER, Actor
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.audit.conftest import PERSON, audit, write
from tests.support.people import token_for


@tool(risk="high", session_scope=[])
def pay(amount: int) -> str:
    """Pay."""
    return str(100 // amount)


@tool(read_only=True)
def share(people: int) -> int:
    """Work out a share."""
    return 100 // people


@tool(ask=False)
def book() -> str:
    """Book."""
    confirm({"total": 90})
    return "booked"


bank = Agent("bank", instructions="Bank.", tools=[pay, share, book, ask_user])


@pytest.fixture
def calls(client, auditor):
    headers = {"Authorization": f"Bearer {token_for(auditor)}"}

    def get(status=200, **filters):
        response = client.get("/api/v1/calls", filters, headers=headers)
        assert response.status_code == status, response.text
        return response.json().get("items", response.text)

    return get


@pytest.fixture
def start(inline, reviewer):
    def start(*turns, by=reviewer, **options):
        return inline.pending(inline.start(by, bank, "go", model=[*turns, "done"], **options))

    return start


def brief(row):
    author = row["author"] and row["author"]["kind"]
    return row["tool"], row["risk"], row["outcome"], row["deciders"], author, row["self_approved"]


@pytest.fixture
def history(inline, start, reviewer, second_reviewer, program, lead, team):
    """What each call's row should say, in order."""
    other = second_reviewer
    Rule.objects.create(
        team=team, name="Never", effect="deny", condition="args.amount == 13", tool="pay"
    )
    Rule.objects.create(
        team=team, name="Pair", effect="ask", condition="args.amount == 50", tool="pay", approvals=2
    )
    start(call(share, people=2), call(share, people=0), call(pay, amount=13), call(pay, amount="x"))
    inline.decide(
        reviewer, start(call(pay, amount=1), call(pay, amount=0))[0], "allow_session", channel="web"
    )
    inline.decide(other, start(call(pay, amount=2))[0], "deny", channel="slack")
    inline.decide(lead, start(call(pay, amount=3), by=program, on_behalf_of="lead")[0])
    (pair,) = start(call(pay, amount=50))
    inline.decide(lead, decide(other, pair, "allow_once"))
    inline.decide(other, start(call(book))[0])
    inline.decide(reviewer, start(call(ask_user, question="Which?"))[0], "answer", answer="This")
    (late,) = start(call(pay, amount=4))
    ApprovalRequest.objects.filter(pk=late.pk).update(expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    expire_request(late)
    inline.run()
    cancel_thread(reviewer, start(call(pay, amount=5))[0].thread)
    cancel_thread(reviewer, decide(other, start(call(pay, amount=6))[0], "allow_once").thread)
    start(call(pay, amount=7))
    decide(other, start(call(pay, amount=8))[0], "allow_once")
    return [
        ("share", "low", "returned", [], "tool", False),
        ("share", "low", "failed", [], "tool", False),
        ("pay", "high", "denied", [], "rule", False),
        ("pay", "high", "failed", [], "system", False),
        ("pay", "high", "returned", ["reviewer"], "person", True),
        ("pay", "high", "failed", ["reviewer"], "grant", True),
        ("pay", "high", "denied", ["second"], "person", False),
        ("pay", "high", "returned", ["lead"], "person", True),
        ("pay", "high", "returned", ["second", "lead"], "person", False),
        ("book", "medium", "returned", ["second"], "person", False),
        ("ask_user", "low", "returned", [], "tool", False),
        ("pay", "high", "expired", [], "clock", False),
        ("pay", "high", "cancelled", [], "person", False),
        ("pay", "high", "cancelled", ["second"], "person", False),
        ("pay", "high", "waiting", [], None, False),
        ("pay", "high", "allowed", ["second"], "person", False),
    ]


def test_each_call_has_one_row_and_each_column_filters(calls, history, client, lead, stranger):
    rows = calls()
    assert list(map(brief, rows)) == history
    assert (rows[7]["requester"], rows[7]["on_behalf_of"]) == ("program", "lead")
    for filters, places in [
        ({"self_approved": "true"}, [4, 5, 7]),
        ({"risk": "low", "outcome": "returned", "self_approved": "false"}, [0, 10]),
        ({"person": "lead"}, [7, 8]),
        ({"decider": "sec"}, []),
        ({"requester": "program", "on_behalf_of": "lead", "agent": "bank"}, [7]),
        ({"channel": "slack"}, [6]),
        ({"rule": "pair"}, [8]),
        ({"rule": "version"}, []),
        ({"author_kind": "grant"}, [5]),
        ({"since": rows[14]["at"], "order": "newest", "tool": "pay"}, [15, 14]),
        ({"until": rows[1]["at"], "thread": rows[0]["thread"]}, [0]),
        ({"team": "other"}, []),
    ]:
        assert calls(**filters) == [rows[place] for place in places], filters
    assert "Did you mean 'risk'?" in calls(422, risks="high")
    assert "risk must be one of" in calls(422, risk="hgh")

    client.force_login(lead)
    text = client.get("/audit/export/calls/", {"decider": "lead"}).getvalue().decode("utf-8-sig")
    assert [row["deciders"] for row in csv.DictReader(text.splitlines())] == ["lead", "second lead"]
    client.force_login(stranger)
    assert "No agent has called a tool yet" in client.get("/audit/").text


def test_the_rows_come_from_the_trail_alone(calls, history, monkeypatch):
    rows = calls()
    Thread.objects.all().delete()
    monkeypatch.setattr(table, "BATCH", 7)
    audit("rebuild")
    assert calls() == rows

    CallRecord.objects.filter(self_approved=True).update(decided_by=" nobody ")
    CallRecord.objects.filter(outcome="expired").delete()
    for seq in (-1, 1, 99_999):
        CallRecord.objects.create(seq=seq, at=datetime.now(UTC), team="default", outcome="denied")
    integrity.step()
    assert calls() == rows
    assert AuditEvent.objects.get(action="audit.calls_mended").data == {"rows": 7}

    for _ in range(2):  # the second round erases the erasures
        for seq in AuditEvent.objects.exclude(detail=None).values_list("seq", flat=True):
            actions.erase_detail(COMMAND_LINE, seq, "Asked to")
    table.catch_up(None)
    assert list(map(brief, calls())) == history
    assert {row["on_behalf_of"] for row in calls()} == {None}


TOOL = Actor("tool", "t", "t")
BEGUN = ("call.started", TOOL, {"risk": "low"})
DOUBT = [
    BEGUN,
    ("call.unknown", RUNNER, {}),
    ("request.raised", RUNNER, {"kind": "unknown_outcome"}),
]


@pytest.mark.parametrize(
    ("events", "outcome"),
    [
        (DOUBT, "unknown"),
        ([*DOUBT, ("request.denied", PERSON, {"kind": "unknown_outcome"})], "unknown"),
        ([*DOUBT, ("request.answered", PERSON, {"kind": "unknown_outcome"})], "returned"),
        ([*DOUBT, ("request.allowed", PERSON, {"kind": "unknown_outcome"})], "allowed"),
        ([BEGUN, ("thread.cancelled", PERSON, {})], "unknown"),
        (
            [BEGUN, ("thread.cancelled", PERSON, {}), ("call.late", RUNNER, {"error": "x"})],
            "failed",
        ),
        ([("call.started", TOOL, {}), ("thread.cancelled", PERSON, {})], "allowed"),
        ([BEGUN, ("call.finished", TOOL, {}), ("call.denied", RUNNER, {})], "returned"),
        (
            [
                ("request.allowed", PERSON, {"kind": "approval", "source": "confirm"}),
                ("thread.cancelled", PERSON, {}),
            ],
            "allowed",
        ),
        (
            [
                *DOUBT,
                ("request.allowed", PERSON, {"kind": "unknown_outcome"}),
                ("thread.cancelled", PERSON, {}),
            ],
            "unknown",
        ),
        ([("call.denied", CLOCK, {})], "expired"),
        ([("request.raised", RUNNER, {"kind": "breakpoint"})], None),
    ],
)
@pytest.mark.sqlite
def test_how_a_call_ended(db, events, outcome):
    for action, actor, detail in events:
        write(action, actor, thread="t", call="" if "thread" in action else "1", detail=detail)
        table.catch_up()
    assert CallRecord.objects.values_list("outcome", flat=True).first() == outcome


def test_an_erasure_brings_back_no_lapsed_vote_and_reaches_a_thread_whose_id_it_hides(calls):
    about = {"team": "default", "thread": "jane-1"}
    started = write("thread.started", detail={"on_behalf_of": "jane"}, **about)
    for name in ("gone", "bo"):
        write("request.voted", Actor("person", name, name), call="1", **about)
    detail = {"kind": "approval", "approvers": ["bo", "zoë"]}
    allowed = write("request.allowed", call="1", detail=detail, **about)
    for seq, on_behalf_of in [(allowed, "jane"), (started, None)]:
        actions.erase_detail(COMMAND_LINE, seq, "Asked to", lambda id: id.replace("jane", "***"))
        (row,) = calls()
        assert (row["deciders"], row["on_behalf_of"]) == (["bo", "zoë"], on_behalf_of)


def test_a_reused_result_is_not_taken_for_a_second_run(calls):
    write("call.reused", team="default", call="1", tool="pay")
    assert [(row["outcome"], row["reused"]) for row in calls()] == [("returned", True)]


def test_a_search_by_risk_says_when_some_calls_have_none(client, lead):
    write("call.started", TOOL, team="default", call="1", tool="old")
    client.force_login(lead)
    assert "does not record the risk" in client.get("/audit/?risk=high").text
    assert ">old<" in client.get("/audit/?risk=unrecorded").text
