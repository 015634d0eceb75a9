import operator
from typing import Annotated, TypedDict

import pytest
from pydantic import BaseModel

from reviewhub import (
    END,
    START,
    Agent,
    Denied,
    Graph,
    Retry,
    Stop,
    ToolError,
    ask,
    ask_user,
    confirm,
    interrupt,
    llm,
    tool,
)
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.models.interface import ModelBusy
from reviewhub.testing import Refusal, call, run
from tests.runtime.conftest import line, results


class State(TypedDict):
    n: int
    text: str
    log: Annotated[list[str], operator.add]
    total: Annotated[int, operator.add]


def note(word):
    return lambda state: {"log": [word]}


def test_input_and_writes_pass_through_reducers_and_a_second_input_adds_to_them():
    graph = line(State, a=lambda s: {"log": ["a"], "total": 2, "n": s["n"] + 1})
    t = run(graph, {"n": 1, "log": ["in"], "total": 1})
    assert t.state == {"log": ["in", "a"], "total": 3, "n": 2}
    assert t.checkpoints[-1].writes == {"log": ["a"], "total": 2, "n": 2}
    assert t.send({"total": 10}).state == {"log": ["in", "a", "a"], "total": 15, "n": 3}


@pytest.mark.parametrize(
    ("input", "named"),
    [({"txet": ""}, "Did you mean 'text'"), ({"n": "1"}, "'n'"), ("hi", "object")],
)
def test_bad_input_is_refused_by_name(input, named):
    with pytest.raises(Refusal, match=named):
        run(line(State, a=note("a")), input)


@pytest.mark.parametrize(
    ("writes", "named"),
    [
        ({"txet": ""}, "no field 'txet'"),
        ({"text": {"when": (1, 2)}}, "'text'['when'] is a tuple"),
        ({"n": float("nan")}, "'n' is nan"),
        ({"text": {1: 2}}, "keys must be strings"),
        ({"log": "a"}, "reducer of 'log'"),
        ("text", "must be a dict"),
    ],
)
def test_state_that_cannot_be_stored_fails_the_node_and_names_the_field(writes, named):
    t = run(line(State, a=lambda s: writes), {})
    assert t.status == "failed"
    assert "The node 'a' failed" in t.error
    assert named in t.error


def test_a_node_that_changes_its_copy_of_the_state_changes_nothing():
    t = run(
        line(State, a=lambda s: s["log"].append("sneaked"), b=lambda s: {"n": len(s["log"])}), {}
    )
    assert t.state["n"] == 0


def test_a_failure_names_the_authors_line():
    t = run(line(State, a=lambda s: s["missing"]), {})
    assert t.error.startswith("The node 'a' failed: KeyError: 'missing' (test_graphs.py, line")


def looping(**options):
    graph = Graph("loop", State, **options).add_node("up", lambda s: {"n": s["n"] + 1})
    more = {True: "up", False: END}
    graph.add_conditional_edges(START, lambda s: s["n"] < 5, more)
    return graph.add_conditional_edges("up", lambda s: s["n"] < 5, more)


def test_loops_run_until_a_router_ends_them_or_the_limit_is_reached():
    assert run(looping(max_steps=5), {"n": 0}).state["n"] == 5
    assert run(looping(), {"n": 9}).state["n"] == 9
    assert "limit of 4 steps" in run(looping(max_steps=4), {"n": 0}).error


def test_a_node_where_uneven_paths_meet_runs_once_after_them_all():
    graph = Graph("g", State)
    for name in ("short", "long", "longer", "join"):
        graph.add_node(name, note(name))
    graph.add_edge(START, "short").add_edge(START, "long").add_edge("long", "longer")
    graph.add_edge(["short", "longer"], "join")
    assert run(graph, {}).state["log"] == ["short", "long", "longer", "join"]


@pytest.mark.parametrize(
    ("break_it", "named"),
    [
        (lambda g: g.add_edge("send", "sned"), "Did you mean 'send'"),
        (lambda g: g.add_node("lost", note("")), "no path from START reaches 'lost'"),
        (lambda g: g.add_hook("before_node", note(""), node="sned"), "names 'sned'"),
        (lambda g: g.add_hook("befor_node", note("")), "Did you mean 'before_node'"),
        (lambda g: g.add_node("send", note("")), "taken"),
        (lambda g: g.add_node("x", lambda: None), "must be a function of"),
        (lambda g: g.add_node("me", g).add_edge("send", "me"), "inside itself"),
    ],
)
def test_a_mistake_in_the_structure_is_named_before_anything_runs(break_it, named):
    with pytest.raises(DefinitionError, match=named):
        run(break_it(line(State, send=note("send"))), {})


def test_calls_before_a_pause_come_from_the_ledger(push, runs):
    graph = line(State, a=lambda s: {"log": [llm("Sum up"), push("a"), push("b")]})
    t = run(graph, {}, model=["summary"])
    t.pending[0].allow_once().pending[0].allow_once()
    assert t.state["log"] == ["summary", "pushed a", "pushed b"]
    assert (len(t.prompts), len(runs)) == (1, 2)


def test_no_invoice_takes_anothers_result_or_approval(runs):
    unpaid = ["a", "b"]

    @tool
    def pay(invoice: str) -> None:
        runs.append(invoice)
        unpaid.remove(invoice)

    t = run(line(State, a=lambda s: {"log": [str(pay(each)) for each in list(unpaid)]}), {})
    t.pending[0].allow_once().pending[0].allow_once()
    assert (t.status, runs) == ("failed", ["a"])
    assert 'called pay("invoice":"b") where it had called pay("invoice":"a")' in t.error


def test_an_allowed_call_whose_arguments_change_asks_again(push, runs):
    target = ["a"]
    t = run(line(State, a=lambda s: {"text": push(target[0])}), {})
    target[0] = "b"
    t.pending[0].allow_once()
    assert (runs, t.pending[0].arguments["service"]) == ([], "b")


def test_the_old_yes_does_not_cover_a_new_total(runs):
    price = [400]

    @tool(ask=False)
    def book(nights: int) -> None:
        confirm({"total": price[0] * nights})
        runs.append(price[0] * nights)

    t = run(line(State, a=lambda s: book(2)), {})
    assert (t.pending[0].tool, t.pending[0].details) == ("book", {"total": 800})
    assert t.pending[0].offers == ["allow_once", "deny"]
    price[0] = 500
    t.pending[0].allow_once()
    assert (runs, t.pending[0].details) == ([], {"total": 1000})
    t.pending[0].allow_once()
    assert runs == [1000]


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_a_swallowed_pause_still_pauses_once_and_is_not_retried(push, runs, caught):
    @tool(ask=False, retry=Retry())
    def careless() -> str:
        try:
            confirm("sure?")
        except caught:
            push("after")
        return "went on"

    t = run(line(State, retry=Retry(), a=lambda s: {"text": careless()}), {})
    assert [card.details for card in t.pending] == ["sure?"]
    assert (runs, [e.action for e in t.events]) == ([], ["call.started"])
    assert t.pending[0].allow_once().state["text"] == "went on"


def test_a_denial_cancels_the_thread_unless_the_node_catches_it(push):
    def careful(state):
        try:
            push("a")
        except Denied as denial:
            return {"text": denial.reason}

    assert run(line(State, a=careful), {}).pending[0].deny("no").state["text"] == "no"
    t = run(line(State, a=lambda s: push("a")), {}).pending[0].deny("no")
    assert (t.status, t.error) == ("cancelled", "Denied by reviewer: no")


def test_stop_ends_the_thread_as_cancelled():
    def stop(state):
        raise Stop("enough")

    t = run(line(State, a=stop, b=note("b")), {})
    assert (t.status, t.error, t.next, t.state["log"]) == ("cancelled", "enough", [], [])


def test_a_node_retry_keeps_finished_calls_and_repeats_a_failed_read(push, runs):
    reads = []

    @tool(read_only=True)
    def read() -> int:
        reads.append(1)
        if len(reads) < 3:
            raise ConnectionError
        return 7

    graph = line(
        State, retry=Retry(on=(ConnectionError,)), a=lambda s: {"text": push("a"), "n": read()}
    )
    t = run(graph, {}).pending[0].allow_once()
    assert (t.state["n"], len(runs), len(reads)) == (7, 1, 3)


def test_retrying_past_a_failed_effect_asks_a_person(runs):
    @tool(ask=False)
    def send() -> None:
        runs.append(1)
        if len(runs) == 1:
            raise ToolError("bounced")

    t = run(line(State, a=lambda s: send()), {})
    assert (t.status, t.retry().pending[0].kind, len(runs)) == ("failed", "unknown_outcome", 1)
    assert t.pending[0].allow_once().status == "done"


def test_a_busy_model_never_makes_a_body_with_effects_run_again(runs):
    @tool(ask=False)
    def send() -> str:
        runs.append(1)
        return llm("Describe it")

    t = run(line(State, a=lambda s: {"text": send()}), {}, model=[ModelBusy("429"), "fine"])
    assert (t.state["text"], runs) == ("fine", [1])


def test_llm_with_a_schema_returns_the_model_and_retries_a_misfit():
    class Score(BaseModel):
        n: int

    graph = line(State, a=lambda s: {"n": llm("Score", schema=Score).n})
    assert run(graph, {}, model=[{"n": "high"}, {"n": 4}]).state["n"] == 4


@pytest.mark.parametrize(
    ("question", "bad", "good"),
    [
        (lambda: ask("Which?", "single", ["a", "b"]), "c", "b"),
        (lambda: ask("Which?", "single", ["a", "b"], other=True), " ", "c"),
        (lambda: ask("Which?", "multiple", ["a", "b"]), "a", ["b", "a"]),
        (lambda: ask("Why?"), 3, "因为"),
        (lambda: interrupt({"x": 1}, {"type": "integer", "minimum": 2}), 1, 2),
        (lambda: interrupt("anything"), None, {"a": [False]}),
    ],
)
def test_answers_are_validated(question, bad, good):
    t = run(line(State, a=lambda s: {"text": question()}), {})
    with pytest.raises(Refusal):
        t.pending[0].answer(bad)
    assert t.pending[0].answer(good).state["text"] == good


def test_ask_user_hands_the_answer_to_the_model():
    agent = Agent("a", instructions="", tools=[ask_user])
    t = run(agent, "go", model=[call(ask_user, question="Where?", options=["x", "y"]), "ok"])
    assert (t.pending[0].kind, t.pending[0].mode) == ("question", "single")
    assert results(t.pending[0].answer("y"))[0]["content"] == "y"


def test_breakpoints_stop_before_and_after_and_let_the_state_be_changed():
    options = {"interrupt_before": ["b"], "interrupt_after": ["b"]}
    t = run(line(State, options=options, a=note("a"), b=lambda s: {"log": [s["text"]]}), {})
    assert (t.pending[0].kind, t.next) == ("breakpoint", ["b"])
    t.pending[0].edit_state(update={"text": "edited"})
    t.pending[0].allow_once()
    assert (t.status, t.state["log"]) == ("waiting", ["a", "edited"])
    assert t.pending[0].allow_once().status == "done"


def test_an_edit_at_a_breakpoint_is_seen_by_the_router():
    t = run(looping(interrupt_after=["up"]), {"n": 0})
    t.pending[0].edit_state(update={"n": 50})
    assert t.pending[0].allow_once().status == "done"
    assert t.state["n"] == 50
