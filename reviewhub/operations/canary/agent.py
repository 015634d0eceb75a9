"""A graph with one gated call, whose only effect is to be counted."""

from typing import TypedDict

from reviewhub import END, START, Graph, tool
from reviewhub.operations.canary import runs


class State(TypedDict):
    name: str


@tool(risk="high")
def doctor_canary(name: str) -> str:
    """Note that this ran."""
    runs[name] += 1
    return "sang"


def call(state: State) -> dict[str, str]:
    doctor_canary(name=state["name"])
    return {}


canary = Graph("doctor-canary", State)
canary.add_node("call", call)
canary.add_edge(START, "call")
canary.add_edge("call", END)
