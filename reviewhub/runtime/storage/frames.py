"""One graph's run within a thread: its newest checkpoint and, once needed, its state."""

import copy
from typing import Any

from reviewhub.runtime.basics import codec, limits
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.storage import changes
from reviewhub.runtime.storage.changes import Change, State
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Checkpoint, CheckpointKind
from reviewhub.runtime.storage.state import StateSchema
from reviewhub.runtime.storage.store import Store

Message = dict[str, Any]

_SLACK = 64 * 1024  # changes this small are never worth a snapshot
_TAIL_STEPS = 8


def state_at(store: Store, checkpoint: int) -> State:
    with store.files.in_use():
        return changes.fold(*store.chain(checkpoint))


class Frame:
    """The state is loaded only when something reads it, so an allowed call starts sooner."""

    def __init__(self, store: Store, schema: StateSchema, head: Checkpoint) -> None:
        self.store = store
        self.schema = schema
        self.head = head
        self._state: State | None = None
        self._weight = 0  # characters to read back in order to rebuild the state
        self._weigh_at = _SLACK

    @property
    def state(self) -> State:
        if self._state is None:
            snapshot, since = self.store.chain(self.head.id)
            self._state = changes.fold(snapshot, since)
            self._weight = len(snapshot or "") + sum(map(len, since))
        return self._state

    @property
    def is_large(self) -> bool:
        """Whether copying all of the state would be a noticeable part of a step."""
        return self._weight > _SLACK

    def with_schema(self, schema: StateSchema) -> "Frame":
        """A frame at the same place for a subgraph, which then need not read the state back."""
        frame = copy.copy(self)
        frame.schema = schema
        return frame

    def last_turn(self) -> list[Message]:
        """The messages from the last assistant message on, if possible without the whole state."""
        found: list[Message] = []
        checkpoint = self.head
        for _ in range(_TAIL_STEPS if self._state is None else 0):
            change = codec.decode(checkpoint.change)
            found = change.get("append", {}).get("messages", []) + found
            rewritten = any("messages" in change.get(part, ()) for part in ("set", "cut"))
            if (turn := _from_last_assistant(found)) is not None:
                return turn
            if rewritten or checkpoint.base is None:
                break
            checkpoint = self.store.checkpoint(checkpoint.base)
        messages: list[Message] = self.state["messages"]
        return _from_last_assistant(messages) or messages

    def change_for(self, writes: list[Writes], state: State) -> Change:
        change = changes.difference(self.state, state)
        changes.note_writes(change, writes, self.schema.reducers)
        return change

    def draft(
        self, kind: CheckpointKind, change: Change, state: State | None = None, **fields: Any
    ) -> Checkpoint:
        """The checkpoint that would follow the head. `state` is the state after it, if known."""
        head = self.head
        place = {"node": head.node, "next": head.next, "step": head.step, **fields}
        checkpoint = Checkpoint(
            kind,
            change=codec.encode(change),
            base=head.id,
            anchor=head.anchor,
            slot=head.slot,
            graph=head.graph,
            **place,
        )
        if state is not None and self._weight + len(checkpoint.change) > self._weigh_at:
            self._weigh(checkpoint, state)
        return checkpoint

    def _weigh(self, checkpoint: Checkpoint, state: State) -> None:
        # Take a snapshot once the changes are twice the size of the state. A transcript only
        # grows, so that never happens to it, and it is stored once.
        weight = self._weight + len(checkpoint.change)
        whole = codec.encode(state)
        if len(whole) > limits.STATE_BYTES:
            largest = max(state, key=lambda key: len(codec.encode(state[key])))
            raise StateError(
                f"The state would be larger than {limits.STATE_BYTES // limits.MB} MB. "
                f"Its largest field is {largest!r}."
            )
        if weight > 2 * len(whole) + _SLACK:
            checkpoint.snapshot, weight = whole, len(whole)
        self._weigh_at = min(
            max(2 * len(whole), weight) + _SLACK, weight + limits.STATE_BYTES - len(whole)
        )

    def append(self, checkpoint: Checkpoint, state: State | None = None) -> None:
        """Store a drafted checkpoint as the new head. Call it inside a transaction."""
        add_checkpoint(self.store, checkpoint)
        self.head, self._state = checkpoint, state
        self._weight += len(checkpoint.change)
        if checkpoint.snapshot:
            self._weight = len(checkpoint.snapshot)


def add_checkpoint(store: Store, checkpoint: Checkpoint) -> None:
    thread = store.thread
    checkpoint.parent = checkpoint.parent or thread.tip or None
    store.add_checkpoint(checkpoint)
    thread.tip = checkpoint.id
    if checkpoint.anchor is None:
        thread.head = checkpoint.id


def _from_last_assistant(messages: list[Message]) -> list[Message] | None:
    for index in range(len(messages) - 1, -1, -1):
        if messages[index]["role"] == "assistant":
            return messages[index:]
    return None
