"""A LangGraph graph of the hubs stored since 0.2.0. Never change it."""

import operator
from typing import Annotated, TypedDict

from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Diary(TypedDict):
    log: Annotated[list[str], operator.add]


def _remember(state: Diary) -> dict:
    get_store().put(("customers",), "ada", {"likes": "tea"})
    return {"log": ["An entry that is long enough to be stored as a piece of its own."]}


def _recall(state: Diary) -> dict:
    answer = interrupt({"send": "a gift"})
    return {"log": [answer, get_store().get(("customers",), "ada").value["likes"]]}


_builder = StateGraph(Diary).add_node("remember", _remember).add_node("recall", _recall)
diary = _builder.add_edge(START, "remember").add_edge("remember", "recall").compile()
