"""`wait_for`, `sleep`, and the `on_stop` hooks of a thread that fails or is cancelled."""

import operator
from typing import Annotated, TypedDict

import pytest

from reviewhub import Agent, Denied, ask, confirm, tool
from reviewhub.runtime.execution.branches import parallel
from reviewhub.runtime.execution.waiting import sleep, wait_for
from reviewhub.testing import Refusal, call, run
from tests.runtime.conftest import line, results


class State(TypedDict):
    log: Annotated[list, operator.add]


def logging(fn):
    return line(State, a=lambda state: {"log": [fn()]})


def test_a_wait_has_no_card_and_returns_the_signals_value():
    t = run(logging(lambda: wait_for("paid")), {})
    assert (t.status, t.pending, t.error) == ("waiting", [], None)
    assert t.signal("shipped").status == "waiting"
    assert t.signal("paid", {"sum": 5}).state["log"] == [{"sum": 5}]
    with pytest.raises(Refusal, match="is done"):
        t.signal("paid")


def test_early_signals_are_kept_and_each_is_taken_once_in_order():
    t = run(logging(lambda: [ask("Ready?"), wait_for("n"), wait_for("n"), wait_for("n")]), {})
    t.signal("n", 1).signal("n", None).pending[0].answer("yes")
    assert t.signal("n", 3).state["log"] == [["yes", 1, None, 3]]


def test_a_time_out_counts_from_the_first_wait_and_stays_one_on_a_replay():
    def node():
        try:
            return wait_for("paid", timeout=60)
        except TimeoutError as error:
            return [str(error), ask("What now?"), wait_for("paid")]

    t = run(logging(node), {})
    assert (t.skip(40).pending, len(t.skip(40).pending)) == ([], 1)
    t.signal("paid", "late").pending[0].answer("wait")
    assert t.state["log"] == [["The signal 'paid' did not come in time.", "wait", "late"]]


def test_a_retry_after_a_time_out_waits_anew():
    t = run(logging(lambda: wait_for("paid", 60)), {}).skip(61)
    assert "TimeoutError" in t.error
    assert t.retry().status == "waiting"
    assert t.signal("paid", 1).state["log"] == [1]


def test_branches_wait_side_by_side_and_a_sleep_takes_no_time_in_a_test():
    steps = [lambda: wait_for("a"), lambda: sleep(86_400), lambda: wait_for("b")]
    t = run(logging(lambda: parallel(lambda step: step(), steps)), {})
    assert t.signal("b", 2).signal("a", 1).state["log"] == [[1, None, 2]]


def test_a_tool_that_waits_is_not_entered_again_until_its_signal_comes(push, runs):
    @tool(ask=False)
    def await_payment() -> str:
        runs.append("entered")
        return wait_for("paid")

    agent = Agent("a", instructions="", tools=[await_payment, push])
    t = run(agent, "go", model=[[call(await_payment), call(push, service="a")], "done"])
    t.pending[0].allow_once()
    assert runs == ["entered", ("a", 1)]
    assert results(t.signal("paid", "thanks"))[0]["content"] == "thanks"


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (lambda: wait_for("order/1"), "signal's name"),
        (lambda: wait_for("a", "5"), "number of seconds"),
        (lambda: sleep(float("inf")), "number of seconds"),
    ],
)
def test_a_wrong_use_is_named(wrong, said):
    assert said in run(logging(wrong), {}).error


def test_on_stop_hears_of_each_failure_and_may_make_calls_that_ask_nobody(runs):
    @tool(ask=False)
    def alert(why: str) -> None:
        runs.append(why)

    def asks(state, ctx):
        confirm("May I?")

    def tells(state, ctx):
        alert(ctx.stopped or "the end")
        return {"log": ["told"]}

    divisors = [1, 1, 0, 0]
    graph = logging(lambda: 1 // divisors.pop())
    t = run(graph.add_hook("on_stop", asks).add_hook("on_stop", tells), {}).retry()
    assert (t.status, t.state["log"], t.pending) == ("failed", [], [])
    assert runs == [t.error] * 2
    assert t.retry().pending[0].allow_once().state["log"] == [1, "told"]


@pytest.mark.parametrize(
    "end", [lambda t: t.cancel().cancel(), lambda t: t.pending[0].deny(stop=True)]
)
def test_on_stop_hears_of_a_cancel_once_and_starts_no_call(push, runs, end):
    heard = []

    def broken(state, ctx):
        raise KeyError("oops")

    def listens(state, ctx):
        with pytest.raises(Denied, match="cancelled"):
            push("b")
        heard.append((ctx.stopped, ctx.context["order"]))

    graph = logging(lambda: push("a")).add_hook("on_stop", broken).add_hook("on_stop", listens)
    t = end(run(graph, {}, context={"order": 7}))
    assert (t.status, heard, runs) == ("cancelled", [(t.error, 7)], [])
