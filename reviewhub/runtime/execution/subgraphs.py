"""A graph inside a node: mounted, sharing keys with its parent, or invoked with an input."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Denied, Failure
from reviewhub.runtime.definitions import structure
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.graph import START, Graph
from reviewhub.runtime.definitions.hooks import Hook
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.endings import explain
from reviewhub.runtime.execution.routing import first_nodes
from reviewhub.runtime.models import transcript
from reviewhub.runtime.storage import changes
from reviewhub.runtime.storage.changes import State
from reviewhub.runtime.storage.frames import Frame, state_at
from reviewhub.runtime.storage.lazy_copy import without_lazy_copies
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Call, Checkpoint
from reviewhub.runtime.storage.state import MEMORY, StateSchema

_DEEPEST = 48  # a graph that invokes itself without end would overflow Python's stack


# Runs a subgraph's nodes. The engine passes it in, since the engine itself imports this module.
ToEnd = Callable[[Caller, Call, Graph, Frame, list[Hook]], None]


def invoke(caller: Caller, path: str, graph: Graph, input: Any, to_end: ToEnd) -> dict[str, Any]:
    structure.validate(graph)
    input = without_lazy_copies(input)
    if isinstance(graph, Agent) and not isinstance(input, dict):
        writes = graph._input(input)
    else:
        graph._schema.check(input)
        writes = codec.copy(input)
    codec.check(writes, f"The input of {graph.name}")
    graph._check_writes([writes])
    call = caller.entry(path, "graph", graph.name, {"input": codec.digest(writes).hex()})
    if call.status in ("failed", "denied"):
        ledger.result_of(caller.work, call)
    try:
        state = run(caller, call, graph, writes, to_end)
    except Denied as denial:
        ledger.deny(caller.work, call, denial)
        raise
    except Exception as error:
        caller.work.finish(call, "failed", codec.clean_text(explain(caller.work, error)))
        ledger.result_of(caller.work, call, error)
    return {key: codec.copy(value) for key, value in state.items() if key in graph._schema.types}


def run(caller: Caller, call: Call, graph: Graph, input: Writes | None, to_end: ToEnd) -> State:
    """Run the subgraph that `call` stands for. One that is mounted as a node has no `input`."""
    prefix = f"{caller.node}/" if input is None else f"{caller.node}/{graph.name}/"
    step, work = caller.step, caller.work
    if _depth(caller) > _DEEPEST:
        raise Failure(f"{graph.name} is nested more than {_DEEPEST} graphs deep.")
    outer = step.frame.schema
    # Inherited hooks read and write their own graph's keys, so those are passed in and back.
    schema = graph._schema.over(outer) if step.hooks else graph._schema
    carried = {MEMORY, *(key for key in schema.types if key not in graph._schema.types)}
    shared = carried if input is not None else {MEMORY, *(schema.types.keys() & outer.types)}
    if call.notes.head:
        frame = Frame(work.store, schema, work.store.checkpoint(call.notes.head))
    else:
        frame = _enter(caller, call, graph, schema, prefix, shared, input)
    if not call.finished:
        hooks = [*step.hooks, *(hook.under(prefix) for hook in graph._hooks)]
        to_end(caller, call, graph, frame, hooks)
        work.finish(call, "done", None)
    caller.updates.extend(_handed_back(frame, outer, shared))
    return frame.state


def _enter(
    caller: Caller,
    call: Call,
    graph: Graph,
    schema: StateSchema,
    prefix: str,
    shared: set[str],
    input: Writes | None,
) -> Frame:
    parent = caller.step.frame
    state = schema.initial | {key: value for key, value in caller.state.items() if key in shared}
    state = schema.reduce(state, [input] if input else [])
    if input is None and isinstance(graph, Agent):
        transcript.check_messages(state["messages"], exact=False)
    # Stored as a change to the parent's state, so that a shared transcript is not copied.
    draft = parent.draft("enter", changes.difference(parent.state, state))
    checkpoint = replace(
        draft,
        node=prefix + START,
        next=first_nodes(graph),
        step=0,
        anchor=parent.head.id,
        slot=call.path,
        graph=graph.name,
    )
    frame = parent.with_schema(schema)
    with caller.work.transaction():
        # Its keys in the order in which a replay will read them back.
        frame.append(checkpoint, {key: None for key in parent.state if key in state} | state)
        call.status, call.notes.head = "running", checkpoint.id
        caller.work.save(call)
    return frame


def _handed_back(frame: Frame, outer: StateSchema, shared: set[str]) -> list[Writes]:
    """What the subgraph wrote to shared keys: each write for a reducer, or else the last value."""
    steps: list[Checkpoint] = []
    checkpoint = frame.head
    while checkpoint.kind != "enter" and checkpoint.base is not None:
        steps.append(checkpoint)
        checkpoint = frame.store.checkpoint(checkpoint.base)
    writes: list[Writes] = []
    overwritten: dict[str, None] = {}
    replaced: dict[str, None] = {}
    for step in reversed(steps):
        change = codec.decode(step.change)
        notes = {key: note for key, note in change.get("writes", {}).items() if key in shared}
        replaced |= {key: None for key in change.get("replaced", ()) if key in shared}
        overwritten |= {key: None for key in notes if key not in outer.reducers}
        change["writes"] = {key: note for key, note in notes.items() if key in outer.reducers}
        writes += changes.writes_in(change, partial(state_at, frame.store, step.id))
    writes += [{key: frame.state[key]} for key in overwritten]
    if replaced:
        writes = [write for write in writes if replaced.keys().isdisjoint(write)]
        writes.append({changes.REPLACE: {key: frame.state[key] for key in replaced}})
    return writes


def _depth(caller: Caller | None) -> int:
    return 0 if caller is None else 1 + _depth(caller.step.outer)
