"""Agents and graphs in the many shapes that people give them."""

from __future__ import annotations

import asyncio
import operator
from collections.abc import Sequence
from functools import partial
from typing import Annotated, TypedDict
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, computed_field, field_validator

from reviewhub import END, START, Agent, Context, Graph, confirm, interrupt, llm, tool
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.testing import Refusal, call, run
from tests.runtime.conftest import line, results


class State(TypedDict, total=False):
    text: str
    log: Annotated[list[str], operator.add]


class Words(TypedDict):
    words: Annotated[Sequence[str], lambda words, word: [*words, word]]


class Order(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    count: int

    @computed_field
    def total(self) -> int:
        return 400 * self.count

    @field_validator("count")
    @classmethod
    def in_stock(cls, count):
        if count > 5:
            raise ValueError("only 5 are in stock")
        return count


Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]


def note(word):
    return lambda state: {"log": [word]}


def agent_with(*tools):
    return Agent("agent", instructions="", tools=tools)


def test_a_graph_that_is_async_throughout_pauses_and_resumes(runs):
    @tool
    async def send(to: str) -> str:
        await asyncio.sleep(0)
        runs.append(to)
        return to

    async def node(state):
        return {"log": list(await asyncio.gather(send("a"), send(llm("Who?"))))}

    async def router(state):
        return [END]

    class Sign:
        async def __call__(self, state, ctx):
            confirm("Sign?")
            return {"text": "signed"}

    graph = Graph("g", State).add_node("a", node).add_edge(START, "a")
    graph.add_conditional_edges("a", router).add_hook("after_node", Sign())
    t = run(graph, {}, model=["b"])
    while t.pending:
        t.pending[0].allow_once()
    assert (t.state, runs) == ({"log": ["a", "b"], "text": "signed"}, ["a", "b"])


@pytest.mark.parametrize(
    "node",
    [
        lambda ctx: {"text": ctx.node},
        lambda ctx, state: {"text": ctx.node + "".join(state["log"])},
        lambda state, *, ctx: {"text": ctx.node},
        partial(lambda key, state, ctx: {key: ctx.node}, "text"),
    ],
)
def test_ctx_goes_to_the_parameter_that_names_it(node):
    assert run(line(State, a=node), {}).state["text"] == "a"


def test_a_node_may_hand_its_ctx_to_a_tool():
    @tool(read_only=True)
    def where(word: str, ctx: Context) -> str:
        return f"{word} {ctx.node}"

    t = run(line(State, a=lambda state, ctx: {"log": [where("in", ctx), where("at", ctx=ctx)]}), {})
    assert t.state["log"] == ["in a", "at a"]


def test_a_sequence_starts_empty_so_its_first_write_meets_the_reducer():
    graph = line(Words, a=lambda s: {"words": "one"}, b=lambda s: {"words": "two"})
    assert run(graph, {}).state == {"words": ["one", "two"]}


def test_a_routers_update_is_kept():
    def router(state, ctx):
        ctx.update(text="routed")
        return END

    graph = Graph("g", State).add_node("a", note("a")).add_edge(START, "a")
    assert run(graph.add_conditional_edges("a", router), {}).state["text"] == "routed"


def test_uneven_paths_inside_a_loop_meet_once_a_round():
    names = ["plan", "short", "long", "longer", "longest", "join"]
    graph = Graph("g", State).add_edge(START, "plan")
    for name in names:
        graph.add_node(name, note(name))
    graph.add_conditional_edges("plan", lambda s: ["short", "long"], ["short", "long"])
    graph.add_edge("long", "longer").add_edge("longer", "longest")
    graph.add_edge(["short", "longest"], "join")
    graph.add_conditional_edges("join", lambda s: len(s["log"]) < 12, {True: "plan", False: END})
    assert run(graph, {}).state["log"] == names * 2


def test_a_default_that_is_new_each_time_asks_once_and_runs_as_shown(runs):
    @tool
    def place(order: Order) -> None:
        runs.append(str(order.id))

    t = run(agent_with(place), "go", model=[call(place, order={"count": 2}), "done"])
    shown = t.pending[0].arguments["order"]
    assert (t.pending[0].allow_once().status, runs) == ("done", [shown["id"]])
    assert "total" not in shown


def test_a_validator_cannot_make_the_run_differ_from_the_card(runs):
    @tool
    def pay(amount: Cents) -> None:
        runs.append(amount)

    t = run(agent_with(pay), "go", model=[call(pay, amount=5), "done"])
    assert (t.status, runs) == ("done", [])
    assert "amount: its value changes each time" in results(t)[0]["content"]


def test_a_set_is_shown_in_an_order_that_no_restart_changes():
    @tool
    def tag(tags: set[str]) -> None: ...

    letters = list("abcdefghijkl")
    by_model = run(agent_with(tag), "go", model=[call(tag, tags=letters)])
    by_code = run(line(State, a=lambda s: tag(set(letters))), {})
    assert by_model.pending[0].arguments == by_code.pending[0].arguments == {"tags": letters}


def test_a_secret_type_that_would_arrive_as_asterisks_is_refused_with_the_remedy():
    def login(password: SecretStr) -> None: ...

    with pytest.raises(DefinitionError, match="secret="):
        tool(login)


def test_an_answer_that_the_models_own_validator_refuses_is_asked_for_again():
    t = run(line(State, a=lambda s: {"text": str(interrupt("How many?", Order).count)}), {})
    t.pending[0].answer({"count": 9})
    assert "only 5 are in stock" in t.pending[0].note
    assert t.pending[0].answer({"count": 2}).state["text"] == "2"


def test_a_reply_that_the_models_own_validator_refuses_is_asked_for_again():
    graph = line(State, a=lambda s: {"text": str(llm("How many?", schema=Order).count)})
    assert run(graph, {}, model=[{"count": 9}, {"count": 2}]).state["text"] == "2"


def test_a_pattern_that_python_cannot_read_still_checks_the_answer():
    letters = Annotated[str, Field(pattern=r"^\p{L}+$")]
    t = run(line(State, a=lambda s: {"text": interrupt("Name?", letters)}), {})
    with pytest.raises(Refusal, match="does not match"):
        t.pending[0].answer("R2")
    assert t.pending[0].answer("Åsa").state["text"] == "Åsa"


def test_a_schema_that_cannot_be_applied_refuses_the_answer_and_says_so():
    t = run(line(State, a=lambda s: interrupt("Name?", {"$ref": "#/$defs/gone"})), {})
    with pytest.raises(Refusal, match="schema cannot be applied"):
        t.pending[0].answer("Ada")


def test_a_hook_does_not_fire_for_the_calls_that_it_makes_itself(push):
    @tool(read_only=True)
    def look_up(name: str) -> str:
        return name

    def screen(state, ctx):
        depth.append(ctx.call.name)
        assert len(depth) < 9
        llm("Is this safe?")

    def vet(state, ctx):
        depth.append(ctx.call.name)
        assert len(depth) < 9
        look_up(ctx.call.name)

    depth = []
    agent = agent_with(push).add_hook("before_model", screen).add_hook("before_tool", vet)
    t = run(agent, "go", model=["safe", call(push, service="a")])
    assert (t.status, depth) == ("waiting", ["turn", "push"])


def test_a_node_hook_can_invoke_a_graph():
    helper = line(State, name="helper", check=note("checked"))
    graph = line(State, a=note("a"))
    graph.add_hook("before_node", lambda state, ctx: {"log": helper.invoke({})["log"]})
    assert run(graph, {}).state["log"] == ["checked", "a"]


def test_a_hook_made_with_partial_goes_by_its_functions_name(push):
    def broken(why, state, ctx):
        raise ValueError(why)

    agent = agent_with(push).add_hook("before_tool", partial(broken, "no"))
    t = run(agent, "go", model=[call(push, service="a"), "done"])
    assert t.events[0].actor.name == "the hook broken"


def test_the_twin_refuses_what_the_hub_refuses(push):
    t = run(agent_with(push), "go", model=[call(push, service="a"), "done"])
    with pytest.raises(Refusal, match="replicas"):
        t.pending[0].allow_once({"service": "a", "replicas": "many"})
    with pytest.raises(Refusal, match="already finished"):
        t.pending[0].allow_once().cancel()
    held = run(line(State, a=note("a"), options={"interrupt_before": ["a"]}), {}).pending[0]
    held.allow_once()
    with pytest.raises(Refusal, match="only at a breakpoint"):
        held.edit_state(update={"text": "late"})


def test_a_mounted_agent_works_under_a_reducer_that_takes_text_and_adds_ids():
    def add_messages(old, new):
        new = [{"role": "user", "content": new}] if isinstance(new, str) else new
        return [*old, *({**each, "id": len(old) + index} for index, each in enumerate(new))]

    Chat = TypedDict("Chat", {"messages": Annotated[list, add_messages]})  # noqa: UP013
    t = run(line(Chat, chat=agent_with()), {"messages": "hi"}, model=["hello"])
    assert [(m["id"], m["role"]) for m in t.state["messages"]] == [(0, "user"), (1, "assistant")]
