"""Adds a reviewer's note to what a hosted tool returned, in whichever form it did."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.types import Command


def add_to_output(output: Any, call_id: str, words: str) -> bool:
    """False if the output holds no message that answers the call."""
    for message in _tool_messages(output):
        if message.tool_call_id == call_id:
            if isinstance(message.content, str):
                message.content = f"{message.content}\n\n{words}"
            else:
                message.content = [*message.content, {"type": "text", "text": words}]
            return True
    return False


def _tool_messages(value: Any) -> Iterator[ToolMessage]:
    match value:
        case ToolMessage():
            yield value
        case Command():
            yield from _tool_messages(value.update)
        case dict():
            yield from _tool_messages(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from _tool_messages(item)
