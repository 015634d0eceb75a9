"""`parallel` and an agent's `concurrency`. Barriers and events prove the overlap, not clocks."""

import operator
import threading
from typing import Annotated, TypedDict

import pytest

from reviewhub import Agent, Context, Denied, Retry, Stop, ToolError, ask, confirm, llm, tool
from reviewhub.runtime.execution.branches import parallel
from reviewhub.testing import call, run
from tests.runtime.conftest import line, results
from tests.support.waiting import wait_until

PATIENCE = 10


class State(TypedDict):
    log: Annotated[list[str], operator.add]
    last: str


def fanning(fn, items, **options):
    return line(State, a=lambda state: {"log": parallel(fn, items, **options)})


def card(thread, service):
    return next(each for each in thread.pending if each.arguments["service"] == service)


class Backwards:
    """Lets numbered pieces of work finish only from the last to the first."""

    def __init__(self, count):
        self.done = [threading.Event() for _ in range(count + 1)]
        self.done[-1].set()

    def finish(self, n):
        assert self.done[n + 1].wait(PATIENCE)
        self.done[n].set()


def test_results_and_writes_come_in_the_order_of_the_items():
    order = Backwards(4)

    def node(state, ctx):
        def one(n):
            ctx.update(log=[f"wrote {n}"], last=str(n))
            order.finish(n)
            return f"saw {ctx.state['log']}"

        return {"log": parallel(one, range(4))}

    assert run(line(State, a=node), {}).state == {
        "log": [f"wrote {n}" for n in range(4)] + [f"saw ['wrote {n}']" for n in range(4)],
        "last": "3",
    }


def test_no_more_than_the_limit_run_at_once():
    pair, running, most = threading.Barrier(2), set(), []

    def one(n):
        running.add(n)
        pair.wait(PATIENCE)
        most.append(len(running))
        running.remove(n)
        pair.wait(PATIENCE)
        return str(n)

    assert run(fanning(one, range(6), limit=2), {}).status == "done"
    assert max(most) == 2


def test_all_cards_show_at_once_and_each_call_runs_as_it_is_allowed(push, runs):
    t = run(fanning(push, "abc", limit=2), {})
    assert sorted(each.arguments["service"] for each in t.pending) == ["a", "b", "c"]
    card(t, "c").allow_once()
    card(t, "a").allow_once({"service": "z"})
    assert (t.status, runs) == ("waiting", [("c", 1), ("z", 1)])
    assert card(t, "b").allow_once().state["log"] == ["pushed z", "pushed b", "pushed c"]
    assert len(runs) == 3


def test_a_denial_is_raised_once_the_others_have_ended(push, runs):
    t = run(fanning(push, "ab"), {})
    assert card(t, "a").deny("No.").status == "waiting"
    assert (card(t, "b").allow_once().status, runs) == ("cancelled", [("b", 1)])


def test_the_first_items_error_is_raised_and_a_retry_reopens_every_failure(runs):
    order, broken = Backwards(3), [True]

    @tool(read_only=True)
    def fetch(n: int) -> str:
        runs.append(n)
        order.finish(n)
        if n and broken:
            raise ToolError(f"{n} is down")
        return str(n)

    t = run(fanning(fetch, range(3)), {})
    assert "1 is down" in t.error
    broken.clear()
    assert (t.retry().state["log"], sorted(runs)) == (["0", "1", "2"], [0, 1, 1, 2, 2])


def test_after_a_stop_no_branch_starts_another_call(runs):
    entered, stopped = threading.Event(), threading.Event()

    @tool(ask=False)
    def act(n: int) -> None:
        runs.append(n)

    def one(n, ctx):
        if n == 0:
            assert entered.wait(PATIENCE)
            stopped.siblings = ctx._code._current_branch().siblings
            stopped.set()
            raise Stop("Enough.")
        entered.set()
        assert stopped.wait(PATIENCE)
        while not stopped.siblings.stopping:
            stopped.wait(0)
        act(n)

    graph = line(State, a=lambda ctx: parallel(lambda n: one(n, ctx), range(3), limit=2))
    t = run(graph, {})
    assert (t.status, t.error, runs) == ("cancelled", "Enough.", [])


def test_branches_nest_and_may_ask_invoke_and_use_the_model(push):
    inner = line(State, name="inner", b=lambda state: {"log": [push(state["last"])]})

    def one(name):
        steps = [lambda: ask(name), lambda: llm(name), lambda: inner.invoke({"last": name})["log"]]
        return repr(parallel(lambda step: step(), steps))

    t = run(fanning(one, "xy"), {}, model=[lambda p: p.messages[0]["content"].upper()] * 2)
    assert (len(t.pending), len(t.prompts)) == (4, 2)
    while t.pending:
        last = t.pending[-1]
        last.answer(last.question * 2) if last.question else last.allow_once()
    assert t.state["log"] == ["['xx', 'X', ['pushed x']]", "['yy', 'Y', ['pushed y']]"]


@pytest.mark.parametrize("in_subgraph", [False, True])
def test_calls_with_one_key_run_once(runs, in_subgraph):
    other_has_tried = threading.Event()

    @tool(ask=False, key=["item"])
    def order(item: str) -> str:
        runs.append(item)
        assert other_has_tried.wait(PATIENCE)
        return "ordered"

    inner = line(State, name="inner", b=lambda state: {"last": order("desk")})

    def one(_):
        try:
            return inner.invoke({})["last"] if in_subgraph else order("desk")
        finally:
            other_has_tried.set()

    assert (run(fanning(one, "ab"), {}).state["log"], runs) == (["ordered"] * 2, ["desk"])


def test_a_yes_to_one_call_withdraws_the_card_of_its_twin(runs):
    @tool(key=["item"])
    def order(item: str) -> str:
        runs.append(item)
        return "ordered"

    t = run(fanning(order, ["desk", "desk"], limit=1), {})
    assert (t.pending[1].allow_once().status, runs) == ("done", ["desk"])


def test_a_tool_that_fans_out_is_entered_again_only_when_a_branch_can_go_on(push, runs):
    entries = []

    @tool(ask=False)
    def confirm_all(names: list[str]) -> str:
        entries.append(names)
        parallel(confirm, names, limit=1)
        return "confirmed"

    agent = Agent("ops", instructions="", tools=[confirm_all, push])
    turn = [call(confirm_all, names=["a", "b"]), call(push, service="c")]
    t = run(agent, "go", model=[turn, "done"])
    t.pending[2].allow_once()
    assert len(entries) == 1
    t.pending[1].allow_once()
    assert (t.pending[0].allow_once().status, len(entries)) == ("done", 3)


def test_a_branch_that_hangs_times_its_tool_out():
    release = threading.Event()

    @tool(ask=False, timeout=0.05)
    def hang() -> None:
        parallel(release.wait, [PATIENCE] * 2)

    t = run(line(State, a=lambda state: hang()), {})
    release.set()
    assert t.pending[0].kind == "unknown_outcome"


def test_a_fork_inside_one_branch_does_not_repeat_what_another_had_done(runs):
    @tool(ask=False)
    def act(name: str) -> None:
        runs.append(name)

    inner = line(
        State, name="inner", b=lambda s: act(s["last"]), c=lambda s: {"last": ask(s["last"])}
    )
    t = run(fanning(lambda name: inner.invoke({"last": name})["last"], "xy", limit=1), {})
    fork = t.fork(t.checkpoints[-1])
    assert [each.question for each in fork.pending] == ["x", "y"]
    fork.pending[0].answer("1")
    assert (fork.pending[0].answer("2").state["log"], runs) == (["1", "2"], ["x", "y"])


def test_a_fork_of_a_cancelled_thread_asks_again_for_what_was_waiting_beside_it(push, runs):
    inner = line(State, name="inner", b=lambda s: {"last": ask("Why?")})
    t = run(
        fanning(lambda work: work(), [lambda: push("a"), lambda: inner.invoke({})], limit=1), {}
    )
    inside = t.checkpoints[-1]
    fork = t.cancel().send({}).fork(inside)
    assert ([each.kind for each in fork.pending], runs) == (["approval", "question"], [])


def test_a_wait_for_the_same_key_does_not_run_the_tool_around_it_again(runs):
    both_paid = threading.Barrier(2)

    @tool(read_only=True, key=["name"])
    def rate(name: str, ctx: Context) -> int:
        work = ctx._code.work
        wait_until(lambda: work._blocked or work.waits)  # the other call has met this one's key
        return 2

    @tool(ask=False)
    def pay(to: str) -> int:
        runs.append(to)
        both_paid.wait(PATIENCE)
        return rate("EUR")

    assert (run(fanning(pay, "ab"), {}).state["log"], sorted(runs)) == ([2, 2], ["a", "b"])


def test_two_calls_that_wait_for_each_others_key_do_not_hang():
    both_begun = threading.Barrier(2)

    @tool(ask=False, key=["name"])
    def lock(name: str, then: str = "") -> str:
        if not then:
            return "inner"
        both_begun.wait(PATIENCE)
        try:
            return lock(then)
        except Denied:
            return "gave way"

    t = run(fanning(lambda pair: lock(*pair), ["ab", "ba"]), {})
    assert t.state["log"] == ["gave way"] * 2


def test_a_tool_that_has_begun_finishes_when_another_branch_stops_the_thread(runs):
    charged = threading.Event()

    @tool(read_only=True)
    def receipt() -> str:
        return "receipt"

    @tool(ask=False)
    def charge(ctx: Context) -> None:
        charged.set()
        siblings = next(c.siblings for c in ctx._code.self_and_ancestors() if c.siblings)
        wait_until(lambda: siblings.stopping)
        runs.append(receipt())

    def stop():
        assert charged.wait(PATIENCE)
        raise Stop("Enough.")

    t = run(fanning(lambda work: work(), [charge, stop]), {})
    assert (t.status, runs) == ("cancelled", ["receipt"])


def test_a_cancel_withdraws_every_card(push):
    t = run(fanning(push, "abc"), {}).cancel()
    assert (t.status, t.pending) == ("cancelled", [])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(([1], str), "function first"), ((str, [1], 0), "1 or more"), ((str, {1}), "sorted(items)")],
)
def test_a_wrong_use_is_named(arguments, said):
    assert said in run(line(State, a=lambda state: parallel(*arguments)), {}).error


def test_no_items_give_no_results():
    assert run(fanning(str, iter(())), {}).state["log"] == []


def test_an_agents_reads_overlap_and_their_writes_keep_the_order_of_the_calls():
    order = Backwards(3)

    @tool(read_only=True)
    def look(n: int, ctx: Context) -> int:
        order.finish(n)
        ctx.update(log=[str(n)])
        return n

    agent = Agent("a", instructions="", tools=[look], state=State, concurrency=3)
    t = run(agent, "go", model=[[call(look, n=n) for n in range(3)], "done"])
    assert [each["content"] for each in results(t)] == t.state["log"] == ["0", "1", "2"]


def test_an_agents_call_with_effects_runs_alone_and_in_its_place(runs):
    pair = threading.Barrier(2)

    @tool(read_only=True)
    def look(ctx: Context) -> list:
        pair.wait(PATIENCE)
        runs.append("look")
        return ctx.state["log"]

    @tool(ask=False)
    def change(n: int, ctx: Context) -> None:
        runs.append(n)
        ctx.update(log=[str(n)])

    agent = Agent("a", instructions="", tools=[look, change], state=State, concurrency=8)
    turn = [call(look), call(look), call(change, n=1), call(change, n=2), call(look), call(look)]
    t = run(agent, "go", model=[turn, "done"])
    assert runs == ["look", "look", 1, 2, "look", "look"]
    assert [results(t)[n]["content"] for n in (0, 5)] == ["[]", '["1","2"]']


def test_an_agents_overlapping_calls_may_pause_fail_and_be_retried(runs):
    @tool(read_only=True, retry=Retry(attempts=2))
    def look(how: str) -> str:
        runs.append(how)
        if how == "flaky" and runs.count(how) == 1:
            raise ConnectionError
        if how == "denied":
            raise Denied("No.")
        return ask("Well?") if how == "asks" else how

    agent = Agent("a", instructions="", tools=[look], concurrency=4)
    turn = [*(call(look, how=how) for how in ("asks", "flaky", "denied")), call("nothing")]
    t = run(agent, "go", model=[turn, "done"]).pending[0].answer("Yes.")
    assert [each["content"][:6] for each in results(t)] == ["Yes.", "flaky", "Denied", "There "]
    assert sorted(runs) == ["asks", "asks", "denied", "flaky", "flaky"]


def test_an_agent_without_concurrency_makes_one_call_at_a_time(runs):
    @tool(read_only=True)
    def look() -> None:
        runs.append(threading.current_thread())

    run(Agent("a", instructions="", tools=[look]), "go", model=[[call(look)] * 3, "done"])
    assert runs == [threading.current_thread()] * 3
