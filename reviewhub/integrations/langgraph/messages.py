"""LangChain's messages in Anthropic's format, which the hub's pages read, and back."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError, describe
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block, Message


def as_message(value: Any) -> BaseMessage:
    """A graph with a reducer of its own can keep anything in its transcript."""
    try:
        return convert_to_messages([value])[0]
    except (KeyError, NotImplementedError, TypeError, ValueError):
        return HumanMessage(codec.as_text(codec.clean(value)))


def merged(messages: Any, writes: Sequence[Any]) -> list[BaseMessage]:
    """What the usual reducer of a delta channel makes of its writes, for showing them."""
    by_id: dict[Any, BaseMessage] = {}
    for write in (messages, *writes):
        for each in map(as_message, write if isinstance(write, list) else [write]):
            if each.id == REMOVE_ALL_MESSAGES:
                by_id.clear()
            elif each.type == "remove":
                by_id.pop(each.id, None)
            else:
                by_id[each.id or object()] = each
    return list(by_id.values())


def shown(message: BaseMessage) -> Message:
    """One for one, so that a position means the same on both sides."""
    content: Any
    if isinstance(message, ToolMessage):
        failed = {"is_error": True} if message.status == "error" else {}
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
        content = [{**result, "content": message.text or message.content, **failed}]
    elif isinstance(message.content, str) and not isinstance(message, AIMessage):
        content = message.content
    else:
        content = [block for each in message.content_blocks if (block := _block(dict(each)))]
    role = "assistant" if isinstance(message, AIMessage) else "user"
    return {"role": role, "content": codec.clean(content)}


def _block(block: Block) -> Block | None:
    match block["type"]:
        case "text":
            return {"type": "text", "text": block["text"]} if block.get("text") else None
        case "reasoning":
            return {"type": "thinking", "thinking": block.get("reasoning", "")}
        case "tool_call":
            use = {"id": block.get("id") or "", "name": block["name"], "input": block["args"]}
            return {"type": "tool_use", **use}
    return block


def from_outside(given: Any) -> list[Message]:
    """Messages that a person or program sent, in either format, checked."""
    given = given if isinstance(given, list) else [given]
    try:
        transcript.check_messages(given)
    except StateError:
        try:
            return [shown(message) for message in convert_to_messages(given)]
        except Exception as error:
            raise Invalid(f"The messages: {describe(error).splitlines()[0]}") from None
    return list(given)


def restored(messages: list[Message]) -> list[BaseMessage]:
    found: list[BaseMessage] = []
    for message in messages:
        blocks = transcript.blocks_of(message)
        rest: Any = [block for block in blocks if block["type"] not in ("tool_use", "tool_result")]
        if all(block["type"] == "text" for block in rest):
            rest = transcript.text_of(rest)
        if message["role"] == "assistant":
            uses = [block for block in blocks if block["type"] == "tool_use"]
            calls = [{"id": use["id"], "name": use["name"], "args": use["input"]} for use in uses]
            found.append(AIMessage(rest, tool_calls=calls))
            continue
        results = [result_message(block) for block in blocks if block["type"] == "tool_result"]
        found += [*results, HumanMessage(rest)] if rest or not results else results
    return found


def result_message(block: Block, name: str | None = None) -> ToolMessage:
    status = "error" if block.get("is_error") else "success"
    content = block.get("content", "")
    return ToolMessage(content, tool_call_id=block["tool_use_id"], name=name, status=status)


def open_uses(state: dict[str, Any]) -> list[Block]:
    """The calls without a result in a state as shown, if it holds a transcript."""
    try:
        transcript.check_messages(state.get("messages"))
    except StateError:
        return []
    return transcript.open_calls(state["messages"])
