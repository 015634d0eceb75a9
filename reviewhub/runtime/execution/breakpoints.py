"""A stop between two nodes, where a person lets the thread go on, and a lead may edit its state."""

import re
from typing import Any

from reviewhub.runtime.execution.asking import wait_for_person
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.storage.records import Checkpoint

BREAKPOINT = "breakpoint"  # its path in the ledger


def stop_at_breakpoint(caller: Caller, why: str) -> None:
    """Returns once a person has allowed it. Raises Pause until then, and Denied if they refuse."""
    head = caller.step.frame.head
    call = caller.entry(BREAKPOINT, "breakpoint", "", {"why": why})
    if call.status == "new":
        caller.thread.pause_requested = False
    offers = ("allow_once", "deny")
    card = Card(
        "breakpoint", "breakpoint", offers, details=details(head), node=caller.node, note=why
    )
    wait_for_person(caller, call, card)


def details(head: Checkpoint) -> dict[str, Any]:
    return {"after": head.node, "next": [head.prefix + name for name in head.next]}


def reworded(why: str, upcoming: str) -> str:
    """A breakpoint's reason, for the node that follows now that the state has been changed."""
    start = re.match(r"(Stopped|Paused) before ", why)
    return f"{start[0]}{upcoming or 'the end'}." if start else why
