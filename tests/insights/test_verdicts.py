"""The Outcome filter and Insights agree on who decided each call, and count no verdict twice."""

import json
import uuid
from collections import Counter
from contextlib import suppress
from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse
from django.utils import timezone

from reviewhub import Agent, Denied, Retry, UnknownOutcome, ask, ask_user, confirm, tool
from reviewhub.approvals import actions
from reviewhub.approvals.models import ApprovalRequest, Grant, Rule
from reviewhub.audit import query
from reviewhub.audit.models import AuditEvent
from reviewhub.insights import rollups
from reviewhub.insights.models import Position, Rollup
from reviewhub.insights.report import report
from reviewhub.integrations.outside import actions as outside
from reviewhub.refusals import Refusal
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.testing import call
from tests.audit.conftest import write
from tests.support.people import token_for

OUTCOMES = ("allowed", "denied", "answered", "expired")


@tool
def push(service: str = "api") -> str:
    """Push a config."""
    return "pushed"


@tool(retry=Retry(attempts=3, delay=0))
def flaky() -> str:
    """Always fail."""
    raise ConnectionError


@tool(ask=False)
def book() -> str:
    """Book a hotel."""
    confirm({"total": 90})
    return "booked"


@tool
def choose(kind: str = "approval", source: str = "confirm") -> str:
    """Ask which one. Its arguments look like a part of a confirm's card."""
    return ask("Which?")


@tool(ask=False)
def release() -> str:
    """Call another tool."""
    return push()


@tool(ask=False)
def refuse() -> str:
    """Deny itself."""
    raise Denied("Not today.")


@tool(ask=False)
def wire() -> str:
    """Lose track of a payment."""
    raise UnknownOutcome("The bank hung up.")


class Calls:
    """Makes real calls, native and outside, and decides them as the reviewer."""

    def __init__(self, inline, team, reviewer, program):
        self.inline, self.team, self.reviewer, self.program = inline, team, reviewer, program

    def native(self, *turns, hook=None):
        tools = [push, flaky, book, choose, release, refuse, wire, ask_user]
        agent = Agent("ops", instructions="Operate.", tools=tools)
        if hook:
            agent.add_hook("before_tool", hook)
        self.inline.start(self.reviewer, agent, "go", model=[*turns, "done"])

    def outside(self, amount=49):
        key = uuid.uuid4().hex
        sent = outside.Submission(
            "aap", key, key, "one", "refund", {"amount": amount}, 600, starts_later=True
        )
        return outside.propose(self.program, sent)[0]

    def consume(self, proposed):
        with suppress(Refusal):
            outside.start(proposed, "attempt")

    def rule(self, effect, **fields):
        Rule.objects.create(team=self.team, name=effect, effect=effect, outside=True, **fields)

    def decide(self, decision="allow_once", by=None, **fields):
        request = ApprovalRequest.objects.filter(status="pending").earliest("pk")
        self.inline.decide(by or self.reviewer, request, decision, **fields)

    def expire(self):
        ApprovalRequest.objects.update(expires_at=timezone.now())
        actions.expire_request(ApprovalRequest.objects.get())
        self.inline.run()


@pytest.fixture
def calls(inline, team, reviewer, program):
    return Calls(inline, team, reviewer, program)


def listed(**filters):
    return [
        f"{event.actor_kind} {outcome}"
        for outcome in OUTCOMES
        for event in query.select(query.Filters(outcome=outcome, **filters), None)
    ]


def counted():
    while rollups.catch_up():
        pass
    found = report(["default"], 7)
    outcomes = sum(found.agents.values(), Counter())
    stored = [count for row in Rollup.objects.all() for count in row.breakdown.values()]
    assert min(stored, default=0) >= 0
    return (
        +Counter({kind: found.total.counts[kind] for kind in query.ACTOR_KINDS}),
        +Counter({outcome: outcomes[outcome] for outcome in OUTCOMES}),
    )


@pytest.fixture(params=[1, 500], ids=["event by event", "in batches"])
def expect(request, monkeypatch):
    """Checks that both the filter and Insights hold just these verdicts."""
    monkeypatch.setattr(rollups, "BATCH", request.param)

    def check(*verdicts):
        assert sorted(listed()) == sorted(verdicts)
        words = [verdict.split() for verdict in verdicts]
        assert counted() == (Counter(w[0] for w in words), Counter(w[1] for w in words))

    return check


def test_an_outside_call_counts_once_whether_or_not_it_is_consumed(calls, expect):
    calls.rule("allow")
    proposed = calls.outside()
    expect("rule allowed")
    calls.consume(proposed)
    expect("rule allowed")


def test_an_outside_call_that_is_barred_as_it_is_consumed_was_denied(calls, expect):
    calls.rule("allow")
    proposed = calls.outside()
    expect("rule allowed")
    calls.rule("deny")
    calls.consume(proposed)
    expect("rule denied")


def test_a_persons_yes_stays_beside_a_rule_that_overrules_it(calls, expect):
    proposed = calls.outside()
    calls.decide()
    outside.refresh(proposed)
    calls.rule("deny")
    calls.consume(proposed)
    expect("person allowed", "rule denied")


def test_a_grant_counts_once_for_each_call_that_it_passes(calls, expect):
    calls.native([call(push), call(push, service="waiting")], call(push, service="later"))
    calls.decide("allow_session")
    expect("person allowed", "grant allowed", "grant allowed")


@pytest.mark.parametrize("author", ["rule", "person"])
def test_retries_are_not_verdicts(calls, expect, author):
    if author == "rule":
        calls.rule("allow")
    calls.native(call(flaky))
    if author == "person":
        calls.decide()
    assert AuditEvent.objects.filter(action="call.started").count() == 3
    expect(f"{author} allowed")


@pytest.mark.parametrize("under_a_rule", [False, True])
@pytest.mark.parametrize("ending", ["person allowed", "person denied", "clock expired"])
def test_a_confirm_counts_as_what_was_decided(calls, expect, under_a_rule, ending):
    if under_a_rule:
        calls.rule("allow")
    calls.native(call(book))
    expect()
    if ending == "clock expired":
        calls.expire()
    else:
        calls.decide("deny" if ending == "person denied" else "allow_once")
    expect(ending)


@pytest.mark.parametrize(("decision", "outcome"), [("allow_once", "allowed"), ("deny", "denied")])
def test_a_hooks_confirm_counts_once(transactional_db, calls, expect, decision, outcome):
    calls.rule("allow")
    calls.native(call(push), hook=lambda state, ctx: confirm({"sure": True}))
    calls.decide(decision)
    expect(f"person {outcome}")


def test_a_question_is_answered_and_not_allowed(calls, expect):
    calls.native(call(ask_user, question="Which city?"))
    expect()
    calls.decide("answer", answer="Lisbon")
    expect("person answered")


def test_a_question_does_not_hide_the_rule_that_allowed_its_tool(calls, expect):
    calls.rule("allow")
    calls.native(call(choose))
    calls.decide("answer", answer="That one")
    expect("rule allowed", "person answered")


def test_a_call_that_ran_stays_allowed_when_a_later_card_is_denied(calls, expect):
    calls.native(call(wire))
    calls.decide("deny")
    expect("tool allowed", "person denied")


def test_a_later_attempt_is_no_verdict_whoever_it_names(calls, expect):
    calls.rule("allow")
    calls.native(call(flaky))
    first = AuditEvent.objects.filter(action="call.started").earliest("seq")
    columns = {name: getattr(first, name) for name in ("team", "thread", "call", "agent", "tool")}
    write("call.started", Actor("grant", "1", "a grant"), **columns)
    expect("rule allowed")
    write("request.raised", RUNNER, detail={"kind": "approval", "source": "gate"}, **columns)
    expect("rule allowed")
    write("request.allowed", **columns)
    write("call.started", **columns)
    expect("rule allowed", "person allowed")


@pytest.mark.parametrize("author", ["rule", "person"])
def test_an_inner_calls_denial_is_not_counted_again_for_the_outer_call(calls, expect, author):
    if author == "rule":
        calls.rule("deny", tool="push")
    calls.native(call(release))
    if author == "person":
        calls.decide("deny")
    expect("tool allowed", f"{author} denied")


def test_a_tool_that_denies_itself_counts_once(calls, expect):
    calls.native(call(refuse))
    expect("tool denied")


def test_erased_details_change_no_verdict(calls, expect):
    calls.rule("allow")
    calls.consume(calls.outside())
    calls.native(call(flaky), call(book))
    calls.decide("deny")
    calls.rule("deny")
    calls.native(call(push))
    AuditEvent.objects.update(detail=None, salt=None)
    expect("rule allowed", "rule allowed", "person denied", "rule denied")


def test_the_page_the_api_and_the_export_list_each_approver_once(
    calls, client, lead, second_reviewer
):
    calls.rule("ask", approvals=2)
    calls.native(call(push))
    calls.decide()
    calls.decide(by=second_reviewer)
    client.force_login(lead)
    bearer = {"Authorization": f"Bearer {token_for(lead)}"}
    for person, action in [("reviewer", "request.voted"), ("second", "request.allowed")]:
        filters = {"person": person, "outcome": "allowed"}
        lines = client.get(reverse("audit-events"), filters).context["lines"]
        items = client.get("/api/v1/audit", filters, headers=bearer).json()["items"]
        export = client.get(reverse("audit-export"), {**filters, "format": "jsonl"}).getvalue()
        assert [line.event.action for line in lines] == [action]
        assert [item["action"] for item in items] == [action]
        assert [json.loads(line)["action"] for line in export.splitlines()] == [action]
    assert counted() == ({"person": 1}, {"allowed": 1})


def test_a_vote_is_not_listed_while_its_request_waits_or_once_that_is_denied(
    calls, expect, second_reviewer
):
    calls.rule("ask", approvals=2)
    calls.native(call(push))
    calls.decide()
    expect()
    calls.decide("deny", by=second_reviewer)
    expect("person denied")


def test_a_grants_page_lists_each_of_its_calls_once(calls, client, reviewer):
    calls.outside(100)
    calls.outside(200)  # waiting when the grant is given
    calls.decide("allow_session")
    calls.outside(300)  # never consumed
    calls.consume(calls.outside(400))
    client.force_login(reviewer)
    page = client.get(reverse("grant", args=[Grant.objects.get().public_id])).text
    assert [page.count(f">{amount}<") for amount in (100, 200, 300, 400)] == [0, 1, 1, 1]
    assert "3 further calls" in page
    assert "3 further calls" in client.get(reverse("grants")).text


def test_the_story_of_an_unconsumed_call_says_that_it_was_allowed(calls, client, lead):
    calls.rule("allow")
    client.force_login(lead)
    page = client.get(reverse("audit-call", args=[calls.outside().public_id]))
    assert page.context["story"].status == "allowed"


def test_upgrading_recounts_the_verdicts_and_keeps_the_other_figures(calls, expect):
    calls.rule("allow")
    proposed = calls.outside()
    calls.native(call(book))
    counted()
    # 0.1.0 missed the outside call, and counted the booking that still waits.
    Rollup.objects.update(
        series={"rule": 1, "raised": 1, "input": 70},
        breakdown={"ops\tbook\tallowed": 1, "ops\t\tinput": 70, "ann\tallowed": 2},
    )
    calls.outside()  # not counted yet, so the migration must leave it to the runner
    position = Position.objects.get().seq
    import_module("reviewhub.insights.migrations.0002_recount_verdicts").recount(apps, None)
    assert Position.objects.get().seq == position
    expect("rule allowed", "rule allowed")
    found = report(["default"], 7)
    assert (found.total.counts["raised"], found.agents["ops"]["input"]) == (1, 70)
    assert found.reviewers["ann"]["allowed"] == 2
    calls.consume(proposed)
    calls.decide()
    expect("rule allowed", "rule allowed", "person allowed")
