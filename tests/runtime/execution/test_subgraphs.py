import operator
from typing import Annotated, TypedDict

from reviewhub import Agent, confirm, tool
from reviewhub.testing import call, run
from tests.runtime.conftest import line, results
from tests.runtime.execution.test_graphs import State, note


class Inner(TypedDict):
    log: Annotated[list[str], operator.add]
    total: Annotated[int, operator.add]
    text: str
    private: int


def test_a_mounted_subgraph_reads_shared_keys_and_hands_back_only_its_writes():
    inner = line(
        Inner,
        name="inner",
        x=lambda s: {"log": [f"saw {s['log']}"], "total": 1, "private": 1},
        y=lambda s: {"total": 1, "text": "set"},
    )
    t = run(line(State, a=note("a"), one=inner, two=inner), {"total": 10})
    assert t.state["total"] == 14
    assert t.state["log"][:2] == ["a", "saw ['a']"]
    assert (len(t.state["log"]), t.state["text"], "private" in t.state) == (3, "set", False)
    assert [c.node for c in t.checkpoints][2:6] == ["one/__start__", "one/x", "one/y", "one"]


def test_a_pause_three_graphs_deep_makes_one_card_and_resumes_there(push, runs):
    entered = []
    inner = line(
        Inner, name="inner", x=lambda s: entered.append(1), y=lambda s: {"text": push("a")}
    )
    middle = line(Inner, name="middle", m=lambda s: {"text": inner.invoke({})["text"]})
    t = run(line(State, outer=middle), {})
    (card,) = t.pending
    assert card.node == "outer/m/inner/y"
    assert card.allow_once().state["text"] == "pushed a"
    assert (len(entered), len(runs)) == (1, 1)


def test_two_sub_agents_in_one_turn_each_resume_their_own_transcript(push, runs):
    worker = Agent("worker", instructions="", tools=[push])

    @tool(ask=False)
    def delegate(task: str) -> str:
        return worker.invoke(task)["messages"][0]["content"]

    script = [
        [call(delegate, task="one"), call(delegate, task="two")],
        call(push, service="1"),
        call(push, service="2"),
        *["done"] * 3,
    ]
    t = run(Agent("boss", instructions="", tools=[delegate]), "go", model=script)
    t.pending[1].allow_once().pending[0].allow_once()
    assert (t.status, runs) == ("done", [("2", 1), ("1", 1)])
    assert [r["content"] for r in results(t)] == ["one", "two"]


def test_a_mounted_agent_adds_its_turns_to_the_parents_messages_once():
    class Chat(TypedDict):
        messages: Annotated[list, operator.add]

    graph = line(Chat, one=Agent("one", instructions=""))
    t = run(graph, {"messages": [{"role": "user", "content": "hi"}]}, model=["hello"])
    assert [m["role"] for m in t.state["messages"]] == ["user", "assistant"]


def test_a_failure_inside_an_invoked_graph_is_retried_from_there():
    tries = []

    def flaky(state):
        tries.append(1)
        return {"private": 1 // (len(tries) - 1)}

    inner = line(Inner, name="inner", x=note("x"), y=flaky)
    t = run(line(State, a=lambda s: {"log": inner.invoke({})["log"]}), {})
    assert "'a/inner/y' failed: ZeroDivisionError" in t.error
    assert t.retry().state["log"] == ["x"]


def test_a_finished_subgraph_is_not_run_again_after_a_later_pause():
    entered = []
    inner = line(Inner, name="inner", x=lambda s: entered.append(1))

    def node(state):
        got = inner.invoke({"text": "kept"})
        confirm("go on?")
        return {"text": got["text"]}

    assert run(line(State, a=node), {}).pending[0].allow_once().state["text"] == "kept"
    assert entered == [1]
