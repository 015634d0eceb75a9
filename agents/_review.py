"""A subgraph that `mail` and `announce` share: a person reads a text until they approve it."""

from typing import Any, TypedDict

from reviewhub import END, START, Graph, interrupt, llm

REVIEW_FORM = {
    "type": "object",
    "properties": {
        "verdict": {"title": "Verdict", "type": "string", "enum": ["approve", "rewrite"]},
        "notes": {
            "title": "What should change?",
            "description": "A rewrite with no notes makes the text shorter.",
            "type": "string",
        },
    },
    "required": ["verdict"],
}


class Review(TypedDict):
    text: str
    notes: str


def read(state: Review) -> dict[str, Any]:
    """Waits for a person. If they deny it, the thread ends as cancelled."""
    answer = interrupt({"question": "Is this ready to go out?", "text": state["text"]}, REVIEW_FORM)
    if answer["verdict"] == "approve":
        return {"notes": ""}
    return {"notes": answer.get("notes") or "Make it shorter."}


def rewrite(state: Review) -> dict[str, Any]:
    notes = " ".join(state["notes"].split())
    ask = f"Rewrite the text below and reply with it alone. The reviewer's notes: {notes}"
    return {"text": llm(f"{ask}\n\n{state['text']}")}


review = Graph("review", Review, defaults={"notes": ""})
review.add_node("read", read)
review.add_node("rewrite", rewrite)
review.add_edge(START, "read")
review.add_conditional_edges("read", lambda s: "rewrite" if s["notes"] else END, ["rewrite", END])
review.add_edge("rewrite", "read")
