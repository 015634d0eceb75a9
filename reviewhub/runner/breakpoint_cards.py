"""Keeps a breakpoint's card true when a change of state changes the node that runs next.

The card is reworded rather than replaced, because a program may change the state and then allow
the request that it already holds. Routers are an author's code, so only a runner can tell where
they now lead. Until one has, the card names no node.
"""

import time
from typing import Any

from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus
from reviewhub.audit import trail
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.definitions.loader import NATIVE
from reviewhub.runtime.execution import breakpoints
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Call, Outcome
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.store import ThreadStore

_UNKNOWN = "The state was changed, and which node runs next"
_ROUTING_SECONDS = 2.0


def pending_card(thread: Thread) -> ApprovalRequest | None:
    return thread.requests.filter(kind=Kind.BREAKPOINT, status=RequestStatus.PENDING).first()


def names_no_node(card: ApprovalRequest) -> bool:
    return card.note.startswith(_UNKNOWN)


def once_routed(thread: Thread) -> Thread:
    """The thread when a runner has followed an edit's edges, or as given if none does so soon."""
    deadline = time.monotonic() + _ROUTING_SECONDS
    while time.monotonic() < deadline:
        card, fresh = pending_card(thread), Thread.objects.get(pk=thread.pk)
        if card is None or fresh.status == Status.WAITING:
            return fresh
        time.sleep(0.02)
    return thread


def name_next_node(store: ThreadStore, card: ApprovalRequest, call: Call) -> None:
    """Call it inside a transaction that holds the thread's lock. So too `name_no_node`."""
    head = store.checkpoint(call.checkpoint)
    # A hosted graph runs all its next nodes at once, and a native one takes them in turn.
    names = head.next[:1] if store.row.engine == NATIVE else head.next
    upcoming = head.prefix + ", ".join(names) if names else ""
    note = breakpoints.reworded(call.arguments["why"], upcoming)
    call.arguments = {**call.arguments, "why": note}
    store.save_call(call)
    if call.arguments.get(breakpoints.STOPS_AGAIN):
        note += f" The change leads to {upcoming}, whose own breakpoint will ask once more."
    _reword(store, card, note, breakpoints.details(head), upcoming)


def name_no_node(store: ThreadStore, card: ApprovalRequest, failure: str = "") -> None:
    ending = f"cannot be worked out. {failure}" if failure else "is being worked out."
    _reword(store, card, f"{_UNKNOWN} {ending}", {**card.details, "next": []}, "")


def _reword(
    store: ThreadStore, card: ApprovalRequest, note: str, details: dict[str, Any], node: str
) -> None:
    note, details = store.thread.secrets.mask([codec.column_text(note), details])
    if (note, details) != (card.note, card.details):
        card.note, card.details, card.node = note, details, codec.column_text(node)
        card.save(update_fields=["note", "details", "node"])
        detail = {"kind": card.kind, "note": note, "details": details}
        trail.record(RUNNER, Action.THREAD_PAUSED, **card.about, detail=detail)


def park(work: ThreadWork, store: ThreadStore, outcome: Outcome) -> None:
    """Commit the end of a run, and with it what the run found out for a card that names no node."""
    held = {call.id: call for call in work.waits if call and call.kind == "breakpoint"}
    with work.transaction():
        card = pending_card(store.row) if held or outcome.status == "failed" else None
        if card and names_no_node(card):
            if outcome.status == "failed":
                # The thread stays at its breakpoint, where a lead can still put the state right.
                name_no_node(store, card, outcome.message)
                outcome = Outcome("waiting")
            elif card.call_id in held:
                name_next_node(store, card, held[card.call_id])
        work.park(outcome)
