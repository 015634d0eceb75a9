import pytest

from reviewhub import Agent, confirm, llm, tool
from reviewhub.runtime.models.interface import Reply
from reviewhub.testing import Refusal, call, run
from tests.runtime.conftest import line, results
from tests.runtime.execution.test_graphs import State, looping, note
from tests.runtime.execution.test_subgraphs import Inner


def at(thread, node):
    return next(each for each in thread.checkpoints if each.node == node)


@pytest.fixture
def finished(push):
    agent = Agent("a", instructions="", tools=[push])
    return run(agent, "go", model=[call(push, service="api"), "done"]).pending[0].allow_session()


def test_a_fork_inherits_no_decision_or_grant_and_leaves_the_first_branch_alone(finished, runs):
    before = (finished.state, finished.events)
    fork = finished.fork(at(finished, "model"))
    assert fork.pending[0].details["earlier"]["result"] == "pushed api"
    assert fork.pending[0].deny().status == "done"
    assert (len(runs), (finished.state, finished.events)) == (1, before)


def test_a_repeated_call_can_be_reused_or_run_again(finished, runs):
    reused = finished.fork(at(finished, "model")).pending[0].answer()
    assert (results(reused)[0]["content"], len(runs)) == ("pushed api", 1)
    finished.fork(at(finished, "model")).pending[0].allow_once()
    assert len(runs) == 2


def test_an_ungated_effect_asks_on_another_branch_but_not_after_its_own_past(runs):
    @tool(ask=False)
    def mail() -> None:
        runs.append(1)

    t = run(line(State, a=lambda s: mail(), b=note("b")), {})
    assert t.fork(t.checkpoints[0]).pending[0].tool == "mail"
    assert t.fork(at(t, "b")).send({}).status == "done"
    assert len(runs) == 2


def test_two_branches_that_both_confirm_do_not_both_book_unawares(runs):
    @tool(ask=False)
    def book() -> None:
        confirm("sure?")
        runs.append(1)

    t = run(line(State, a=lambda s: book()), {})
    fork = t.fork(t.checkpoints[0])
    t.pending[0].allow_once()
    fork.pending[0].allow_once()
    assert (len(runs), "earlier" in fork.pending[0].details) == (1, True)


@pytest.mark.parametrize("mounted", [True, False])
def test_a_fork_after_b_inside_a_subgraph_runs_only_c_on_the_state_after_b(runs, mounted):
    def step(name):
        return lambda s: runs.append(name) or {"log": [name + s.get("text", "")]}

    inner = line(Inner, name=f"abc{mounted}", a=step("a"), b=step("b"), c=step("c"))

    def invoking(state):
        return {"log": [llm("first"), *inner.invoke({})["log"]][1:]}

    t = run(line(State, sub=inner if mounted else invoking, z=note("z")), {}, model=["once"])
    runs.clear()
    fork = t.fork(next(c for c in t.checkpoints if c.node.endswith("/b")), update={"text": "!"})
    assert (runs, fork.state["log"], fork.prompts) == (["c"], ["a", "b", "c!", "z"], [])


def test_update_goes_through_reducers_and_replace_does_not():
    t = run(line(State, a=note("a"), b=note("b")), {"total": 1})
    assert t.fork(at(t, "a"), update={"log": ["u"], "total": 1}).state == {
        "log": ["a", "u", "b"],
        "total": 2,
    }
    assert t.fork(at(t, "a"), replace={"log": ["r"]}).state["log"] == ["r", "b"]
    with pytest.raises(Refusal, match="no field 'lgo'"):
        t.fork(at(t, "a"), update={"lgo": []})


def test_a_changed_state_is_routed_afresh():
    t = run(looping(), {"n": 0})
    assert t.fork(at(t, "up"), update={"n": 7}).state["n"] == 7
    assert t.fork(t.checkpoints[-1], update={"n": 3}).state["n"] == 5


def test_a_message_added_after_open_calls_gives_them_error_results(finished, runs):
    added = {"messages": [{"role": "user", "content": "never mind"}]}
    fork = finished.fork(at(finished, "model"), update=added)
    assert (fork.status, results(fork)[0]["is_error"], len(runs)) == ("done", True, 1)
    assert fork.prompts[0].messages[-1]["content"] == "never mind"


def test_editing_an_earlier_message_drops_the_thinking_after_it():
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    reply = Reply([thinking, {"type": "text", "text": "hi"}], "end_turn")
    t = run(Agent("a", instructions=""), "one", model=[reply, reply]).send("two")
    messages = t.state["messages"]
    messages[2]["content"] = "three"
    kept = t.fork(t.checkpoints[-1], replace={"messages": messages}).state["messages"]
    assert [thinking in kept[index]["content"] for index in (1, 3)] == [True, False]
