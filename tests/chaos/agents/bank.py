"""An agent, two graphs and a toolbox, which all pay invoices with the same tools."""

import os
from pathlib import Path
from typing import TypedDict

from reviewhub import END, START, Agent, Denied, Graph, Preview, Toolbox, parallel, tool
from tests.chaos.world import World, payments

world = World(Path(os.environ["CHAOS_OUTSIDE"]), float(os.environ.get("CHAOS_DAWDLE", "0")))


# A call meets the gate just after its hooks, or just after its preview if it has had a card.
def _preview(ref: str) -> Preview:
    world.note("nearing", ref=ref)
    return Preview(f"Pays {ref}")


def _before_tool(state, ctx) -> None:
    world.note("nearing", ref=ctx.call.arguments["ref"])


@tool(preview=_preview)
def pay(ref: str, amount: int) -> str:
    """Pay an invoice."""
    return world.act("pay", ref=ref, amount=amount)


@tool(ask=False)
def send_email(ref: str) -> str:
    """Tell the customer."""
    return world.act("send_email", ref=ref)


class Batch(TypedDict, total=False):
    email: str
    invoices: list[str]
    results: list[str]


def _calls(state: Batch) -> list[tuple]:
    emails = [(send_email, {"ref": state["email"]})] if "email" in state else []
    return emails + [(pay, each) for each in payments(state.get("invoices", ()))]


def _make(call: tuple) -> str:
    act, arguments = call
    try:
        return act(**arguments)
    except Denied:
        return "denied"


def one_by_one(state: Batch) -> Batch:
    """One node, so each pause replays the calls before it from the ledger."""
    return {"results": [_make(call) for call in _calls(state)]}


def side_by_side(state: Batch) -> Batch:
    return {"results": parallel(_make, _calls(state))}


def _graph(name, settle) -> Graph:
    graph = Graph(name, Batch).add_node("settle", settle)
    return graph.add_edge(START, "settle").add_edge("settle", END)


clerk = Agent("clerk", instructions="Pay what is due.", tools=[pay, send_email])
batch = _graph("batch", one_by_one)
crowd = _graph("crowd", side_by_side)
till = Toolbox("till", tools=[pay, send_email])

for each in (clerk, batch, crowd, till):
    each.add_hook("before_tool", _before_tool)
