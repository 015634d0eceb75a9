"""Scripts are generators: each yields a turn, is sent its results, and returns its last words."""

import json
import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

from reviewhub.runtime.models.interface import Block, Prompt


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool

    def data(self) -> Any:
        """The JSON that a tool returned, without any note that follows it. None if it has none."""
        for start in re.finditer(r"^[\[{]", self.text, re.MULTILINE):
            try:
                return json.JSONDecoder().raw_decode(self.text, start.start())[0]
            except ValueError:
                continue
        return None


Script = Generator[list[Block], list[Result], str]


def say(text: str, *calls: Block) -> list[Block]:
    return [{"type": "text", "text": text}, *calls]


def call(name: str, /, **arguments: Any) -> Block:
    return {"type": "tool_use", "name": name, "input": arguments}


def text_of(content: str | list[Block]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def replay(script: Callable[[str], Script], prompt: Prompt) -> list[Block]:
    """Runs the script on the latest thing that a person typed, up to the turn that is due."""
    request = ""
    rounds: list[list[Result]] = []
    for message in prompt.messages:
        if message["role"] != "user":
            continue
        if typed := text_of(message["content"]):
            request, rounds = typed, []
        elif message["content"]:
            rounds.append([_result(block) for block in message["content"]])
    steps = script(request)
    try:
        turn = next(steps)
        for results in rounds:
            if len(results) != len(turn) - 1:  # a fork changed the history under the script
                return say("This history is not one I have a script for. Send a new request.")
            turn = steps.send(results)
    except StopIteration as end:
        return say(end.value)
    for place, block in enumerate(turn[1:]):
        block["id"] = f"toolu_demo_{len(prompt.messages)}_{place}"
    return turn


def _result(block: Block) -> Result:
    return Result(text_of(block.get("content", "")), bool(block.get("is_error")))
