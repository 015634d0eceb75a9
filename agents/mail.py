"""Summarizes a draft, has a person review the summary, and sends it."""

import operator
from typing import Annotated, Any, TypedDict

import _review
from _email import send_email

from reviewhub import END, START, Graph, llm

EXAMPLE = {
    "to": "team@example.com",
    "subject": "This week",
    "draft": (
        "Checkout timed out twice on Tuesday morning. The connection pool was full, and we are "
        "doubling it. Search had a quiet week. Billing moves to its new version on Monday."
    ),
}


class Mail(TypedDict):
    to: str
    subject: str
    draft: str
    text: str  # the mounted review reads and writes this, because it has a key of the same name
    log: Annotated[list[str], operator.add]


def summarize(state: Mail) -> dict[str, Any]:
    ask = "Summarize this as the body of a short email, and reply with that alone."
    return {"text": llm(f"{ask}\n\n{state['draft']}")}


def send(state: Mail) -> dict[str, Any]:
    return {"log": [send_email(to=state["to"], subject=state["subject"], body=state["text"])]}


mail = Graph("mail", Mail, defaults=EXAMPLE)
mail.add_node("summarize", summarize)
mail.add_node("review", _review.review)
mail.add_node("send", send)
mail.add_edge(START, "summarize")
mail.add_edge("summarize", "review")
mail.add_edge("review", "send")
mail.add_edge("send", END)
