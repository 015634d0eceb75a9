"""Input, forks and edits of state. Each adds a checkpoint, inside the caller's transaction.

None of this runs a node, router or hook, so it is safe in a web process.
"""

import operator
from dataclasses import replace
from typing import Any

from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.definitions.agent import Agent, next_after
from reviewhub.runtime.definitions.graph import START, Graph, defined
from reviewhub.runtime.execution.breakpoints import BREAKPOINT
from reviewhub.runtime.execution.routing import first_nodes
from reviewhub.runtime.models import transcript
from reviewhub.runtime.storage import changes
from reviewhub.runtime.storage.changes import Change, State
from reviewhub.runtime.storage.frames import Frame, add_checkpoint
from reviewhub.runtime.storage.notes import Notes, Writes
from reviewhub.runtime.storage.records import Call, Checkpoint, CheckpointKind
from reviewhub.runtime.storage.store import Store


def start(store: Store, graph: Graph, input: Any) -> None:
    """Give a new thread its input, or a finished one its next."""
    writes = [graph._input(input)]
    schema = graph._schema
    try:
        if not store.thread.head:
            state = schema.reduce(schema.initial, writes)
            change = changes.difference({}, schema.initial if isinstance(graph, Agent) else state)
            if isinstance(graph, Agent):
                change["append"] = writes[0]
            changes.note_writes(change, writes, schema.reducers)
            add_checkpoint(
                store, Checkpoint("input", START, first_nodes(graph), codec.encode(change))
            )
            return
        abandon(store, graph, "The thread was interrupted.")
        frame = _root(store, graph)
        state = schema.reduce(schema.initial | frame.state, writes)
        change = frame.change_for(writes, state)
        frame.append(
            frame.draft("input", change, state, node=START, next=first_nodes(graph), step=0)
        )
    except StateError as error:
        raise Invalid(str(error)) from None


def abandon(store: Store, graph: Graph, why: str) -> None:
    """Give an agent's open calls their results: the real ones, or an error that says `why`."""
    frame = _root(store, graph)
    if not isinstance(graph, Agent) or not (uses := transcript.open_calls(frame.last_turn())):
        return
    writes = transcript.closing_writes(uses, store.calls(frame.head.id), why)
    state = graph._schema.reduce(frame.state, writes)
    change = frame.change_for(writes, state)
    frame.append(frame.draft("close", change, state, node="tools", next=[]))


def fork(
    store: Store, source: Store, graph: Graph, at: Checkpoint, update: Any, replacement: Any
) -> None:
    """Begin the empty thread in `store` where `source` stood at a checkpoint."""
    checkpoint = _changed(store, graph, at, "fork", update, replacement)
    checkpoint.parent = at.id
    add_checkpoint(store, checkpoint)
    # Each enclosing node will run again, and must find the calls that it had made by then.
    inner = checkpoint
    while inner.anchor is not None:
        _copy_ledger(store, source, inner.anchor, at.id, {inner.slot: inner.id})
        inner = store.checkpoint(inner.anchor)
    store.thread.head = inner.id


def _copy_ledger(
    store: Store, source: Store, checkpoint: int, moment: int, heads: dict[str, int]
) -> None:
    """Copy a node's calls as they stood when the checkpoint `moment` was made.

    `heads` has the place of the subgraph that the fork is in. Others that were under way beside it
    keep their places too, or they would start over and repeat their effects.
    """
    calls = source.calls(checkpoint).values()
    copies = []
    for call in calls:
        copy = replace(call, id=0, effect=None, key=None, late=None, request=None)
        head = heads.get(call.path)
        # A cancelled call never got an outcome, so at any checkpoint it was still under way.
        had_ended = call.finished and call.status != "cancelled"
        if not head and had_ended and (call.finished_after or 0) < moment:
            copies.append(copy)
            continue
        if not head and (head := _head_before(store, call.notes.head, moment)):
            _copy_ledger(store, source, head, moment, {})
        if head:
            notes = replace(call.notes, head=head)
            copies.append(replace(copy, status="running", finished_after=None, notes=notes))
    paths = {each.path for each in copies}
    for call in calls:
        edited = call.notes.edited and call.path not in paths
        if edited and any(path.startswith(f"{call.path}/") for path in paths):
            copies.append(_asked_again(call))
    for copy in copies:
        store.save_call(copy)


def _head_before(store: Store, head: int, moment: int) -> int:
    """A subgraph's newest checkpoint at that moment, or 0 if it had not been entered."""
    while head > moment:
        checkpoint = store.checkpoint(head)
        head = 0 if checkpoint.kind == "enter" else checkpoint.base or 0
    return head


def _asked_again(call: Call) -> Call:
    """A fork's copy of a call that was under way. It keeps the edit, and asks again."""
    notes = Notes(
        call.notes.ref, call.notes.first_fingerprint, needs_person=True, edited=call.notes.edited
    )
    return Call(
        call.checkpoint, call.path, "tool", call.name, call.arguments, "paused", notes=notes
    )


def edit(store: Store, graph: Graph, breakpoint_call: Call, update: Any, replacement: Any) -> bool:
    """Change the state at a breakpoint, which stays in force. True if a router must run again."""
    if breakpoint_call.path != BREAKPOINT or not (update or replacement):
        raise Invalid("Give an update or a replacement for the state.")
    at = store.checkpoint(breakpoint_call.checkpoint)
    checkpoint = _changed(store, graph, at, "edit", update, replacement)
    add_checkpoint(store, checkpoint)
    breakpoint_call.checkpoint = checkpoint.id
    store.save_call(breakpoint_call)
    if at.anchor is not None:
        entry = store.calls(at.anchor)[at.slot]
        entry.notes.head = checkpoint.id
        store.save_call(entry)
    return "reroute" in codec.decode(checkpoint.change)


def graph_at(root: Graph, checkpoint: Checkpoint) -> Graph | None:
    """The graph that a checkpoint belongs to, if it can be told without running anything."""
    graph: Graph | None = root
    for name in checkpoint.prefix.split("/")[:-1]:
        node = graph._nodes.get(name) if graph else None
        graph = node.graph if node else None
    if graph is not None:
        return graph
    named = [each for each in list(defined) if each.name == checkpoint.graph]
    # A reloaded file leaves identical graphs behind. Different ones of one name are ambiguous.
    shapes = {(*each._schema.types, "", *each._schema.reducers, "", *each._nodes) for each in named}
    return named[0] if len(shapes) == 1 else None


def _root(store: Store, graph: Graph) -> Frame:
    return Frame(store, graph._schema, store.checkpoint(store.thread.head))


def _changed(
    store: Store, root: Graph, at: Checkpoint, kind: CheckpointKind, update: Any, replacement: Any
) -> Checkpoint:
    if update in (None, {}) and replacement in (None, {}):
        plan = codec.decode(at.change).get("reroute")
        return Frame(store, root._schema, at).draft(kind, {"reroute": plan} if plan else {})
    graph = graph_at(root, at)
    if graph is None:
        raise Conflict(f"The state of {at.graph!r} cannot be changed: that graph was not found.")
    update, replacement = ({} if each is None else each for each in (update, replacement))
    graph._schema.check_input(update, "The update")
    graph._schema.check_input(replacement, "The replacement", reduced=False)
    frame = Frame(store, graph._schema, at)
    try:
        graph._check_writes([update, replacement])
        change, names = _change(frame, graph, update, replacement)
    except StateError as error:
        raise Invalid(str(error)) from None
    source = at.node.removeprefix(at.prefix)
    if not isinstance(graph, Agent) and source in graph._branches and at.next != [START]:
        made = _made_by_graph(store, at)
        if made.kind != "close":  # or the change would take it past the node that was stopped
            ran_from = made.base if made.kind == "node" else None
            keep = store.checkpoint(ran_from).next[1:] if ran_from else []
            change["reroute"] = {"from": source, "keep": keep}
    # A message added to a finished agent is a new input, so its count of turns starts again.
    step = 0 if isinstance(graph, Agent) and not at.next else at.step
    return frame.draft(kind, change, next=names, step=step)


def _change(
    frame: Frame, graph: Graph, update: Writes, replacement: Writes
) -> tuple[Change, list[str]]:
    schema, secrets = graph._schema, frame.store.thread.secrets
    is_agent = isinstance(graph, Agent)
    # Adding to a list or setting a value needs no history, so its cost does not grow with one.
    simple = not replacement and all(
        key not in schema.reducers
        or (schema.reducers[key] is operator.add and schema.initial.get(key) == [])
        for key in update
    )
    if simple and not secrets:
        old: State = {key: [] for key in update if key in schema.reducers}
        if is_agent:
            old["messages"] = frame.last_turn()
    else:
        old = frame.state
        replacement = secrets.restore(replacement, old)
        # An item added to a list replaces nothing, so it has no old secret to put back.
        places = {k: v for k, v in old.items() if k not in schema.reducers or type(v) is dict}
        update = secrets.restore(update, places)
    for values in (update, replacement):
        secrets.learn(values, old)
        if isinstance(graph, Agent):
            for message in values.get("messages", ()):
                graph._learn_secrets(secrets, transcript.blocks_of(message))
    new = schema.reduce(old | replacement, [update])
    names = frame.head.next
    if is_agent:
        new["messages"] = transcript.mend(
            old["messages"], new["messages"], "The thread was forked."
        )
        names = next_after(new["messages"])
    change = changes.difference(old, new)
    if is_agent and "messages" in update and "messages" not in replacement:
        update = {**update, "messages": new["messages"][len(old["messages"]) :]}
    plain = {key: value for key, value in replacement.items() if key not in schema.reducers}
    past = {key: value for key, value in replacement.items() if key in schema.reducers}
    writes = [plain, *([{changes.REPLACE: past}] if past else []), update]
    changes.note_writes(change, writes, schema.reducers)
    return change, names


def _made_by_graph(store: Store, checkpoint: Checkpoint) -> Checkpoint:
    """The checkpoint behind any forks and edits, and the routing that followed them."""
    while checkpoint.kind in ("fork", "edit", "route") and checkpoint.base is not None:
        checkpoint = store.checkpoint(checkpoint.base)
    return checkpoint
