"""Writes a notice, has it reviewed by the same subgraph as mail, and posts it."""

from typing import Any, TypedDict

import _review
import _workspace as workspace

from reviewhub import END, START, Graph, Preview, llm, tool


class Announcement(TypedDict):
    news: str
    notice: str


@tool(risk="low", preview=lambda text: Preview("Replaces NOTICE.md in the workspace."))
def post_notice(text: str) -> str:
    """Put a notice up for the team."""
    workspace.write("NOTICE.md", text)
    return "Posted."


def compose(state: Announcement) -> dict[str, Any]:
    draft = llm(f"Announce this to the team in two sentences, and no more.\n\n{state['news']}")
    # Invoked, not mounted, so the two graphs need share no keys.
    return {"notice": _review.review.invoke({"text": draft})["text"]}


def post(state: Announcement) -> None:
    post_notice(text=state["notice"])


announce = Graph("announce", Announcement, defaults={"news": "Billing is upgraded on Monday."})
announce.add_node("compose", compose)
announce.add_node("post", post)
announce.add_edge(START, "compose")
announce.add_edge("compose", "post")
announce.add_edge("post", END)
