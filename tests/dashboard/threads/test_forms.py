"""The forms that start a thread, follow it up and change its state, native and hosted."""

import operator
from collections.abc import Callable
from typing import Annotated, Literal, TypedDict

import pytest
from langgraph.graph import StateGraph
from pydantic import BaseModel, Field

from reviewhub import START, Graph
from reviewhub.runtime.definitions.loader import LoadError
from tests.dashboard.threads import agents
from tests.dashboard.threads.conftest import HTMX, filled, words
from tests.integrations.langgraph.graphs import host


class Order(TypedDict, total=False):
    item: str
    count: int
    price: float
    note: str | None
    tags: list[str]
    sizes: list[Literal["s", "m"]]
    log: Annotated[list[str], operator.add]


GIVEN = {"item": "tea", "count": 2, "note": "hot", "tags": ["a"], "sizes": ["s"]}


@pytest.fixture(params=["native", "hosted"])
def order(request, inline, lead):
    def start(**stops):
        hosted = request.param == "hosted"
        graph = StateGraph(Order) if hosted else Graph("o", Order, defaults={"item": "x"}, **stops)
        graph.add_node("pack", lambda state: {"log": [f"{state['count']} {state['item']}"]})
        graph.add_edge(START, "pack")
        if hosted:
            return host(inline, lead, graph.compile(**stops), GIVEN)
        return inline.start(lead, graph, GIVEN)

    return start


@pytest.fixture
def edit(as_lead, inline, order):
    thread = order(interrupt_before=["pack"])
    url = f"/threads/{thread.public_id}/state/"
    form = as_lead.get(url).context["form"]

    def save(**values):
        data = {"checkpoint": thread.tip, **filled(form, **values)}
        response = as_lead.post(url, data, headers=HTMX)
        return inline.state(thread) if response.status_code == 204 else response.json()["message"]

    return save


def test_an_emptied_field_is_saved_if_it_can_be_empty(edit):
    state = edit(item="", note="", sizes=[], price=".5")
    assert state == GIVEN | {"item": "", "note": None, "sizes": [], "price": 0.5, "log": []}


def test_any_other_is_refused_with_every_problem_at_once(edit):
    assert sorted(
        edit(item="mint", count="", tags="", price="x", json='{"lg": 1}').split("\n")
    ) == [
        "Update: The state has no field 'lg'. Did you mean 'log'?",
        "count: This cannot be left empty. Enter a number.",
        "price: Enter a number.",
        "tags: This cannot be left empty. Write [] for an empty list.",
    ]
    assert edit(tags="[1]", count="1.5").count("Enter") == 2
    assert edit() == "Nothing was changed."


def test_a_follow_up_shows_and_uses_the_values_that_the_thread_ended_on(as_lead, inline, order):
    thread = order()
    url = f"/threads/{thread.public_id}/"
    for values, log in (({}, "2 tea"), ({"count": "3"}, "3 tea"), ({"item": ""}, "3 ")):
        form = as_lead.get(url).context["form"]
        shown = {field.label: field for field in form.by_key}
        assert (shown["item"].value(), shown["log"].value()) == ("tea", "")
        assert 'added to what the field holds: ["2 tea"' in shown["log"].help_text
        assert as_lead.post(f"{url}follow-up/", filled(form, **values)).status_code == 302
        inline.run()
        assert inline.state(thread)["log"][-1] == log
    assert len(inline.state(thread)["log"]) == 4


def test_a_new_thread_starts_at_the_defaults_and_names_a_bad_id_with_the_rest(
    as_lead, inline, lead
):
    class Brief(BaseModel):
        topic: str = "Tea"
        pages: int = 2

    graph = StateGraph(Brief).add_node("n", lambda state: None).add_edge(START, "n").compile()
    host(inline, lead, graph, {"topic": "First"})
    form = as_lead.get("/threads/-/new/", {"agent": "hosted"}).context["form"]
    assert [field.value() for field in form.by_key] == ["Tea", "2"]
    data = {"agent": "hosted", "id": "a b", **filled(form, pages="")}
    message = as_lead.post("/threads/-/new/", data, headers=HTMX).json()["message"]
    assert [line.split(":")[0] for line in message.split("\n")] == ["pages", "Id"]


def test_a_broken_or_odd_agent_leaves_new_thread_working(as_lead, inline):
    class Odd(TypedDict):
        hook: Callable[[], None]
        wrong: Annotated[int, Field(pattern="(")]

    inline.offer(agents.deployer)
    inline.catalog.errors.append(LoadError("broken.py", 7, "NameError: nope"))
    text = words(as_lead.get("/threads/-/new/", {"agent": "broken"}))
    for said in ("broken.py, line 7", "deployer", "broken is not offered"):
        assert said in text
    assert "wrong" in words(
        as_lead.get("/threads/-/new/", {"agent": inline.offer(Graph("o", Odd))})
    )
