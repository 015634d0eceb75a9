import threading

import pytest

from reviewhub import END, Agent, Denied, Stop, confirm, llm
from reviewhub.testing import call, run
from tests.runtime.conftest import line, results
from tests.runtime.execution.test_graphs import State, note
from tests.runtime.execution.test_subgraphs import Inner


@pytest.fixture
def agent(push):
    return Agent("a", instructions="", tools=[push], state=State)


SCRIPT = [call("push", service="api"), "done"]


def test_all_eight_events_fire_in_order_and_their_writes_commit_once(agent):
    events = "before_node before_model after_model before_tool after_tool after_node before_edge"
    for event in [*events.split(), "on_stop"]:
        agent.add_hook(event, lambda state, ctx, event=event: {"log": [event]})
    t = run(agent, "go", model=SCRIPT).pending[0].allow_once()
    model = ["before_node", "before_model", "after_model", "after_node", "before_edge"]
    tools = ["before_node", "before_tool", "after_tool", "after_node", "before_edge"]
    assert t.state["log"] == [*model, *tools, *model, "on_stop"]


def test_global_hooks_run_before_a_nodes_own_and_may_be_async():
    async def everywhere(state, ctx):
        return {"log": [f"all {ctx.node}"]}

    graph = line(State, a=note("a"), b=note("b"))
    graph.add_hook("before_node", note("own"), node="b").add_hook("before_node", everywhere)
    assert run(graph, {}).state["log"] == ["all a", "a", "all b", "own", "b"]


def test_a_rewritten_argument_is_the_same_on_the_card_in_the_run_and_in_the_trail(agent, runs):
    def bump(state, ctx):
        ctx.call.arguments["replicas"] += 1

    t = run(agent.add_hook("before_tool", bump), "go", model=SCRIPT)
    assert t.pending[0].arguments["replicas"] == 2
    t.pending[0].allow_once()
    assert runs == [("api", 2)]
    assert t.events[0].detail["arguments"]["replicas"] == 2


def test_an_edit_that_a_hook_changes_asks_again(agent, runs):
    def cap(state, ctx):
        ctx.call.arguments["replicas"] = min(ctx.call.arguments["replicas"], 3)

    t = run(agent.add_hook("before_tool", cap), "go", model=SCRIPT)
    t.pending[0].allow_once({"service": "api", "replicas": 9})
    assert (runs, t.pending[0].arguments["replicas"]) == ([], 3)
    t.pending[0].allow_once()
    assert runs == [("api", 3)]


@pytest.mark.parametrize("fault", ["raises", "hangs", "rubbish", "bad arguments"])
def test_a_failing_before_tool_hook_runs_nothing_and_the_trail_says_failed(agent, runs, fault):
    release = threading.Event()

    def guard(state, ctx):
        if fault == "raises":
            raise OSError("policy server")
        if fault == "hangs":
            release.wait()
        if fault == "bad arguments":
            ctx.call.arguments = {"nope": 1}
        return "allow" if fault == "rubbish" else None

    t = run(agent.add_hook("before_tool", guard, timeout=0.2), "go", model=SCRIPT)
    release.set()
    assert (t.status, runs) == ("done", [])
    assert [(e.action, e.actor.kind) for e in t.events] == [("call.failed", "hook")]
    assert "hook guard failed" in results(t)[0]["content"]


def test_a_hook_can_deny_and_is_the_author(agent):
    def freeze(state, ctx):
        raise Denied("change freeze")

    t = run(agent.add_hook("before_tool", freeze), "go", model=SCRIPT)
    assert results(t)[0]["content"] == "Denied by the hook freeze: change freeze"
    assert [(e.action, e.actor.kind) for e in t.events] == [("call.denied", "hook")]


def test_a_hook_can_stand_in_for_a_tool_or_the_model(agent, runs):
    def cached(state, ctx):
        ctx.call.result = "from the cache"

    t = run(agent.add_hook("before_tool", cached), "go", model=SCRIPT)
    assert (runs, results(t)[0]["content"]) == ([], "from the cache")
    graph = line(State, a=lambda s: {"text": llm("x")}).add_hook("before_model", cached)
    assert run(graph, {}).state["text"] == "from the cache"


def test_an_after_hook_that_pauses_and_replaces_does_not_repeat_the_call(agent, runs):
    def review(state, ctx):
        confirm({"result": ctx.call.result})
        ctx.call.result = "redacted"

    t = run(agent.add_hook("after_tool", review), "go", model=SCRIPT).pending[0].allow_once()
    assert t.pending[0].details == {"result": "pushed api"}
    t.pending[0].allow_once()
    assert (len(runs), results(t)[0]["content"]) == (1, "redacted")


def test_a_failing_after_tool_hook_lets_no_result_through_and_a_retry_keeps_the_run(agent, runs):
    divisor = [0]
    agent.add_hook("after_tool", lambda state, ctx: {"n": 1 // divisor[0]})
    t = run(agent, "go", model=SCRIPT).pending[0].allow_once()
    assert (t.status, results(t)) == ("failed", [])
    divisor[0] = 1
    assert (t.retry().status, len(runs)) == ("done", 1)


def test_a_denial_after_the_call_tells_the_model_that_it_did_run(agent):
    def withhold(state, ctx):
        raise Denied("personal data")

    t = run(agent.add_hook("after_tool", withhold), "go", model=SCRIPT).pending[0].allow_once()
    assert "The call ran, and its result was withheld. personal data" in results(t)[0]["content"]


def test_hooks_can_steer_and_keep_a_graph_from_ending():
    def skip(state, ctx):
        assert ctx.next == "b"
        ctx.next = END

    def again(state, ctx):
        if len(state["log"]) < 2:
            ctx.next = "a"

    graph = line(State, a=note("a"), b=note("b"))
    graph.add_hook("before_edge", skip, node="a").add_hook("on_stop", again)
    assert run(graph, {}).state["log"] == ["a", "a"]


def test_stop_from_a_hook_closes_the_turn_and_reaches_on_stop(agent):
    def stop(state, ctx):
        raise Stop("over budget")

    agent.add_hook("before_tool", stop).add_hook("on_stop", lambda s, ctx: {"text": ctx.stopped})
    t = run(agent, "go", model=SCRIPT)
    assert (t.status, t.state["text"], results(t)[0]["is_error"]) == (
        "cancelled",
        "over budget",
        True,
    )


def test_subgraphs_inherit_hooks_which_can_still_use_their_own_graphs_keys():
    inner = line(Inner, name="inner", x=lambda s: {"text": llm(f"{sorted(s)}")})
    graph = line(State, a=inner, b=lambda s: inner.invoke({}) and None)

    def count(state, ctx):
        ctx.remember(calls=ctx.memory.get("calls", 0) + 1)
        return {"n": state["n"] + ctx.memory["calls"]}

    t = run(graph.add_hook("before_model", count), {"n": 0}, model=["one", "two"])
    assert t.state == {"log": [], "total": 0, "n": 3, "text": "one"}
    assert t.prompts[0].messages[0]["content"] == "['log', 'total']"
