"""One checkpoint, for reading: its state, what changed, and what the model had been sent."""

from dataclasses import dataclass
from typing import Any

from reviewhub.dashboard.display.text import counted
from reviewhub.dashboard.threads.calls import glance
from reviewhub.runtime.basics import media
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Message
from reviewhub.runtime.storage.frames import state_at
from reviewhub.runtime.storage.state import visible
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.steps import Step, as_messages
from reviewhub.threads.store import ThreadStore

Turns = list[tuple[str, list[tuple[str, Any]]]]  # each message's role and labelled blocks

_MOST_ITEMS = 40
_VERBS = {"set": "Set", "append": "Added to", "merge": "Merged into"}
_KINDS = {
    "input": "Input",
    "fork": "Fork",
    "edit": "State changed",
    "route": "Routed",
    "close": "Stopped",
}


@dataclass
class Field:
    key: str
    value: Any
    left_out: int  # earlier items of a long list
    messages: Turns


@dataclass
class FieldChange:
    verb: str
    key: str
    value: Any = None
    has_value: bool = True

    @property
    def glance(self) -> str:
        return glance(self.value) if self.has_value else ""

    @property
    def messages(self) -> Turns:
        return laid_out(self.value) if self.key == "messages" else []


def label_of(checkpoint: Checkpoint) -> str:
    if checkpoint.kind == "node":
        return checkpoint.node
    if checkpoint.kind == "enter":
        return f"Entered {checkpoint.graph}"
    return _KINDS[checkpoint.kind]


def whole_state(thread: Thread, checkpoint: Checkpoint) -> dict[str, Any]:
    """Not masked."""
    return visible(state_at(ThreadStore(thread), checkpoint.pk))


def fields_of(thread: Thread, state: dict[str, Any], *, whole: bool = False) -> list[Field]:
    fields = []
    for name, value in state.items():
        left_out, value = (0, value) if whole else _last_items(value)
        ((key, value),) = thread.mask({name: value}).items()
        fields.append(Field(key, value, left_out, laid_out(value) if key == "messages" else []))
    return fields


def changes_in(thread: Thread, step: Step) -> list[FieldChange]:
    change = step.change
    gone = "Left outside:" if step.checkpoint.kind == "enter" else "Removed"
    found = [FieldChange(gone, key, has_value=False) for key in change.get("drop", ())]
    for key, length in change.get("cut", {}).items():
        found.append(FieldChange(f"Kept the first {length:,} of", key, has_value=False))
    for part, verb in _VERBS.items():
        for key, value in thread.mask(change.get(part, {})).items():
            left_out, value = _last_items(value)
            words = f"{verb} ({counted(left_out, 'earlier item')} not shown)" if left_out else verb
            found.append(FieldChange(words, key, value))
    return found


def _last_items(value: Any) -> tuple[int, Any]:
    """The end of a long list, and how many items come before it."""
    if isinstance(value, list) and len(value) > _MOST_ITEMS:
        return len(value) - _MOST_ITEMS, value[-_MOST_ITEMS:]
    return 0, value


def laid_out(value: Any) -> Turns:
    return [(message["role"], _labelled(message)) for message in as_messages(value)]


def _labelled(message: Message) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []
    for block in transcript.blocks_of(message):
        kind = block["type"]
        if kind == "text":
            found.append(("", block["text"]))
        elif media.is_reference(block):
            found.append(("", block))
        elif kind == "tool_use":
            found.append((f"Calls {block['name']}", block["input"]))
        elif kind == "tool_result":
            found.append(("Error" if block.get("is_error") else "Result", block.get("content")))
        else:
            rest = {key: item for key, item in block.items() if key not in ("type", "signature")}
            found.append((kind.replace("_", " ").capitalize(), rest))
    return found
