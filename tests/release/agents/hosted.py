"""A LangGraph graph of the stored hubs. Add to it, never change it."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Survey(TypedDict):
    log: Annotated[list[str], operator.add]


_builder = StateGraph(Survey)
_builder.add_node("greet", lambda state: {"log": ["greeted"]})
_builder.add_node("ask", lambda state: {"log": [interrupt("Which colour?")]})
_builder.add_edge(START, "greet").add_edge("greet", "ask")
survey = _builder.compile()
