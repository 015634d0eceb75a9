"""A checkpoint read as one step of a story: what was said, called and written. Not masked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Message
from reviewhub.runtime.storage import records
from reviewhub.runtime.storage.state import visible
from reviewhub.threads import history
from reviewhub.threads.models import Checkpoint, Thread


@dataclass
class Step:
    checkpoint: Checkpoint
    calls: list[records.Call]

    @cached_property
    def change(self) -> dict[str, Any]:
        """How the state differs, in the parts of `storage.changes`, without hooks' memory."""
        stored = codec.decode(self.checkpoint.change)
        parts = {name: visible(stored.get(name, {})) for name in ("set", "cut", "append", "merge")}
        dropped = list(visible(dict.fromkeys(stored.get("drop", ()))))
        return {name: part for name, part in {"drop": dropped, **parts}.items() if part}

    @cached_property
    def messages(self) -> list[Message]:
        """Those that the step added to a transcript."""
        parts = (self.change.get(name, {}).get("messages") for name in ("set", "append"))
        return [message for part in parts for message in as_messages(part)]


def steps_at(thread: Thread, checkpoints: Sequence[Checkpoint]) -> list[Step]:
    calls = history.calls_behind(thread, checkpoints)
    return [Step(checkpoint, calls[checkpoint.pk]) for checkpoint in checkpoints]


def as_messages(value: Any) -> list[Message]:
    """The value if it is a transcript. A graph may keep anything under `messages`."""
    try:
        transcript.check_messages(value)
    except StateError:
        return []
    return list(value)


def words_of(message: Message) -> str:
    blocks = transcript.blocks_of(message)
    if message["role"] == "assistant":  # whose text is split wherever it cites a source
        return transcript.text_of(blocks)
    return "\n\n".join(block["text"] for block in blocks if block["type"] == "text")


def verdict_of(call: records.Call) -> str:
    """What the call's author did to it; empty if it needed no decision."""
    author = call.author
    if call.status == "denied":
        return "denied"
    if author is None or call.status in ("new", "waiting") or call.kind in ("signal", "sleep"):
        return ""
    if call.kind == "question":
        return "answered"
    if call.kind in ("tool", "model") and not call.attempts:
        return "supplied" if call.status in ("done", "returned") else "refused"
    return "" if author.kind == "tool" else "allowed"


def describe_usage(usage: Usage) -> dict[str, Any]:
    """Its tokens, and their cost in US dollars if that is known."""
    tokens = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    return {name: getattr(usage, name) for name in (*tokens, "cost")}


def describe_call(call: records.Call, secrets: Secrets) -> dict[str, Any]:
    """A ledger entry as plain JSON, masked."""
    return {
        "id": str(call.id),
        "thread": call.thread,
        "checkpoint": str(call.checkpoint),
        "kind": call.kind,
        "name": secrets.mask(call.name),
        # Any other kind keeps a digest there.
        "arguments": secrets.mask(call.arguments) if call.kind in ("tool", "model") else {},
        "status": call.status,
        "result": secrets.mask(call.result),
        "verdict": verdict_of(call) or None,
        "author": vars(call.author) if call.author else None,
    }
