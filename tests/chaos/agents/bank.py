"""Agents whose tools write what they did to a file, where no rollback can reach it."""

import json
import os
import random
import time
from pathlib import Path
from typing import TypedDict

from reviewhub import END, START, Agent, Denied, Graph, tool

OUTSIDE = Path(os.environ["CHAOS_OUTSIDE"])
DAWDLE = float(os.environ.get("CHAOS_DAWDLE", "0"))


def _note(what: str, **facts: object) -> None:
    line = json.dumps({"what": what, "at": time.time(), "pid": os.getpid(), **facts})
    with (OUTSIDE / "effects.jsonl").open("a") as file:
        file.write(line + "\n")


def _act(tool: str, **arguments: object) -> str:
    """Dawdles on both sides of the effect, so that faults land there. A test can hold it, too."""
    _note("entered", tool=tool, **arguments)
    time.sleep(random.uniform(0, DAWDLE))
    _note("effect", tool=tool, **arguments)
    time.sleep(random.uniform(0, DAWDLE))
    while (OUTSIDE / f"hold-{arguments['ref']}").exists():
        time.sleep(0.02)
    return f"{arguments['ref']} went out"


@tool
def pay(ref: str, amount: int) -> str:
    """Pay an invoice."""
    return _act("pay", ref=ref, amount=amount)


@tool(ask=False)
def send_email(ref: str) -> str:
    """Tell the customer."""
    return _act("send_email", ref=ref)


clerk = Agent("clerk", instructions="Pay what is due.", tools=[pay, send_email])


class Batch(TypedDict, total=False):
    email: str
    invoices: list[str]
    results: list[str]


def settle(state: Batch) -> Batch:
    """One node, so each pause replays the calls before it from the ledger."""
    calls = [(send_email, {"ref": state["email"]})] if "email" in state else []
    calls += [(pay, {"ref": ref, "amount": 100}) for ref in state.get("invoices", ())]
    results = []
    for act, arguments in calls:
        try:
            results.append(act(**arguments))
        except Denied:
            results.append("denied")
    return {"results": results}


batch = Graph("batch", Batch)
batch.add_node("settle", settle)
batch.add_edge(START, "settle")
batch.add_edge("settle", END)
