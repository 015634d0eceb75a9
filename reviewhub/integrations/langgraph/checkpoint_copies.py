"""Copies each of LangGraph's checkpoints as one of the hub's own, which pages can read.

A copied checkpoint's change has one more part, `langgraph`:

    namespace  LangGraph's name for this run of the graph or subgraph
    last       the newest of LangGraph's checkpoints at the time, at any depth
    ran        the nodes that led here
    moves      a person's input or changes, which the runner has yet to give to the graph
"""

import re
from dataclasses import dataclass, field
from typing import Any

from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.constants import START

from reviewhub.integrations.langgraph import graphs, messages
from reviewhub.runtime.basics import codec
from reviewhub.runtime.execution.caller import Caller, Step
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage import changes
from reviewhub.runtime.storage.frames import Frame, add_checkpoint
from reviewhub.runtime.storage.notes import Notes
from reviewhub.runtime.storage.records import Call, Checkpoint, CheckpointKind
from reviewhub.runtime.storage.state import StateSchema

LINK = "langgraph"
UNAPPLIED = "moves"  # the key that hubs have stored


def link_of(checkpoint: Checkpoint) -> dict[str, Any]:
    link: dict[str, Any] = codec.decode(checkpoint.change)[LINK]
    return link


def change_to(old: changes.State, new: changes.State, link: dict[str, Any]) -> changes.Change:
    """LangGraph keeps no record of who wrote what, so the writes are what has changed."""
    change = changes.difference(old, new)
    for key in new:
        if key in change.get("append", ()) and isinstance(new[key], list):
            change.setdefault("writes", {})[key] = "+"
        elif any(key in change.get(part, ()) for part in ("set", "append", "merge")):
            change.setdefault("writes", {})[key] = "="
    return {**change, LINK: link}


@dataclass(eq=False)
class RunningGraph:
    """A graph or subgraph that is under way, with its part of the ledger."""

    namespace: str
    frame: Frame
    calls: dict[str, Call] = field(default_factory=dict)
    entry: Call | None = None  # in a subgraph: the call that keeps its place

    def caller(self, work: ThreadWork, node: str = "") -> Caller:
        head = self.frame.head
        path = head.prefix + (node or ", ".join(head.next))
        # With no hooks to fire, nothing reads the step's graph.
        return Caller(Step(work, None, self.frame, path, [], self.calls, None))  # type: ignore[arg-type]


class CheckpointCopier:
    def __init__(self, work: ThreadWork, graph: graphs.Graph) -> None:
        self.work, self.graph = work, graph
        self.levels: dict[str, RunningGraph] = {}
        self.root = self._open("", work.thread.head)

    def _open(self, namespace: str, head: int, entry: Call | None = None) -> RunningGraph:
        store = self.work.store
        frame = Frame(store, StateSchema(), store.checkpoint(head))
        level = self.levels[namespace] = RunningGraph(namespace, frame, store.calls(head), entry)
        for call in level.calls.values():
            if call.kind == "graph" and not call.finished:
                self._open(call.notes.namespace, call.notes.head, call)
        return level

    def around(self, namespace: str) -> RunningGraph:
        """The innermost level that encloses a task or a subgraph."""
        while namespace := namespace.rpartition("|")[0]:
            # A subgraph with a memory of its own leaves the tasks' ids out of its namespace.
            for name in (namespace, re.sub(r":[^|]*", "", namespace)):
                if name in self.levels:
                    return self.levels[name]
        return self.root

    def add(self, saved: CheckpointTuple, kind: CheckpointKind | None = None) -> None:
        """Copy a checkpoint, inside the transaction that stores it."""
        namespace = saved.config["configurable"]["checkpoint_ns"]
        state, following = self._read(saved, namespace)
        if following == [START] and kind is None:
            return  # it holds only the input, which the next has as state
        link = {"namespace": namespace, "last": saved.checkpoint["id"], "ran": [START]}
        if (level := self.levels.get(namespace)) is None:
            self._enter(namespace, state, following, link)
            return
        frame = level.frame
        head, place = frame.head, {}
        if saved.metadata.get("source") == "input":
            kind, state = "route", frame.state
        elif kind or head.next == [START]:
            kind, link["ran"] = "route", link_of(head)["ran"]
        else:
            link["ran"] = head.next
            place = {"node": head.prefix + ", ".join(head.next), "step": head.step + 1}
        change = change_to(frame.state, state, link)
        checkpoint = frame.draft(kind or "node", change, state, next=following, **place)
        frame.append(checkpoint, state)
        self._carry_calls_over(level)

    def _read(self, saved: CheckpointTuple, namespace: str) -> tuple[changes.State, list[str]]:
        values = saved.checkpoint["channel_values"]
        graph = graphs.graph_in(self.graph, namespace)
        if graph is None:
            state = graphs.view(values | self._delta_transcript(saved))
            return state, list(dict.fromkeys(graphs.next_in(values)))
        # Asked of the graph, since a delta channel's value is not in the checkpoint.
        found = self.graph.get_state(saved.config)
        state = graphs.view(found.values, chat=graphs.is_chat(graph))
        return state, list(dict.fromkeys(task.name for task in found.tasks))

    def _delta_transcript(self, saved: CheckpointTuple) -> dict[str, Any]:
        """The messages of a graph that is not known, if it keeps them in a delta channel."""
        stored = saved.checkpoint["channel_values"].get("messages")
        if isinstance(stored, _DeltaSnapshot):
            return {"messages": stored.value}
        if stored is not None or "messages" not in saved.checkpoint["channel_versions"]:
            return {}
        saver: Any = self.graph.checkpointer
        history = saver.get_delta_channel_history(config=saved.config, channels=["messages"])
        channel: Any = DeltaChannel(messages.merged).from_checkpoint(
            history["messages"].get("seed")
        )
        channel.replay_writes(history["messages"]["writes"])
        return {"messages": channel.get()}

    def _enter(
        self, namespace: str, state: changes.State, following: list[str], link: dict[str, Any]
    ) -> None:
        outer, names = self.around(namespace), graphs.path_of(namespace)
        anchor = outer.frame.head.id
        # A mounted graph starts from its parent's state, which need not be stored again.
        mounted = graphs.graph_in(self.graph, namespace) is not None
        builds_on_outer = mounted or _continues_transcript(outer.frame.state, state)
        change = change_to(outer.frame.state if builds_on_outer else {}, state, link)
        checkpoint = Checkpoint(
            "enter",
            "/".join([*names, START]),
            following,
            codec.encode(change),
            base=anchor if builds_on_outer else None,
            anchor=anchor,
            slot=f"graph.{codec.digest(namespace).hex()}",
            graph=names[-1],
        )
        add_checkpoint(self.work.store, checkpoint)
        arguments = {} if mounted else {"graph": names[-1]}
        entry = Call(anchor, checkpoint.slot, "graph", names[-1], arguments, "running")
        entry.notes = Notes(namespace=namespace, head=checkpoint.id)
        outer.calls[entry.path] = entry
        self.work.save(entry)
        frame = Frame(self.work.store, StateSchema(), checkpoint)
        self.levels[namespace] = RunningGraph(namespace, frame, entry=entry)

    def _carry_calls_over(self, level: RunningGraph) -> None:
        """Move calls that have yet to run to the new checkpoint, and close the others."""
        head = level.frame.head
        to_come = {use["id"] for use in messages.open_uses(level.frame.state)} if head.next else ()
        for call in list(level.calls.values()):
            follows = bool(call.notes.ref) and call.notes.ref in to_come
            if follows or (call.kind == "breakpoint" and head.kind == "route"):
                call.checkpoint = head.id
                call.notes.interrupt = None
                self.work.save(call)
            else:
                self._close(level.calls.pop(call.path))
        if level.entry:
            level.entry.notes.head = head.id
            self.work.save(level.entry)

    def _close(self, call: Call) -> None:
        work = self.work
        if call.notes.interrupt or call.notes.output:
            call.notes.interrupt, call.notes.output = None, ()
            work.save(call)
        if call.kind == "graph" and (inner := self.levels.pop(call.notes.namespace, None)):
            work.finish(call, "done", None)
            for each in inner.calls.values():
                self._close(each)
        elif not call.finished and call.status not in ("running", "unknown"):
            work.withdraw(call, "Its node went on without it.")
            work.finish(call, "cancelled", call.result)


def _continues_transcript(outer: changes.State, inner: changes.State) -> bool:
    """Whether a node has handed its messages to a graph that it invokes."""
    ours, theirs = outer.get("messages"), inner.get("messages")
    return type(ours) is type(theirs) is list and codec.shared_start(ours, theirs) > 1
