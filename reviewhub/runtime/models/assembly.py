"""Puts a reply together from the events of its stream."""

import json
import math
from collections import defaultdict
from typing import Any

from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models import prices
from reviewhub.runtime.models.interface import Block, ModelBusy, Reply

_CHARACTERS_PER_TOKEN = 2.5
_MAY_CALL = ("tool_use", "end_turn", "stop_sequence", "pause_turn")


class Assembly:
    def __init__(self, model: str, provider: str) -> None:
        self.model, self.provider = model, provider  # for the price
        self.blocks: dict[int, Block] = {}
        self.pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self.usage: dict[str, Any] = {}
        self.ending: dict[str, Any] = {}
        self.whole = False

    def add(self, event: dict[str, Any]) -> str | None:
        """Returns the text that the event adds, if any."""
        try:
            return self._add(event)
        except (KeyError, TypeError, AttributeError) as error:
            raise ModelBusy("Anthropic's API sent a stream that could not be read.") from error

    def _add(self, event: dict[str, Any]) -> str | None:
        match event["type"]:
            case "message_start":
                self._count(event["message"]["usage"])
            case "content_block_start":
                self.blocks[event["index"]] = _without_nulls(event["content_block"])
            case "content_block_delta":
                return self._extend(event["index"], event["delta"])
            case "content_block_stop" if event.get("incomplete"):
                del self.blocks[event["index"]]
            case "message_delta":
                self.ending = event["delta"]
                self._count(event["usage"])
            case "message_stop":
                self.whole = True
        return None

    def _count(self, usage: dict[str, Any]) -> None:
        self.usage |= _without_nulls(usage)  # the counts are running totals

    def _extend(self, index: int, delta: dict[str, Any]) -> str | None:
        block = self.blocks[index]
        for field in ("text", "thinking", "partial_json"):
            if isinstance(delta.get(field), str):
                self.pieces[index, field].append(delta[field])
        if delta["type"] in ("signature_delta", "compaction_delta"):
            block |= _without_nulls(delta) | {"type": block["type"]}
        elif delta["type"] == "citations_delta":
            block.setdefault("citations", []).append(delta["citation"])
        return delta.get("text")

    def finished(self) -> Reply:
        if not self.whole:
            raise ModelBusy("The reply from Anthropic's API ended before it was complete.")
        stop_reason = self.ending.get("stop_reason")
        blocks, broken = self._content()
        if broken and stop_reason in _MAY_CALL:
            raise ModelBusy(f"The model's call to {broken[0].get('name')} was not valid JSON.")
        explanation = (self.ending.get("stop_details") or {}).get("explanation") or ""
        return Reply(blocks, stop_reason, self._used(self.usage), explanation)

    def so_far(self) -> Reply:
        """What had arrived when the stream broke off, or was closed."""
        counts = self.usage
        if counts and not self.ending:
            # The API counts its output only at the end, but charges for what it has written.
            written = sum(len(piece) for pieces in self.pieces.values() for piece in pieces)
            estimate = math.ceil(written / _CHARACTERS_PER_TOKEN)
            counts = {**counts, "output_tokens": max(counts.get("output_tokens", 0), estimate)}
        return Reply(self._content()[0], None, self._used(counts))

    def _content(self) -> tuple[list[Block], list[Block]]:
        """The blocks, and apart from them the calls whose arguments are not whole."""
        blocks = {index: dict(block) for index, block in self.blocks.items()}
        broken = []
        for (index, field), pieces in self.pieces.items():
            if index not in blocks:
                continue
            block, text = blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = block.get(field, "") + text
            elif (arguments := _arguments(text)) is not None:
                block["input"] = arguments
            else:
                broken.append(blocks.pop(index))
        return list(blocks.values()), broken

    def _used(self, counts: dict[str, Any]) -> Usage:
        model, apart = self.model, Usage()
        for part in counts.get("iterations", ()):
            if part["type"] == "fallback_message":
                model = part["model"]
            elif part["type"] in ("compaction", "advisor_message"):  # not in the top-level counts
                apart += prices.of_counts(part, part.get("model") or self.model, self.provider)
        return prices.of_counts(counts, model, self.provider) + apart


def _arguments(text: str) -> dict[str, Any] | None:
    try:
        arguments = json.loads(text or "{}")
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
