"""A model that says what a test tells it to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.interface import Block, ModelError, Prompt, Reply
from reviewhub.runtime.models.prices import priced


@dataclass(frozen=True)
class _Call:
    name: str
    arguments: dict[str, Any]


def call(tool: Any, /, **arguments: Any) -> _Call:
    """A turn, or part of one, in which the model calls a tool, given by itself or by name."""
    return _Call(getattr(tool, "name", tool), arguments)


class Script:
    """One turn for each model call: text, a `call`, a list of those, or a schema's value."""

    def __init__(self, turns: Sequence[Any], position: int = 0) -> None:
        self.turns = turns
        self.position = position

    def __call__(self, prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
        if self.position >= len(self.turns):
            raise ModelError(f"The script has {len(self.turns)} turns, and one more was needed.")
        turn = self.turns[self.position]
        self.position += 1
        return reply_with(turn(prompt) if callable(turn) else turn, prompt)


def reply_with(turn: Any, prompt: Prompt) -> Reply:
    """The turn as a reply, at the price of the prompt's model, so that budgets can be tested."""
    reply = _reply(turn, prompt)
    if reply.usage.priced_tokens:
        return reply
    return replace(reply, usage=priced(reply.usage, prompt.model))


def _reply(turn: Any, prompt: Prompt) -> Reply:
    if isinstance(turn, Exception):
        raise turn
    if isinstance(turn, Reply):
        return turn
    if prompt.schema is not None and not isinstance(turn, str):
        turn = codec.encode(turn)
    blocks: list[Block] = []
    for index, part in enumerate(turn if isinstance(turn, list | tuple) else [turn]):
        if isinstance(part, _Call):
            id = f"call_{len(prompt.messages)}_{index}"
            blocks.append(
                {"type": "tool_use", "id": id, "name": part.name, "input": part.arguments}
            )
        elif isinstance(part, str):
            kind, field = ("compaction", "content") if prompt.compact else ("text", "text")
            blocks.append({"type": kind, field: part})
        else:
            raise TypeError(
                f"A scripted turn is text, a call(...) or a list of them, not {part!r}."
            )
    calls = any(block["type"] == "tool_use" for block in blocks)
    # About four characters to a token, so that budgets have something to count.
    usage = Usage(len(str(prompt.messages)) // 4, len(str(blocks)) // 4)
    return Reply(blocks, "tool_use" if calls else "end_turn", usage)
