"""What a model was sent, for a call that answered and for one that did not."""

from dataclasses import dataclass, field
from typing import Any

from reviewhub.dashboard.threads.checkpoints import Field, fields_of
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.execution.outgoing import as_sent
from reviewhub.runtime.models.interface import Message
from reviewhub.runtime.storage.changes import REPLACE
from reviewhub.runtime.storage.frames import state_at
from reviewhub.runtime.storage.records import HOSTED_REPLY, Call
from reviewhub.threads.models import Checkpoint, Definition, Thread
from reviewhub.threads.steps import Step, as_messages
from reviewhub.threads.store import ThreadStore


@dataclass
class Sent:
    """One request to the model, masked."""

    usage: Usage
    messages: Field
    failed: bool
    system: str | None = None
    model: str = ""
    tools: list[dict[str, Any]] = field(default_factory=list)
    schema: Any = None
    summary: bool = False  # it was asked to compact the transcript


def sent_in(thread: Thread, step: Step, state: dict[str, Any], *, whole: bool) -> list[Sent]:
    """`state` is the state after the step: the transcript that was sent is the start of its own."""
    found, messages = [], as_messages(state.get("messages"))
    for call in filter(_reached_the_model, step.calls):
        if _is_answered(call):
            count = call.notes.message_count or len(messages) - len(step.messages)
            found.append(_sent(thread, call, step.checkpoint, messages[:count], whole))
        else:
            found += unanswered(thread, [call], whole=whole)
    return found


def unanswered(thread: Thread, calls: list[Call], *, whole: bool = False) -> list[Sent]:
    """No checkpoint follows these, so each is read from the one that its node ran from."""
    found = []
    for call in calls:
        if _reached_the_model(call) and not _is_answered(call):
            at = Checkpoint.objects.defer("change", "snapshot").get(pk=call.checkpoint)
            messages = [] if call.name == "llm" else _transcript_for(thread, call)
            found.append(_sent(thread, call, at, messages, whole))
    return found


def _reached_the_model(call: Call) -> bool:
    return call.kind == "model" and call.attempts > 0 and call.name != HOSTED_REPLY


def _is_answered(call: Call) -> bool:
    return call.status in ("done", "returned")


def _transcript_for(thread: Thread, call: Call) -> list[Message]:
    """The stored transcript, with what hooks wrote to it just before the call."""
    messages = as_messages(state_at(ThreadStore(thread), call.checkpoint).get("messages"))
    for writes in call.notes.before:
        kept = writes.get(REPLACE, {}).get("messages", messages)
        messages = [*kept, *writes.get("messages", ())]
    return messages


def _sent(thread: Thread, call: Call, at: Checkpoint, messages: list[Message], whole: bool) -> Sent:
    # A call that fails its thread is set back to new, ready for a retry.
    failed = call.status in ("failed", "new")
    if call.name == "llm":
        asked = call.notes.sent or call.arguments
        messages = [{"role": "user", "content": asked.get("prompt", "")}]
        system, described = asked.get("system"), {"schema": asked.get("schema")}
    else:
        digest = thread.definitions.get(at.graph or thread.agent)
        frozen = Definition.objects.filter(pk=digest).values_list("body", flat=True).first() or {}
        tools = [*frozen.get("tools", ()), *frozen.get("server_tools", ())]
        system, described = frozen.get("system"), {"model": frozen.get("model"), "tools": tools}
    messages, system = as_sent(call, messages, system, thread.mask)
    (shown,) = fields_of(thread, {"messages": messages}, whole=whole)
    summary = call.name == "compact"
    return Sent(
        call.usage, shown, failed, thread.mask(system), summary=summary, **thread.mask(described)
    )
