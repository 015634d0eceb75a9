"""Agents that make as much, or as awkward, a text as their input says."""

import json
from typing import TypedDict

from benchmarks.workload import prose
from reviewhub import END, START, Agent, Graph, Preview, parallel, tool
from reviewhub.runtime.models.interface import Reply


def text_of(size: int, prefix: str = "") -> str:
    lines = (f"{prefix}{prose()[:63]}\n" for _ in range(size // 64))
    return "".join(lines)


def _preview(number: int, size: int) -> Preview:
    return Preview(f"Rewrites file {number}.", diff=text_of(size, "+"))


@tool(preview=_preview)
def rewrite_file(number: int, size: int) -> str:
    return "Done."


class Job(TypedDict, total=False):
    size: int
    count: int
    text: str


def _graph(name, node, again=lambda state: END):
    graph = Graph(name, Job)
    graph.add_node("work", node)
    graph.add_edge(START, "work")
    graph.add_conditional_edges("work", again)
    return graph


def _ask_for_all(state: Job) -> dict:
    parallel(lambda number: rewrite_file(number, state["size"]), range(state["count"]))
    return {}


def _rewrite(state: Job) -> dict:
    return {"text": f"{state['count']}\n{text_of(state['size'])}", "count": state["count"] - 1}


cards = _graph("cards", _ask_for_all)
rewrites = _graph("rewrites", _rewrite, lambda state: "work" if state["count"] else END)


@tool(read_only=True)
def breathe(turn: int) -> str:
    return "Go on."


def _repeat(prompt, on_text):
    plan, turn = json.loads(prompt.messages[0]["content"]), len(prompt.messages) // 2 + 1
    said = {"type": "text", "text": plan["text"]}
    if turn >= plan["turns"]:
        return Reply([said], "end_turn")
    use = {
        "type": "tool_use",
        "id": f"toolu_{turn:024}",
        "name": "breathe",
        "input": {"turn": turn},
    }
    return Reply([said, use], "tool_use")


parrot = Agent("parrot", instructions="Repeat.", tools=[breathe], model=_repeat, max_turns=100)
