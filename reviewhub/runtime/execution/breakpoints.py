"""A stop between two nodes, where a person lets the thread go on, and a lead may edit its state."""

import re
from collections.abc import Container
from typing import Any

from reviewhub.runtime.execution.asking import wait_for_person
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.storage.records import Call, Checkpoint

BREAKPOINT = "breakpoint"  # its path in the ledger
# Keys in a breakpoint's arguments, once an edit of the state has changed which node is next.
_RAISED_BEFORE = "raised_before"  # the node that was next when its card was raised
STOPS_AGAIN = "stops_again"  # whether the node that is next now has a breakpoint of its own


def stop_at_breakpoint(caller: Caller, why: str) -> None:
    """Returns once a person has allowed it. Raises Pause until then, and Denied if they refuse."""
    head = caller.step.frame.head
    held = caller.step.calls.get(BREAKPOINT)
    call = caller.entry(BREAKPOINT, "breakpoint", "", held.arguments if held else {"why": why})
    if call.status == "new":
        caller.thread.pause_requested = False
    offers = ("allow_once", "deny")
    card = Card(
        "breakpoint", "breakpoint", offers, details=details(head), node=caller.node, note=why
    )
    wait_for_person(caller, call, card)


def note_new_route(held: Call, old: list[str], new: list[str], stops: Container[str]) -> None:
    """Record whether an edit has led to another node that has a breakpoint of its own.

    The thread must then stop there too. Whoever allows `held` may have read it before the edit.
    """
    first = held.arguments.get(_RAISED_BEFORE, old[:1])
    again = any(name in stops and name not in first for name in new[:1])
    held.arguments = {**held.arguments, _RAISED_BEFORE: first, STOPS_AGAIN: again}


def details(head: Checkpoint) -> dict[str, Any]:
    return {"after": head.node, "next": [head.prefix + name for name in head.next]}


def reworded(why: str, upcoming: str) -> str:
    """A breakpoint's reason, for the node that follows now that the state has been changed."""
    start = re.match(r"(Stopped|Paused) before ", why)
    return f"{start[0]}{upcoming or 'the end'}." if start else why
