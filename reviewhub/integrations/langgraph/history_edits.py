"""What people do to a hosted thread's history.

A web process checks an input or a change, and shows its result as a checkpoint. The runner gives
it to the graph (`apply`), since that runs the author's routers.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from langgraph.constants import START
from langgraph.types import Command, Overwrite, StateUpdate
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from reviewhub.integrations.langgraph import graphs, inputs, messages
from reviewhub.integrations.langgraph.asking import open_resumes
from reviewhub.integrations.langgraph.calls import path_for
from reviewhub.integrations.langgraph.checkpoint_copies import UNAPPLIED, change_to, link_of
from reviewhub.integrations.langgraph.graphs import Graph
from reviewhub.integrations.langgraph.models import SavedCheckpoint
from reviewhub.integrations.langgraph.saver import DjangoSaver, address
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.models import transcript
from reviewhub.runtime.storage.changes import State
from reviewhub.runtime.storage.frames import Frame, add_checkpoint
from reviewhub.runtime.storage.notes import Notes
from reviewhub.runtime.storage.records import Call, Checkpoint, CheckpointKind
from reviewhub.runtime.storage.state import StateSchema
from reviewhub.threads.store import ThreadStore


def saved_after(thread: str, last: str) -> QuerySet[SavedCheckpoint]:
    rows = SavedCheckpoint.objects.filter(thread_id=thread)
    return rows.filter(pk__gt=rows.get(checkpoint_id=last).pk) if last else rows


def start(store: ThreadStore, graph: Graph, input: Any) -> None:
    input = inputs.checked_input(graph, input)
    if not store.thread.head:
        state = _with_input(graph, graphs.schema_of(graph).initial, input)
        link = {"namespace": "", "last": "", "ran": [START], UNAPPLIED: [{"input": input}]}
        first = codec.encode(change_to({}, state, link))
        add_checkpoint(store, Checkpoint("input", START, [START], first))
        return
    abandon(store, "The thread failed.")
    frame = _frame(store, store.thread.head)
    state, link = _with_input(graph, frame.state, input), _link_now(store, frame)
    unapplied = {
        "input": input,
        "results": _last_results(frame.state) if graphs.is_chat(graph) else [],
    }
    link |= {"ran": [START], UNAPPLIED: [*link.get(UNAPPLIED, ()), unapplied]}
    change = change_to(frame.state, state, link)
    frame.append(frame.draft("input", change, state, node=START, next=[START], step=0))


def _as_shown(graph: Graph, values: Any) -> Any:
    if isinstance(values, dict) and "messages" in values and graphs.is_chat(graph):
        return {**values, "messages": messages.from_outside(values["messages"])}
    return values


def _with_input(graph: Graph, state: State, input: Any) -> State:
    if not graphs.has_fields(graph):
        return graphs.view(input)
    try:
        return graphs.schema_of(graph).reduce(state, [_as_shown(graph, input)])
    except StateError as error:
        raise Invalid(str(error)) from None


def _last_results(state: State) -> list[Any]:
    found: list[Any] = []
    for message in reversed(state.get("messages", ())):
        if message["role"] == "assistant":
            break
        found[:0] = [b for b in transcript.blocks_of(message) if b["type"] == "tool_result"]
    return found


def abandon(store: ThreadStore, why: str) -> None:
    """Show the open calls as closed. The graph is told with its next input."""
    for call in open_resumes(store):
        call.notes.is_resume = False
        store.save_call(call)
    frame = _frame(store, store.thread.head)
    if not frame.head.next:
        return
    state = dict(frame.state)
    if uses := messages.open_uses(state):
        calls = store.calls(frame.head.id)
        results = [m for use in uses for m in transcript.closing([use], calls, why)]
        state["messages"] = state["messages"] + results
    change = change_to(frame.state, state, _link_now(store, frame))
    frame.append(frame.draft("close", change, state, node=", ".join(frame.head.next), next=[]))


def _frame(store: ThreadStore, head: int) -> Frame:
    return Frame(store, StateSchema(), store.checkpoint(head))


def _link_now(store: ThreadStore, frame: Frame) -> dict[str, Any]:
    link = link_of(frame.head)
    if link.get(UNAPPLIED):
        return link
    return {**link, "last": link_of(store.checkpoint(store.thread.tip))["last"]}


def fork(
    store: ThreadStore, source: ThreadStore, graph: Graph, at: Checkpoint, update: Any, new: Any
) -> None:
    link = link_of(at)
    checkpoint = _changed(store, graph, at, link, "fork", update, new)
    checkpoint.parent = at.id
    add_checkpoint(store, checkpoint)
    saver = DjangoSaver()
    saver.owner_id = store.row.pk
    later = saved_after(source.thread.id, link["last"])
    rows = SavedCheckpoint.objects.filter(thread_id=source.thread.id).exclude(pk__in=later)
    saver._branch(rows, store.thread.id)
    _ask_afresh(store, source, at, checkpoint)
    inner = checkpoint
    while inner.anchor is not None:  # each enclosing graph must find its way back in
        outer = store.checkpoint(inner.anchor)
        notes = Notes(namespace=link_of(inner)["namespace"], head=inner.id)
        store.save_call(
            Call(outer.id, inner.slot, "graph", inner.graph, {}, "running", notes=notes)
        )
        inner = outer
    store.thread.head = inner.id


def _ask_afresh(store: ThreadStore, source: ThreadStore, at: Checkpoint, head: Checkpoint) -> None:
    """The graph may be past the interrupt that asked about a call, but a fork inherits no yes."""
    for use in messages.open_uses(_frame(store, at.id).state):
        for call in source.calls_at(path_for(use["id"]), since=at.id)[:1]:
            if call.notes.allowed_decisions:
                notes = Notes(
                    call.notes.ref,
                    allowed_decisions=call.notes.allowed_decisions,
                    schema=call.notes.schema,
                )
                store.save_call(
                    Call(head.id, call.path, "tool", call.name, use["input"], notes=notes)
                )


def edit(store: ThreadStore, graph: Graph, breakpoint_call: Call, update: Any, new: Any) -> bool:
    """Change the state at a breakpoint, which stays in force. True if a router must run again."""
    if not (update or new):
        raise Invalid("Give an update or a replacement for the state.")
    frame = _frame(store, breakpoint_call.checkpoint)
    at = frame.head
    checkpoint = _changed(store, graph, at, _link_now(store, frame), "edit", update, new)
    add_checkpoint(store, checkpoint)
    for call in store.calls(at.id).values():
        store.save_call(replace(call, checkpoint=checkpoint.id))
    breakpoint_call.checkpoint = checkpoint.id
    if at.anchor is not None:
        entry = store.calls(at.anchor)[at.slot]
        entry.notes.head = checkpoint.id
        store.save_call(entry)
    link = link_of(checkpoint)
    routers = graphs.graph_in(graph, link["namespace"]).builder.branches  # type: ignore[union-attr]
    return "messages" in link[UNAPPLIED][-1] or any(map(routers.get, link["ran"]))


def schema_at(root: Graph, at: Checkpoint | None) -> StateSchema:
    """The state's fields at a checkpoint. With none, those of the input, with their defaults."""
    if at is not None:
        graph = graphs.graph_in(root, link_of(at)["namespace"])
        return graphs.schema_of(graph) if graph else StateSchema()
    schema = graphs.schema_of(root, input_only=True)
    declared: Any = root.builder.state_schema if schema.types else None  # type: ignore[attr-defined]
    with suppress(PydanticUserError):  # one of its types has no JSON Schema
        described = TypeAdapter(declared).json_schema().get("properties", {})
        for key in (described.keys() & schema.types.keys()) - schema.reducers.keys():
            if "default" in described[key]:
                schema.initial[key] = described[key]["default"]
    return schema


def _changed(
    store: ThreadStore,
    root: Graph,
    at: Checkpoint,
    link: dict[str, Any],
    kind: CheckpointKind,
    update: Any,
    new: Any,
) -> Checkpoint:
    frame = Frame(store, StateSchema(), at)
    if update in (None, {}) and new in (None, {}):
        return frame.draft(kind, change_to({}, {}, link))
    graph = graphs.graph_in(root, link["namespace"])
    if graph is None or not graphs.has_fields(graph):
        raise Conflict("Only the state of a StateGraph, or of one mounted in it, can be changed.")
    schema, old, secrets = graphs.schema_of(graph), frame.state, store.thread.secrets
    update, new = (_as_shown(graph, {} if each is None else each) for each in (update, new))
    schema.check_input(update, "The update")
    schema.check_input(new, "The replacement", reduced=False)
    inputs.check_model(graph, schema, new | update)
    update, new = secrets.restore(update, old), secrets.restore(new, old)
    for values in (update, new):
        secrets.learn(values, old)
    unapplied: dict[str, Any] = {"update": update, "replace": new, "ran": link["ran"]}
    try:
        state = schema.reduce(old | new, [update])
        if graphs.is_chat(graph) and "messages" in update | new:
            before = old.get("messages", [])
            after = state["messages"] = transcript.mend(before, state["messages"], "It was edited.")
            kept = codec.shared_start(before, after)
            unapplied["messages"] = {"kept": kept, "added": after[kept:]}
            for values in (update, new):
                values.pop("messages", None)
    except StateError as error:
        raise Invalid(str(error)) from None
    unapplied["replace"] = {key: state[key] for key in new}  # with the update, if it names one too
    unapplied["update"] = {key: value for key, value in update.items() if key not in new}
    overwritten = new.keys() | (update.keys() - schema.reducers.keys())
    earlier = [_without(each, overwritten) for each in link.get(UNAPPLIED, ())]
    link = {**link, UNAPPLIED: [*earlier, unapplied]}
    return frame.draft(kind, change_to(old, state, link), state)


def _without(unapplied: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    """Routers see each edit in turn, and must not fail on a value that has since been put right."""
    parts = (part for part in ("update", "replace") if part in unapplied)
    return unapplied | {p: {k: v for k, v in unapplied[p].items() if k not in keys} for p in parts}


def apply(root: Graph, thread: str, link: dict[str, Any]) -> Any:
    """Make the changes in LangGraph's own checkpoints. If the last is an input, return it."""
    config, graph = address(thread, link["namespace"]), graphs.graph_in(root, link["namespace"])
    assert graph is not None  # or the change would have been refused
    for unapplied in link[UNAPPLIED]:
        if "input" not in unapplied:
            root.bulk_update_state(config, [_updates(root, graph, config, unapplied)])
            continue
        input = _input(root, config, unapplied)
        if unapplied is link[UNAPPLIED][-1]:
            return input
        if graphs.has_fields(root):
            root.update_state(config, input, as_node=START)
    return None


def _input(graph: Graph, config: Any, unapplied: dict[str, Any]) -> Any:
    input = unapplied["input"]
    if not (graphs.has_fields(graph) and graphs.is_chat(graph)):
        return input
    given = input.get("messages", [])
    given = given if isinstance(given, list) else [given]
    with suppress(StateError):  # they are in one of LangChain's own forms
        transcript.check_messages(given)
        given = messages.restored(given)
    results = [messages.result_message(block) for block in unapplied.get("results", ())]
    if results:
        # By its id, so as not to count the writes of a step that never ended.
        saved = graph.get_state(graph.get_state(config).config)
        still = {use["id"] for use in messages.open_uses(graphs.view(saved.values, chat=True))}
        results = [result for result in results if result.tool_call_id in still]
    return {**input, "messages": [*results, *given]}


def _updates(
    root: Graph, graph: Graph, config: Any, unapplied: dict[str, Any]
) -> list[StateUpdate]:
    """The change as a write of the nodes that ran last, whose edges are then followed again."""
    types, ran = graphs.schema_of(graph).types, unapplied["ran"]
    values = {key: _typed(types[key], value) for key, value in unapplied["update"].items()}
    replaced = {key: _typed(types[key], value) for key, value in unapplied["replace"].items()}
    if edit := unapplied.get("messages"):
        kept = root.get_state(config).values.get("messages", [])[: edit["kept"]]
        replaced["messages"] = [*kept, *messages.restored(edit["added"])]
        if "jump_to" in graph.channels and replaced["messages"]:  # it is one of create_agent's
            ran = ["model" if replaced["messages"][-1].type == "ai" else START]
    reducers = graphs.schema_of(graph).reducers
    values |= {k: Overwrite(value) if k in reducers else value for k, value in replaced.items()}
    builder = graph.builder  # type: ignore[attr-defined]
    routed = {source for source, _ in builder._all_edges} | {
        n for n, b in builder.branches.items() if b
    }
    first: Any = values
    if not routed.issuperset(ran):  # a node chose its successors by a Command, and they stand
        channels = root.checkpointer.get(config)["channel_values"]  # type: ignore[union-attr,index]
        sends = channels.pop(graphs.SENDS, [])
        first = Command(update=values, goto=[*graphs.next_in(channels), *sends])
        ran = [name for name in ran if name not in routed]
    return [StateUpdate(first, ran[0]), *(StateUpdate(None, name) for name in ran[1:])]


def _typed(kind: Any, value: Any) -> Any:
    """The value as its field's type, since a model in the state is shown as plain JSON."""
    try:
        return TypeAdapter(kind).validate_json(codec.encode(value))
    except (PydanticUserError, ValidationError):
        return value
