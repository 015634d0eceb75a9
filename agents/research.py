"""Reads the documents in the workspace's library, asks for a direction, and reports.

Each step reads a few documents side by side, and ends in a checkpoint. Every reply is in the ledger
as soon as it has come, so neither a rate limit nor a crash makes it read anything twice.
"""

import operator
from typing import Annotated, Any, TypedDict

import _workspace as workspace

from reviewhub import END, START, Graph, ToolError, ask, llm, parallel, tool

AT_ONCE = 8
DIRECTIONS = {
    "type": "object",
    "properties": {"directions": {"type": "array", "items": {"type": "string"}, "minItems": 1}},
    "required": ["directions"],
}


class Research(TypedDict):
    question: str
    documents: list[str]
    position: int
    notes: Annotated[dict[str, str], operator.or_]
    direction: str
    findings: Annotated[dict[str, str], operator.or_]
    report: str


@tool(read_only=True)
def list_documents() -> list[str]:
    """List the library's text and Markdown files."""
    documents = [path for path in workspace.files("library") if path.endswith((".md", ".txt"))]
    if not documents:
        raise ToolError(f"Put some .md or .txt files in {workspace.inside('library')} first.")
    return documents


@tool(read_only=True)
def read_document(path: str) -> str:
    """Read one document."""
    return workspace.read(path)


def survey(state: Research) -> dict[str, Any]:
    return {"documents": list_documents(), "position": 0}


def read_next(state: Research, task: str) -> dict[str, str]:
    """What the model makes of each of the next few documents."""
    paths = state["documents"][state["position"] :][:AT_ONCE]
    replies = parallel(lambda path: llm(f"{task}\n\n{read_document(path=path)}"), paths, AT_ONCE)
    return dict(zip(paths, replies, strict=True))


def skim(state: Research) -> dict[str, Any]:
    task = f"Skim this, and say in one sentence how it bears on: {state['question']}"
    return {"notes": read_next(state, task), "position": state["position"] + AT_ONCE}


def choose(state: Research) -> dict[str, Any]:
    task = f"Propose up to four directions, a few words each, for: {state['question']}"
    proposed = llm(f"{task}\n\n{listed(state, state['notes'])}", schema=DIRECTIONS)
    options = list(dict.fromkeys(proposed["directions"]))
    # After the pause this node runs again, and the proposal above comes from the ledger.
    direction = ask("Which direction should I take?", mode="single", options=options, other=True)
    return {"direction": direction, "position": 0}


def study(state: Research) -> dict[str, Any]:
    task = f"Study this, and note briefly what matters for: {state['direction']}"
    return {"findings": read_next(state, task), "position": state["position"] + AT_ONCE}


def report(state: Research) -> dict[str, Any]:
    task = f"Report on {state['question']!r}, naming your sources. Focus: {state['direction']}"
    return {"report": llm(f"{task}\n\n{listed(state, state['findings'])}")}


def listed(state: Research, notes: dict[str, str]) -> str:
    return "\n".join(f"- {path}: {notes[path]}" for path in state["documents"])


def unread(state: Research) -> bool:
    return state["position"] < len(state["documents"])


EXAMPLE = {"question": "Why is checkout slow in the morning?"}

research = Graph("research", Research, defaults=EXAMPLE, max_steps=2000)
for step in (survey, skim, choose, study, report):
    research.add_node(step.__name__, step)
research.add_edge(START, "survey")
research.add_edge("survey", "skim")
research.add_conditional_edges("skim", unread, {True: "skim", False: "choose"})
research.add_edge("choose", "study")
research.add_conditional_edges("study", unread, {True: "study", False: "report"})
research.add_edge("report", END)
