"""Agents that raise each kind of card with no model. Also loaded by a hub as an agents file."""

from typing import Any, Literal, TypedDict

from pydantic import BaseModel, Field

from reviewhub import END, START, Denied, Graph, Preview, ask, confirm, interrupt, tool

DIFF = "--- web.yml\n+++ web.yml\n@@ -1,2 +1,2 @@\n image: web\n-replicas: 2\n+replicas: 4\n"


def describe(service: str) -> Preview:
    return Preview(f"Restarts {service}.", rollback="Push the old file.", diff=DIFF)


@tool(risk="high", session_scope=["service"], preview=describe)
def push(service: str, replicas: int = 2) -> str:
    """Push a config."""
    return f"{service} has {replicas} replicas"


@tool(risk="low", secret=["password"])
def note(text: str, password: str = "") -> str:
    """Write a note."""
    return f"noted {text}"


@tool(risk="low")
def pay(payee: str) -> str:
    """Pay someone. Tests put rules on this."""
    return f"paid {payee}"


@tool(ask=False)
def book(nights: int) -> str:
    """Book a room."""
    confirm({"hotel": "西湖饭店", "total": 400 * nights})
    return "booked"


class Trip(BaseModel):
    city: str
    nights: int = Field(ge=1)
    room: Literal["single", "double"]
    breakfast: bool
    extras: list[Literal["cot", "parking"]] = []
    remark: str | None = None


def trip() -> dict[str, Any]:
    return interrupt({"need": "trip details"}, Trip).model_dump()


STEPS = {"push": push, "note": note, "pay": pay, "book": book, "ask": ask, "trip": trip}


class Job(TypedDict, total=False):
    steps: list
    results: list


def work(state: Job) -> dict:
    results = []
    for name, arguments in state["steps"]:
        try:
            results.append(STEPS[name](**arguments))
        except Denied as denial:
            results.append(f"denied: {denial.reason}")
    return {"results": results}


def _graph(name, **options):
    graph = Graph(name, Job, **options)
    graph.add_node("work", work)
    graph.add_edge(START, "work")
    graph.add_edge("work", END)
    return graph


worker = _graph("worker")
careful = _graph("careful", interrupt_before=["work"])
