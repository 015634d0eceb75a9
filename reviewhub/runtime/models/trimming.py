"""Makes a transcript short enough to send, and says so to the model. What is stored stays whole."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from reviewhub.runtime.basics import codec, media
from reviewhub.runtime.models.interface import Block, Message, text_block
from reviewhub.runtime.models.transcript import THINKING, blocks_of, is_summary

RESULT_CHARACTERS = 200_000  # about 80,000 tokens, which the smallest context window can take
CUT = "\n[Cut here: {:,} characters are left out, because the whole is too long to send you.]\n"
FILE_LEFT_OUT = "[A file is left out here, because the conversation is too long to send you.]"
TURNS_LEFT_OUT = "[Earlier turns are left out here, because they are too long to send you.]"

_SHORTEST_CUT = 1000
_IMAGE_CHARACTERS = 8000  # about as many tokens as a picture takes


@dataclass(frozen=True)
class Trim:
    """What is left out of the messages. Each place is an index into them."""

    longest_result: int = RESULT_CHARACTERS
    cut_before: int = 0  # up to here, no text is longer than `cut_to`
    cut_to: int = 0
    turns_from: int = 0  # of the messages before, only those that set the task are sent
    thinking_from: int = 0

    def apply(self, messages: Sequence[Message]) -> list[Message]:
        def trimmed(index: int) -> Message:
            message, most = messages[index], self.cut_to if index < self.cut_before else math.inf
            content = self._content(message["content"], most, most)
            if index < self.thinking_from and isinstance(content, list):
                content = [block for block in content if block["type"] not in THINKING]
            return {**message, "content": content}

        rest = map(trimmed, range(self.turns_from, len(messages)))
        if not self.turns_from:
            return list(rest)
        task = map(trimmed, _task_in(messages[: self.turns_from]))
        return [*task, {"role": "user", "content": TURNS_LEFT_OUT}, *rest]

    def _content(self, content: Any, longest_text: float, largest_file: float) -> Any:
        if isinstance(content, str):
            return cut_text(content, longest_text)
        blocks = []
        for block in content:
            if block["type"] == "text":
                block = {**block, "text": cut_text(block["text"], longest_text)}
            elif block["type"] == "tool_result" and block.get("content"):
                most = min(longest_text, self.longest_result)
                block = {**block, "content": self._content(block["content"], most, largest_file)}
            elif media.is_reference(block) and _file_size(block) > largest_file:
                block = text_block(FILE_LEFT_OUT)
            blocks.append(block)
        return blocks

    def halved(self, messages: Sequence[Message]) -> "Trim | None":
        """A trim that sends about half as much, or else as little as it can. None if no less."""
        size = _size(self.apply(messages))
        best = None
        for each in self._ever_shorter(messages, size // 2):
            if (left := _size(each.apply(messages))) < size:
                best = each
            if left <= size // 2:
                break
        return best

    def _ever_shorter(self, messages: Sequence[Message], most: int) -> Iterator["Trim"]:
        """First the longest texts are cut, and then the oldest turns go."""
        # Thinking is bound to all that came before it, so it cannot outlast a cut.
        trim = replace(self, cut_before=len(messages), thinking_from=len(messages))
        while most > _SHORTEST_CUT:
            yield replace(trim, cut_to=most)
            most = most * 2 // 3
        trim = replace(trim, cut_to=_SHORTEST_CUT)
        yield trim
        later = range(max(self.turns_from + 1, 2), len(messages))
        turns = [index for index in later if messages[index]["role"] == "assistant"]
        while turns:
            turns = turns[len(turns) // 4 :]
            yield replace(trim, turns_from=turns.pop(0))


def has_long_result(messages: Sequence[Message], most: int) -> bool:
    results = (b for message in messages for b in blocks_of(message) if b["type"] == "tool_result")
    parts = (part for each in results if each.get("content") for part in blocks_of(each))
    return any(len(part.get("text", "")) > most for part in parts)


def with_texts(messages: Sequence[Message], change: Callable[[str], str]) -> list[Message]:
    """The messages, with `change` applied to their text and to that of their tool results."""

    def changed(content: Any) -> Any:
        return change(content) if isinstance(content, str) else list(map(block, content))

    def block(each: Block) -> Block:
        if each["type"] == "text":
            return {**each, "text": change(each["text"])}
        if each["type"] == "tool_result" and each.get("content"):
            return {**each, "content": changed(each["content"])}
        return each

    return [{**message, "content": changed(message["content"])} for message in messages]


def cut_text(text: str, most: float) -> str:
    """The end is kept too: it holds a log's last lines, and what reviewers said of the call."""
    if len(text) <= most + len(CUT):
        return text
    start, end = int(most * 0.75), len(text) - int(most * 0.25)
    return text[:start] + CUT.format(end - start) + text[end:]


def _task_in(messages: Sequence[Message]) -> list[int]:
    """The first message or else the last summary, and the last thing that the user said."""
    first = last = _last_summary(messages)
    for index in range(first, len(messages)):
        kinds = {block["type"] for block in blocks_of(messages[index])}
        if messages[index]["role"] == "user" and "tool_result" not in kinds:
            last = index
    return sorted({first, last})


def _last_summary(messages: Sequence[Message]) -> int:
    found = (i for i, message in enumerate(messages) if any(map(is_summary, blocks_of(message))))
    return max(found, default=0)


def _size(messages: Sequence[Message]) -> int:
    """About how many characters the model gets."""
    sent = list(messages[_last_summary(messages) :])
    return len(codec.encode(sent)) + sum(map(_file_size, media.references_in(sent)))


def _file_size(file: Block) -> int:
    return _IMAGE_CHARACTERS if file["type"] == "image" else int(file["source"]["size"])
