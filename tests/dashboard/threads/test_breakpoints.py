"""After a change of state, a breakpoint's card names the node that will really run."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import StateGraph

from reviewhub import END, START, Agent, Graph, tool
from reviewhub.runner import actions
from reviewhub.testing import call
from tests.dashboard.threads import agents
from tests.integrations.langgraph.graphs import host


class Claim(TypedDict):
    amount: int
    log: Annotated[list, operator.add]


def wired(graph):
    for name in ("check", "pay", "escalate"):
        graph.add_node(name, lambda state, *, name=name: {"log": [name]})
    graph.add_edge(START, "check")
    graph.add_conditional_edges("check", route, ["pay", "escalate", END])
    return graph


def route(state):
    if state["amount"] < 0:
        raise ValueError("A negative amount")
    return END if not state["amount"] else "pay" if state["amount"] < 100 else "escalate"


@pytest.fixture(params=["native", "hosted"])
def stopped(request, inline, lead):
    def start(**stops):
        if request.param == "hosted":
            return host(inline, lead, wired(StateGraph(Claim)).compile(**stops), {"amount": 5})
        return inline.start(lead, wired(Graph("claims", Claim, **stops)), {"amount": 5})

    return start


def named(inline, thread):
    (card,) = inline.pending(thread)
    return card.note, card.details["next"]


@pytest.mark.parametrize(
    ("stops", "amount", "note", "upcoming"),
    [
        ({"interrupt_before": ["pay"]}, 500, "Stopped before escalate.", ["escalate"]),
        ({"interrupt_before": ["pay"]}, 6, "Stopped before pay.", ["pay"]),
        ({"interrupt_before": ["pay"]}, 0, "Stopped before the end.", []),
        ({"interrupt_after": ["check"]}, 500, "Stopped after check.", ["escalate"]),
    ],
)
def test_the_card_names_what_runs(inline, lead, stopped, stops, amount, note, upcoming):
    thread = stopped(**stops)
    (card,) = inline.pending(thread)
    actions.edit_state(lead, thread, replace={"amount": amount})
    assert named(inline, thread)[1] == []  # until a runner has followed the edges
    inline.run()
    assert named(inline, thread) == (note, upcoming)
    assert inline.events(thread)[-1].data["details"]["next"] == upcoming
    assert (inline.status(thread), inline.state(thread)["log"]) == ("waiting", ["check"])
    inline.decide(lead, card)
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", ["check", *upcoming])


@pytest.mark.parametrize("runner_came_between", [True, False])
def test_an_edit_does_not_carry_a_yes_past_another_nodes_breakpoint(
    inline, lead, runner_came_between
):
    graph = wired(Graph("claims", Claim, interrupt_before=["pay", "escalate"]))
    thread = inline.start(lead, graph, {"amount": 5})
    (card,) = inline.pending(thread)
    for amount in (500, 600):
        actions.edit_state(lead, thread, replace={"amount": amount})
        if runner_came_between:
            inline.run()
            assert named(inline, thread)[0].endswith("own breakpoint will ask once more.")
    inline.decide(lead, card)
    assert named(inline, thread) == ("Stopped before escalate.", ["escalate"])
    assert inline.state(thread)["log"] == ["check"]
    inline.decide(lead, inline.pending(thread)[0])
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", ["check", "escalate"])


def test_an_edit_that_is_undone_asks_only_once(inline, lead, stopped):
    thread = stopped(interrupt_before=["pay", "escalate"])
    for amount in (500, 5):
        actions.edit_state(lead, thread, replace={"amount": amount})
        inline.run()
    assert named(inline, thread) == ("Stopped before pay.", ["pay"])
    inline.decide(lead, inline.pending(thread)[0])
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", ["check", "pay"])


def test_edits_follow_one_another_whether_or_not_a_runner_came_between(inline, lead, stopped):
    thread = stopped(interrupt_before=["pay"])
    for amounts, node in (([0, 500], "escalate"), ([7], "pay")):
        for amount in amounts:
            actions.edit_state(lead, thread, replace={"amount": amount})
        inline.run()
        assert named(inline, thread) == (f"Stopped before {node}.", [node])


@pytest.mark.parametrize(("decision", "log"), [("allow_once", ["escalate"]), ("deny", [])])
def test_a_program_may_decide_before_a_runner_has_looked(inline, lead, stopped, decision, log):
    thread = stopped(interrupt_before=["pay"])
    (card,) = inline.pending(thread)
    assert actions.edit_state(lead, thread, replace={"amount": 500}).status == "waiting"
    inline.decide(lead, card, decision)
    assert inline.state(thread)["log"] == ["check", *log]


def test_a_router_that_fails_on_the_edit_leaves_the_thread_at_its_breakpoint(inline, lead, stopped):
    thread = stopped(interrupt_before=["pay"])
    actions.edit_state(lead, thread, replace={"amount": -1})
    inline.run()
    assert "cannot be worked out. ValueError: A negative amount" in named(inline, thread)[0]
    actions.edit_state(lead, thread, replace={"amount": 500})
    inline.run()
    assert named(inline, thread) == ("Stopped before escalate.", ["escalate"])


def test_a_graph_that_a_tool_invoked_is_routed_again_too(inline, lead):
    claims = wired(Graph("inner_claims", Claim, interrupt_before=["pay"]))

    @tool(ask=False)
    def settle() -> list:
        return claims.invoke({"amount": 5})["log"]

    thread = inline.start(
        lead, Agent("a", instructions="", tools=[settle]), "Go", [call(settle), ""]
    )
    actions.edit_state(lead, thread, replace={"amount": 500})
    inline.run()
    assert named(inline, thread)[1] == ["tools/inner_claims/escalate"]


def test_an_agents_card_follows_its_transcript_at_once(inline, lead):
    def pause_and_call(prompt):
        actions.pause_thread(lead, thread)
        return call("announce", text="soon")

    thread = actions.start_thread(lead, inline.offer(agents.deployer, [pause_and_call]), "Go")
    inline.run()
    assert named(inline, thread) == ("Paused before tools.", ["tools"])
    actions.edit_state(lead, thread, replace={"messages": [{"role": "user", "content": "Wait"}]})
    assert named(inline, thread) == ("Paused before model.", ["model"])
