"""Paths on which a call could run twice, or something could pass without its yes."""

import operator
from contextlib import suppress
from typing import Annotated, TypedDict

import pytest

from reviewhub import (
    END,
    START,
    Agent,
    Denied,
    Graph,
    Preview,
    Stop,
    UnknownOutcome,
    ask,
    confirm,
    llm,
    tool,
)
from reviewhub.testing import call, run
from tests.runtime.conftest import line, results
from tests.runtime.execution.test_graphs import State, note


def agent_with(*tools):
    return Agent("agent", instructions="", tools=tools)


@pytest.fixture
def book(runs):
    @tool(ask=False, key=["hotel"])
    def book(hotel: str) -> str:
        runs.append(hotel)
        if runs == ["lost"]:
            raise UnknownOutcome("The line went dead.")
        return f"order {len(runs)}"

    return book


def test_a_keyed_twin_waits_while_a_hook_holds_the_first_result(book, runs):
    agent = agent_with(book).add_hook("after_tool", lambda state, ctx: confirm("Pass it on?"))
    t = run(agent, "go", model=[[call(book, hotel="a")] * 2, "done"])
    t.pending[0].allow_once()
    assert (runs, [each["content"] for each in results(t)]) == (["a"], ["order 1"] * 2)


def test_a_keyed_call_asks_if_the_first_result_was_withheld(book, runs):
    def withhold(state, ctx):
        raise Denied("Private.")

    agent = agent_with(book).add_hook("after_tool", withhold)
    t = run(agent, "go", model=[call(book, hotel="a")] * 2)
    assert (runs, t.pending[0].offers) == (["a"], ["allow_once", "deny"])
    assert "same key" in t.pending[0].note


def test_a_keyed_call_asks_after_one_was_given_up_and_then_holds_the_key(book, runs):
    t = run(agent_with(book), "go", model=[*[call(book, hotel="lost")] * 3, "done"])
    t.pending[0].deny()
    assert runs == ["lost"]
    t.pending[0].allow_once()
    assert [each["content"] for each in results(t)[1:]] == ["order 2"] * 2


def test_a_keyed_tool_that_calls_itself_does_not_wait_for_itself():
    @tool(ask=False, key=["hotel"])
    def book(hotel: str) -> str:
        return book(hotel)

    t = run(agent_with(book), "go", model=[call(book, hotel="a"), "done"])
    assert (t.status, results(t)[0]["is_error"]) == ("done", True)


def test_a_tools_stop_still_stands_after_a_pause(push):
    @tool(ask=False)
    def quit() -> None:
        raise Stop("Enough.")

    agent = agent_with(quit, push).add_hook("on_stop", lambda state, ctx: confirm("Seen?"))
    t = run(agent, "go", model=[call(quit), call(push, service="a")])
    t.pending[0].allow_once()
    assert (t.status, t.error, len(t.prompts)) == ("cancelled", "Enough.", 1)


def test_a_hooks_confirm_shows_the_arguments_as_hooks_and_edits_left_them(push, runs):
    agent = agent_with(push)
    agent.add_hook("before_tool", lambda state, ctx: ctx.call.arguments.update(replicas=2))
    agent.add_hook("before_tool", lambda state, ctx: confirm("Sure?"))
    t = run(agent, "go", model=[call(push, service="a"), "done"])
    assert t.pending[0].arguments == {"service": "a", "replicas": 2}
    t.pending[0].allow_once().pending[0].allow_once({"service": "b", "replicas": 2})
    assert t.pending[0].arguments == {"service": "b", "replicas": 2}
    assert (t.pending[0].allow_once().status, runs) == ("done", [("b", 2)])


def test_a_card_inside_a_subgraph_goes_when_its_node_goes_on_without_it():
    inner = line(State, name="inner", a=lambda s: confirm("Inner?"))
    needed = [True]

    @tool(read_only=True)
    def delegate() -> None:
        if needed:
            inner.invoke({})

    @tool
    def other() -> None: ...

    turns = [[call(delegate), call(other)], call(other)]
    t = run(agent_with(delegate, other), "go", model=turns)
    needed.clear()
    t.pending[1].allow_once()
    assert [each.tool for each in t.pending] == ["other"]


def test_a_fork_from_where_a_node_was_denied_does_not_go_past_it():
    graph = Graph("g", State).add_node("check", lambda s: confirm("Send?"))
    graph.add_node("send", note("sent")).add_edge(START, "check")
    graph.add_conditional_edges("check", lambda s: "send")
    t = run(graph, {}).pending[0].deny()
    assert t.fork(t.checkpoints[-1], update={"n": 1}).state["log"] == []


def test_a_router_that_calls_the_model_does_not_take_a_fork_past_a_breakpoint():
    graph = Graph("g", State, interrupt_before=["b"]).add_edge(START, "a")
    graph.add_node("a", note("a")).add_node("b", note("b"))
    graph.add_conditional_edges("a", lambda s: llm("After a?"))
    t = run(graph, {}, model=["b"])
    fork = t.fork(t.checkpoints[1], update={"n": 1}, model=["b"])
    assert ([each.kind for each in fork.pending], fork.state["log"]) == (["breakpoint"], ["a"])
    assert fork.pending[0].allow_once().state["log"] == ["a", "b"]


def test_a_forks_answer_to_a_router_is_not_used_for_the_next_round_too():
    graph = Graph("g", State).add_node("a", note("a")).add_edge(START, "a")
    graph.add_conditional_edges("a", lambda s: ask("Again?"), {"yes": "a", "no": END})
    t = run(graph, {}).pending[0].answer("yes")
    fork = t.fork(t.checkpoints[1], update={"n": 1}).pending[0].answer("yes")
    assert (fork.state["log"], fork.pending[0].question) == (["a"], "Again?")
    assert fork.pending[0].answer("no").state["log"] == ["a", "a"]


def test_a_replacement_inside_subgraphs_reaches_the_outermost_state():
    class Log(TypedDict):
        log: Annotated[list[str], operator.add]

    inner = line(Log, name="inner", b=note("b"), c=note("c"))
    middle = line(Log, name="middle", inner=inner, d=note("d"))
    t = run(line(Log, a=note("a"), middle=middle), {})
    (after_b,) = (each for each in t.checkpoints if each.node == "middle/inner/b")
    fork = t.fork(after_b, replace={"log": ["new"]})
    assert fork.state == {"log": ["new", "c", "d"]}
    assert all(set(each.writes) <= {"log"} for each in fork.checkpoints)


def test_pauses_on_turn_1_on_turn_3_and_inside_a_subgraph_each_have_a_card(push, runs):
    inner = line(State, name="inner", a=lambda s: {"text": push("inside")})

    @tool(read_only=True)
    def delegate(deep: bool) -> str:
        return inner.invoke({})["text"] if deep else "nothing"

    turns = [call(push, service="one"), call(delegate, deep=False), call(push, service="three")]
    t = run(agent_with(push, delegate), "go", model=[*turns, call(delegate, deep=True), "done"])
    for service in ("one", "three", "inside"):
        (card,) = t.pending
        assert card.arguments["service"] == service
        card.allow_once()
    assert (t.status, len(runs), len(t.prompts)) == ("done", 3, 5)


def test_a_message_added_to_a_finished_agent_has_all_its_turns(push):
    agent = Agent("agent", instructions="", tools=[push], max_turns=1)
    t = run(agent, "go", model=["done"])
    more = {"messages": [{"role": "user", "content": "Push it."}]}
    assert (
        t.fork(t.checkpoints[-1], update=more, model=[call(push, service="a")]).status == "waiting"
    )


def test_a_fork_inside_an_edited_call_asks_about_it_as_edited():
    inner = line(State, name="inner", a=note("a"), b=lambda s: {"log": [s["text"]]})

    @tool
    def delegate(text: str) -> list:
        return inner.invoke({"text": text})["log"]

    t = run(agent_with(delegate), "go", model=[call(delegate, text="old"), "done"])
    t.pending[0].allow_once({"text": "new"})
    fork = t.fork(next(each for each in t.checkpoints if each.node == "tools/inner/a"))
    assert fork.pending[0].arguments == {"text": "new"}
    assert results(fork.pending[0].allow_once())[0]["content"].endswith('["a","new"]')


def test_a_no_at_a_breakpoint_ends_the_thread_from_any_depth():
    inner = line(State, name="inner", a=note("a"), options={"interrupt_before": ["a"]})

    @tool(read_only=True)
    def delegate() -> None:
        inner.invoke({})

    t = run(agent_with(delegate), "go", model=[call(delegate), "done"]).pending[0].deny("No.")
    assert (t.status, t.error, len(t.prompts)) == ("cancelled", "Denied by reviewer: No.", 1)
    inner.add_hook("on_stop", lambda state, ctx: {"text": ctx.stopped})
    assert run(inner, {}).pending[0].deny().state["text"] == "Denied by reviewer."


def test_a_keyed_call_does_not_wait_for_a_twin_inside_a_call_that_was_given_up(runs):
    class Killed(BaseException):
        pass

    @tool(ask=False, key=["hotel"])
    def book(hotel: str) -> None:
        runs.append(hotel)
        raise Killed

    @tool
    def trip() -> None:
        book("a")

    def node(state):
        with suppress(Denied):
            trip()
        book("a")

    t = run(line(State, a=node), {})
    with pytest.raises(Killed):
        t.pending[0].allow_once()
    t._advance().pending[0].deny()
    assert (t.status, runs) == ("cancelled", ["a"])
    assert "same key" in t.error


def test_a_yes_does_not_cover_a_key_that_has_since_fallen_into_doubt(runs):
    @tool(key=["order"])
    def pay(order: str, amount: int) -> None:
        runs.append(amount)
        if amount == 1:
            raise UnknownOutcome("The line went dead.")

    both = [call(pay, order="a", amount=1), call(pay, order="a", amount=2)]
    thread = run(agent_with(pay), "go", model=[both, "ok"])
    for card in thread.pending:
        card.allow_once()
    (card,) = thread.pending[0].deny().pending
    assert (runs, "same key may have taken effect" in card.note) == ([1], True)
    assert (card.allow_once().status, runs) == ("done", [1, 2])


def test_a_fork_asks_before_it_repeats_a_call_that_ended_at_a_denied_tool(push, runs):
    @tool(ask=False)
    def pay() -> None:
        runs.append("paid")
        push(service="api")

    rules = [{"name": "No", "effect": "deny", "tool": "push"}]
    thread = run(agent_with(pay), "go", model=[call(pay), "ok"], rules=rules)
    fork = thread.fork(next(each for each in thread.checkpoints if each.next == ["tools"]))
    assert (runs, "already started on another branch" in fork.pending[0].note) == (["paid"], True)


def test_a_preview_that_changes_while_a_hook_holds_an_edit_asks_again(runs):
    rows = ["1 row"]

    @tool(preview=lambda: Preview(rows[0]))
    def drop(table: str) -> None:
        runs.append(rows[0])

    def check(state, ctx):
        if ctx.call.arguments["table"] == "edited":
            confirm("Sure?")

    agent = agent_with(drop)
    agent.add_hook("before_tool", check)
    thread = run(agent, "go", model=[call(drop, table="t"), "ok"])
    thread.pending[0].allow_once({"table": "edited"})
    rows[0] = "9000 rows"
    (card,) = thread.pending[0].allow_once().pending
    assert (runs, card.note) == ([], "What this call would do has changed since it was allowed.")
