"""Agents for the thread pages. Also loaded by a hub as an agents file."""

import operator
from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel

from reviewhub import END, START, Agent, Graph, ToolError, ask, confirm, interrupt, llm, tool


@tool(read_only=True)
def look(service: str) -> dict:
    """Read a service's config."""
    return {"service": service, "replicas": 2}


@tool(risk="high", secret=["token"])
def push(service: str, token: str = "") -> str:
    """Push a config."""
    if service == "legacy":
        raise ToolError("legacy refuses new configs.")
    return f"pushed {service} with {token or 'no token'}"


@tool(ask=False)
def announce(text: str) -> str:
    """Tell the team."""
    return "announced"


_checker = Agent("checker", instructions="Check things.", tools=[look, push])


@tool(read_only=True)
def delegate(task: str) -> str:
    """Hand a task to the checker."""
    return _checker.invoke(task)["messages"][-1]["content"][0]["text"]


deployer = Agent(
    "deployer", instructions="Deploy with care.", tools=[look, push, announce, delegate]
)


class Letter(TypedDict, total=False):
    draft: str
    copies: int
    summary: str
    log: Annotated[list[str], operator.add]


def _chain(name, state, nodes, **options):
    graph = Graph(name, state, **options)
    for node, body in nodes.items():
        graph.add_node(node, body)
    for source, target in zip([START, *nodes], [*nodes, END], strict=True):
        graph.add_edge(source, target)
    return graph


def _logs(word):
    return lambda state: {"log": [word]}


_review = _chain("review", Letter, {name: _logs(name) for name in ("spell", "tone", "sign")})
letter = _chain(
    "letter",
    Letter,
    {
        "summarize": lambda state: {"summary": llm(f"Summarize: {state['draft']}")},
        "review": _review,
        "send": lambda state: {"log": [announce(text=state["summary"])]},
    },
    interrupt_before=["send"],
)


class Window(BaseModel):
    hours: int
    zone: Literal["east", "west"]


class Survey(TypedDict, total=False):
    topic: str
    answers: list


def _interview(state):
    answers = [
        ask("Which region?", "single", ["north", "south"]),
        ask("Which checks?", "multiple", ["lint", "smoke", "load"]),
        ask("Which owner?", "single", ["ann"], other=True),
        ask("Anything else?"),
        interrupt({"need": "a window"}, Window).model_dump(),
    ]
    confirm({"total": 800})
    return {"answers": answers}


survey = _chain("survey", Survey, {"interview": _interview})


class Count(TypedDict):
    left: int


countdown = Graph("countdown", Count)
countdown.add_node("tick", lambda state: {"left": state["left"] - 1})
countdown.add_edge(START, "tick")
countdown.add_conditional_edges("tick", lambda state: "tick" if state["left"] else END)


class Claim(TypedDict):
    amount: int
    note: str
    outcome: str


def _settles(how):
    return lambda state: {"outcome": f"{how} {state['amount']}"}


claims = Graph("claims", Claim, interrupt_before=["pay"])
claims.add_node("pay", _settles("pay")).add_node("escalate", _settles("escalate"))
claims.add_conditional_edges(START, lambda state: "pay" if state["amount"] < 100 else "escalate")
