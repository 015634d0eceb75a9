"""Adds a reviewer's note to what a hosted tool returned, in whichever form it did."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.types import Command


def add_to_output(output: Any, call_id: str, words: str) -> bool:
    """False if the output holds no message that answers the call."""
    for fields in _tool_messages(output):
        if fields["tool_call_id"] == call_id:
            content = fields["content"]
            if isinstance(content, str):
                fields["content"] = f"{content}\n\n{words}"
            else:
                fields["content"] = [*content, {"type": "text", "text": words}]
            return True
    return False


def _tool_messages(value: Any) -> Iterator[dict[str, Any]]:
    """Each one's own fields, so that a change to them changes the message."""
    match value:
        case ToolMessage():
            yield vars(value)
        case {"tool_call_id": _, "content": str() | list()} if isinstance(value, dict):
            yield value
        case Command():
            yield from _tool_messages(value.update)
        case dict():
            yield from _tool_messages(list(value.values()))
        case list() | tuple():
            for item in value:
                yield from _tool_messages(item)
