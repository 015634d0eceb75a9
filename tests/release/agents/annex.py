"""Agents of the hubs stored since 0.2.0. Their threads wait inside this code: never change it."""

import operator
from typing import Annotated, TypedDict

from office import effect

from reviewhub import (
    END,
    START,
    Agent,
    Context,
    Document,
    Graph,
    Preview,
    Toolbox,
    ask,
    parallel,
    sleep,
    tool,
    wait_for,
)


@tool(preview=lambda order, amount: Preview(f"Refunds {amount} on {order}."))
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return effect(f"refunded {order} {amount}")


@tool
def unlock(ctx: Context) -> str:
    """Unlock the customer's account."""
    effect(f"unlocked {ctx.context['customer']} with {ctx.secrets['pin']}")
    return "Unlocked."


@tool(read_only=True)
def terms() -> Document:
    """The shop's terms."""
    return Document(b"No refunds after a year.", "text/plain", "Terms")


helper = Agent("helper", instructions="Help.", tools=[refund, unlock, terms])
counter = Toolbox("counter", tools=[refund])


def _note_cancel(state: dict, ctx: Context) -> None:
    if ctx.stopped:
        effect("tidied up")


helper.add_hook("on_stop", _note_cancel)


class Errand(TypedDict):
    log: Annotated[list[str], operator.add]


def _errand(name: str, node) -> Graph:
    return Graph(name, Errand).add_node(name, node).add_edge(START, name).add_edge(name, END)


def _nap(state: Errand) -> dict:
    sleep(10)
    return {"log": ["woke"]}


nap = _errand("nap", _nap)
parcel = _errand("parcel", lambda state: {"log": [wait_for("sent"), wait_for("arrived")]})
enquiry = _errand("enquiry", lambda state: {"log": [ask("Which size?", to="starter")]})
recall = _errand("recall", lambda state: {"log": parallel(lambda o: refund(o, 1), ["a", "b", "c"])})
