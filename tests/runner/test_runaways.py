"""A thread that floods reviewers, or loops on refusals, waits for a person."""

from contextlib import suppress

import pytest

from reviewhub import Agent, Denied, ask, parallel, tool
from reviewhub.approvals.actions import save_rule
from reviewhub.runtime.basics import limits
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call, run
from tests.integrations.langgraph import graphs
from tests.integrations.langgraph.conftest import Ops
from tests.runtime.conftest import line

LIMIT = "Go on past a limit"
NO_PUSH = [{"name": "No", "effect": "deny", "tool": "push"}]


@pytest.fixture(autouse=True)
def _low_limits(monkeypatch):
    monkeypatch.setattr(limits, "CARDS_AT_ONCE", 3)
    monkeypatch.setattr(limits, "REFUSALS_BETWEEN_WAITS", 3)


@tool
def push(service: int) -> str:
    """Deploy a service."""
    return "pushed"


def keep_trying(state=None):
    while True:
        with suppress(Denied):
            push(service=1)


def tools(cards):
    return [each.tool for each in cards]


def test_a_turn_of_many_cards_stops_at_the_limit_until_a_person_lets_it_go_on(inline, reviewer):
    agent = Agent("ops", instructions="", tools=[push])
    turn = [call(push, service=n) for n in range(8)]
    thread = inline.start(reviewer, agent, "go", model=[turn, "done"])
    assert tools(inline.pending(thread)) == [*["push"] * 3, LIMIT]
    inline.decide(reviewer, inline.pending(thread)[0])
    assert tools(inline.pending(thread)) == ["push", "push", LIMIT]
    inline.decide(reviewer, inline.pending(thread)[-1])
    assert tools(inline.pending(thread)) == [*["push"] * 5, LIMIT]
    while cards := inline.pending(thread):
        inline.decide(reviewer, cards[-1])
    assert inline.status(thread) == "done"
    assert [each.action for each in inline.events(thread)].count("call.finished") == 8


@pytest.mark.parametrize("asking", [lambda n: push(service=n), lambda n: ask(f"Why {n}?")])
def test_branches_share_the_limit(asking):
    thread = run(line(graphs.Notes, a=lambda state: parallel(asking, range(20), limit=2)), {})
    assert tools(thread.pending).count(LIMIT) == 1
    assert len(thread.pending) <= 3 + 2


def test_a_loop_on_denials_waits_and_a_no_stops_it():
    thread = run(line(graphs.Notes, a=keep_trying), {}, rules=NO_PUSH)
    assert "has had 3 calls refused" in thread.pending[0].note
    assert "has had 3 calls refused" in thread.pending[0].allow_once().pending[0].note
    assert thread.pending[0].deny("Enough.").status == "cancelled"
    assert [each.action for each in thread.events].count("call.denied") == 6


def test_calls_to_a_tool_that_does_not_exist_count_as_refused():
    agent = Agent("ops", instructions="", tools=[push])
    assert tools(run(agent, "go", model=[call("pull")] * 5).pending) == [LIMIT]


def test_a_loop_inside_a_tool_with_effects_fails_and_is_not_run_again():
    runs = []

    @tool(ask=False)
    def release() -> None:
        """Release everything."""
        runs.append(1)
        keep_trying()

    thread = run(line(graphs.Notes, a=lambda state: release()), {}, rules=NO_PUSH)
    assert (thread.status, runs) == ("failed", [1])
    assert "6 calls refused" in thread.error


@pytest.mark.parametrize(("decision", "status"), [("allow_once", "done"), ("deny", "cancelled")])
@pytest.mark.parametrize("tool_name", ["push", "look"])
def test_a_hosted_graph_has_the_limit(inline, lead, team, team_admin, tool_name, decision, status):
    save_rule(team_admin, Spec(name="no", team=team.slug, effect="deny", tool="*", outside=True))
    turns = [[(tool_name, {"service": str(n)})] for n in range(5)]
    thread = graphs.host(inline, lead, Ops().agent(*turns, "done"), "go")
    (card,) = inline.pending(thread)
    assert card.tool == LIMIT
    inline.decide(lead, card, decision)
    assert inline.status(thread) == status
