"""A rule's `assign`, `priority`, `escalate_after` and `risk`, and `requester` in a condition."""

from datetime import timedelta

import pytest
from django.db.models import F

from reviewhub import confirm, tool
from reviewhub.accounts.actions import delete_group, set_group
from reviewhub.approvals import known_tools
from reviewhub.approvals.actions import decide, decide_many, import_rules
from reviewhub.approvals.chores import keep_deadlines
from reviewhub.approvals.dry_run import try_rule
from reviewhub.approvals.models import ApprovalRequest, Rule
from reviewhub.dashboard.audit.lines import Line
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.checks import problem_with
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call, run
from tests.approvals.conftest import add_rule, events
from tests.runner.conftest import ONE_PUSH, ops


@pytest.fixture
def on_call(team, lead, reviewer):
    return set_group(COMMAND_LINE, team, "on-call", ["lead"])


def load(team, fields, effect="ask"):
    text = f"rules:\n- name: r\n  effect: {effect}\n  {fields}\n"
    return import_rules(COMMAND_LINE, text.encode(), team)


@pytest.mark.parametrize(
    "written",
    [
        "reviewer, on-call",
        "[Reviewer, ON-CALL]",
        "\n    - '@reviewer'\n    - on-call\n    - REVIEWER",
        "reviewer on-call",
        "|\n    reviewer;\n    On-Call",
    ],
)
def test_names_are_read_as_people_write_them(team, on_call, written):
    fields = f"assign: {written}\n  priority: URGENT\n  risk: High\n  escalate_after: 1 hr 30 min"
    load(team, fields)
    rule = Rule.objects.get()
    assert rule.versions.get().body == {
        "name": "r",
        "team": "default",
        "effect": "ask",
        "assign": "reviewer, on-call",
        "priority": "urgent",
        "escalate_after": "1h30m",
        "risk": "high",
    }
    assert load(team, fields).unchanged
    assert import_rules(COMMAND_LINE, files.export([rule.spec]).encode()).unchanged


@pytest.mark.parametrize(
    ("effect", "fields", "problem"),
    [
        ("ask", "assign: oncall", "Line 4.*'oncall' in the team default. Did you mean 'on-call'"),
        ("ask", "assign: stranger", "No active reviewer or group"),
        ("ask", "assign: program", "No active reviewer or group"),
        ("ask", "assign: []", "for the whole team"),
        ("ask", "assign: ','", "names nobody"),
        ("ask", "assign: @lead", "goes in quotes"),
        ("ask", "priority: medium", "low, normal, high or urgent"),
        ("ask", "risk: severe", "low, medium or high"),
        ("ask", "escalate_after: 10", "escalate_after: '10' is not a time"),
        ("ask", "escalate_after: 0s", "from one second"),
        ("ask", "escalate_after: 1h\n  deadline: 30m", "would deny it first"),
        ("ask", "condition: requester == 'Lead'", 'Write "lead"'),
        ("deny", "assign: lead", "raises no card"),
        ("allow", "tool: '*'\n  risk: low", "raises no card"),
    ],
)
def test_a_mistake_is_refused(team, on_call, stranger, program, effect, fields, problem):
    with pytest.raises(Invalid, match=problem):
        load(team, fields, effect)


def test_what_may_not_work_is_pointed_out(team, on_call):
    assert "No account is named" in load(team, "condition: requester == 'nobody'").warnings[0]
    assert "so all are told" in load(team, "assign: reviewer\n  role: lead").warnings[0]
    assert load(team, "assign: on-call").warnings == []
    delete_group(COMMAND_LINE, on_call)
    spec = Rule.objects.get().spec
    assert "'on-call'" in problem_with(spec, known_tools.take())
    assert "may not work" in import_rules(COMMAND_LINE, files.export([spec]).encode()).warnings[0]


def test_rules_combine_and_anyone_may_still_decide(
    inline, on_call, reviewer, second_reviewer, push
):
    add_rule("ask", assign="on-call", priority="low", escalate_after=600, risk="high")
    add_rule("ask", 'requester == "reviewer"', assign="lead", priority="high", escalate_after=60)
    add_rule("ask", 'requester == "lead"', assign="second", priority="urgent")
    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    (card,) = inline.pending(thread)
    assert (card.assigned, card.priority, card.risk) == (["on-call", "lead"], "high", "high")
    assert (card.escalate_at - card.created_at, card.expires_at) == (timedelta(seconds=60), None)
    sentence = Line(events("request.raised")[0]).sentence
    assert sentence.endswith("with <b>high</b> priority, for <b>on-call, lead</b>")
    assert "high-risk" in decide_many(reviewer, [card], "allow_once")[card].message
    decide(second_reviewer, card, "allow_once")
    add_rule("ask", assign="reviewer", priority="urgent")  # which must not make the yes lapse
    inline.run()
    assert inline.status(thread) == "done"


@pytest.mark.parametrize(
    ("command", "rules", "risk"),
    [
        ("pytest", [{"risk": "low"}], "low"),
        ("pytest", [{"risk": "low"}, {}], "low"),
        ("pytest", [{"risk": "low"}, {"risk": "high"}], "high"),
        ("pytest", [{"risk": "low", "condition": "args.missing > 1"}], "medium"),
        ("pytest", [{"risk": "high", "condition": "args.missing > 1"}], "high"),
        ("git push", [{"risk": "low"}], "high"),
    ],
)
def test_a_rule_lowers_a_risk_only_where_that_is_safe(command, rules, risk):
    @tool(runs="command")
    def shell(command: str): ...

    rules = [{"name": str(n), "effect": "ask", **each} for n, each in enumerate(rules)]
    thread = run(ops(shell), "go", model=[call("shell", command=command)], rules=rules)
    assert thread.pending[0].risk == risk


def test_a_confirm_goes_where_its_tools_card_went(inline, on_call, reviewer):
    @tool(risk="high")
    def wipe():
        confirm("Really?")

    routed = {"assign": "on-call", "priority": "urgent", "risk": "low"}
    add_rule("ask", **routed)
    thread = inline.start(reviewer, ops(wipe), "go", model=[call("wipe")])
    inline.decide(reviewer, inline.pending(thread)[0])
    rules = [{"name": "r", "effect": "ask", "condition": "requester == 'ann'", **routed}]
    twin = run(ops(wipe), "go", model=[call("wipe")], rules=rules, requester="ann")
    for card in (inline.pending(thread)[0], twin.pending[0].allow_once().pending[0]):
        assert (card.details, card.assigned) == ("Really?", ["on-call"])
        assert (card.priority, card.risk) == ("urgent", "high")


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({"escalate_after": 600}, {10: "escalated"}),
        (
            {"escalate_after": 600, "deadline": 2400},
            {10: "escalated", 20: "reminded", 40: "expired"},
        ),
        (
            {"escalate_after": 2100, "deadline": 2400},
            {20: "reminded", 30: "escalated", 40: "expired"},
        ),
        (
            {"escalate_after": 1800, "deadline": 2400},
            {20: "reminded", 30: "escalated", 40: "expired"},
        ),
    ],
)
def test_a_request_escalates_once_and_waits_on(inline, reviewer, push, terms, expected):
    add_rule("ask", **terms)
    inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    times, happened = ("created_at", "expires_at", "escalate_at", "chase_at"), {}
    for minute in range(5, 55, 5):
        ApprovalRequest.objects.update(**{name: F(name) - timedelta(minutes=5) for name in times})
        keep_deadlines()
        for event in events("request.")[1 + len(happened) :]:
            assert happened.setdefault(minute, event.action[8:]) == event.action[8:]
        assert ApprovalRequest.objects.get().escalated == ("escalated" in happened.values())
    assert happened == expected
    assert ApprovalRequest.objects.get().pending == ("deadline" not in terms)


def test_a_dry_run_knows_the_requester(inline, team, reviewer, lead, push):
    add_rule("allow")
    for starter in (reviewer, lead):
        inline.start(starter, ops(push), "go", model=ONE_PUSH)
    draft = Spec("d", "default", "ask", condition='requester == "lead"', assign="reviewer")
    assert try_rule(lead, team, draft).summary == [("allow", "ask (for reviewer)", 1)]


def test_the_admin_and_the_builder_save_routing(client, team, team_admin, on_call, offered):
    client.force_login(team_admin)
    routed = {"effect": "ask", "assign": "On-Call", "priority": "high", "escalate_after": "20m"}
    routed |= {"risk": "high", "approvals": 1, "version": 1, "enabled": "on"}
    client.post("/admin/approvals/rule/add/", {**routed, "name": "a", "team": team.pk})
    built = {**routed, "name": "b", "team": "default", "requester": "lead", "do": "save"}
    client.post("/rules/new/", built)
    first, second = Rule.objects.all()
    for rule in (first, second):
        assert (rule.assign, rule.priority, rule.escalate_after) == ("on-call", "high", 1200)
    assert second.condition == 'requester in ["lead"]'
    assert 'value="20m"' in client.get(f"/admin/approvals/rule/{first.pk}/change/").text
    assert "Told after 20m" in client.get("/rules/").text
    refused = client.post("/rules/new/", {**built, "name": "c", "assign": "nobody"})
    assert "Assign to: No active reviewer" in refused.text
