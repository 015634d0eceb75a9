"""`reviewhub.testing.run` with rules. The scenarios are in tests/whole/gate."""

import pytest

from reviewhub import Agent
from reviewhub.testing import Refusal, call, run

NO_API = "rules:\n  - {name: No API, effect: deny, condition: args.service == 'api'}\n"
TWO_LEADS = {"name": "Two", "effect": "ask", "approvals": 2, "role": "lead", "needs_reason": True}


@pytest.fixture
def start(push):
    agent = Agent("ops", instructions="", tools=[push])
    return lambda **options: run(agent, "go", model=[call(push, service="api"), "ok"], **options)


def test_rules_are_text_a_file_or_dicts(start, tmp_path, runs):
    file = tmp_path / "rules.yaml"
    file.write_text(NO_API, "utf-16")
    for rules in (NO_API, file, str(file), ({"name": "No", "effect": "deny", "tool": ["push"]},)):
        (event,) = start(rules=rules).events
        assert (event.action, event.actor.kind, runs) == ("call.denied", "rule", [])


def test_a_rule_can_hold_the_tool_itself(start, push):
    (event,) = start(rules=[{"name": "No", "effect": "deny", "tool": push}]).events
    assert event.action == "call.denied"
    with pytest.raises(Refusal, match="The list is empty"):
        start(rules=[{"name": "No", "effect": "deny", "tool": []}])
    with pytest.raises(Refusal, match="cannot hold a set"):
        start(rules=[{"name": "No", "effect": "deny", "tool": {"push"}}])


def test_a_bad_rule_is_refused_by_name(start):
    with pytest.raises(Refusal, match=r"in the rule 'Typo': condition: There is no variable 'arg'"):
        start(rules=[{"name": "Typo", "effect": "deny", "condition": "arg.service == 'api'"}])


def test_the_rules_of_several_teams_need_a_choice(start):
    rules = [{"name": "r", "team": team, "effect": team, "tool": "*"} for team in ("allow", "ask")]
    with pytest.raises(Refusal, match="Choose one with team="):
        start(rules=rules)
    assert [start(rules=rules, team=team).status for team in ("allow", "ask")] == [
        "done",
        "waiting",
    ]


def test_a_request_takes_the_approvers_that_its_rule_asks_for(start, runs):
    (card,) = start(rules=[TWO_LEADS]).pending
    with pytest.raises(Refusal, match="the lead role"):
        card.allow_once(reason="Fine.")
    for blank in ("", " \u200b"):
        with pytest.raises(Refusal, match="asks for a reason"):
            card.allow_once(role="lead", reason=blank)
    assert card.allow_once(by="ann", role="lead", reason="Fine.").status == "waiting"
    with pytest.raises(Refusal, match="already allowed"):
        card.allow_once(by="ann", role="lead", reason="Fine.")
    assert (card.allow_once(by="bo", role="admin", reason="Fine.").status, len(runs)) == ("done", 1)
