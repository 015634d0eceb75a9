"""Threads with many calls in one turn or node, or with a large state."""

import json
import time
from typing import Any, TypedDict

from reviewhub import END, START, Agent, Graph, parallel, tool
from reviewhub.testing import call
from reviewhub.testing._script import reply_with


class State(TypedDict):
    count: int
    rows: list[dict[str, Any]]
    began: float
    seconds: float


@tool(read_only=True)
def wait_a_second(n: int) -> float:
    time.sleep(1)
    return n


@tool(read_only=True)
def look(n: int) -> int:
    return n


@tool
def act(n: int) -> int:
    return n


def model(prompt, on_text):
    """Makes as many calls in one turn as its input says, and then says how long they took."""
    name, count = json.loads(prompt.messages[0]["content"])
    if len(prompt.messages) == 1:
        turn = [repr(time.perf_counter()), *(call(name, n=n) for n in range(count))]
    else:
        turn = repr(time.perf_counter() - float(prompt.messages[1]["content"][0]["text"]))
    return reply_with(turn, prompt)


def branches(state):
    began = time.perf_counter()
    parallel(wait_a_second, range(state["count"]), limit=10)
    return {"seconds": time.perf_counter() - began}


def many_calls(state):
    for n in range(state["count"]):
        (act if n % 10 == 9 else look)(n)


def one_node(fn):
    return Graph(fn.__name__, State).add_node("n", fn).add_edge(START, "n").add_edge("n", END)


def fill(state):
    rows = [{"id": n, "text": f"{n:080}"} for n in range(state["count"] * 10_000)]  # count MB
    return {"rows": rows, "count": 0}


def count_up(state):
    now = time.process_time()
    began = state["began"] if state["count"] else now
    return {"count": state["count"] + 1, "began": began, "seconds": now - began}


one_turn = Agent("one_turn", instructions="", tools=[act], model=model)
overlapping = Agent(
    "overlapping", instructions="", tools=[wait_a_second], model=model, concurrency=5
)
fanning, long_node = one_node(branches), one_node(many_calls)
carrying = Graph("carrying", State).add_node("fill", fill).add_node("count_up", count_up)
carrying.add_edge(START, "fill").add_edge("fill", "count_up")
carrying.add_conditional_edges("count_up", lambda s: "count_up" if s["count"] <= 100 else END)
