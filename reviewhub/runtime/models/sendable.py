"""Turns a stored transcript into one that the Messages API accepts.

A thinking block is bound to everything sent before it, so each repair here depends only on
neighbouring messages: what was sent once is sent the same way on every later turn.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from reviewhub.runtime.models.interface import Block, Message, text_block
from reviewhub.runtime.models.transcript import (
    SERVER_CALLS,
    THINKING,
    is_summary,
    unused_id,
)

BEGIN = "(The conversation begins.)"
CARRY_ON = "Carry on from this summary."
NO_RESULT = "No result was recorded for this call."
NO_REASON = "The tool failed and gave no reason."


def sendable(messages: Sequence[Message]) -> list[Message]:
    """The transcript from its last summary on, with alternating turns and every call answered."""
    summary, rest = _from_last_summary(messages)
    turns = _merged(_without_abandoned_server_calls(rest))
    opens_with_user = bool(turns) and turns[0]["role"] == "user"
    if not opens_with_user and (summary or turns):
        turns.insert(0, {"role": "user", "content": [text_block(CARRY_ON if summary else BEGIN)]})
    if turns and _call_ids(turns[-1]):
        turns.append({"role": "user", "content": []})
    _give_unique_ids(turns)
    for index in range(0, len(turns), 2):
        calls = _call_ids(turns[index - 1]) if index else []
        turns[index]["content"] = _results_first(turns[index]["content"], calls)
    return [{"role": "assistant", "content": [summary]}, *turns] if summary else turns


def _from_last_summary(messages: Sequence[Message]) -> tuple[Block | None, Sequence[Message]]:
    for index in reversed(range(len(messages))):
        message = messages[index]
        if isinstance(message["content"], str):
            continue
        for place, block in reversed(list(enumerate(message["content"]))):
            if is_summary(block):
                remainder = {"role": message["role"], "content": message["content"][place + 1 :]}
                return block, [remainder, *messages[index + 1 :]]
    return None, messages


def _without_abandoned_server_calls(messages: Sequence[Message]) -> list[Message]:
    """A server tool's call may await its result only until the user says something."""
    kept, answered, moved_on = [], set(), False
    for message in reversed(messages):
        blocks = []
        for block in reversed(list(_filled(message["content"]))):
            answered.add(block.get("tool_use_id"))
            moved_on |= message["role"] != "assistant" and block["type"] != "tool_result"
            if not (moved_on and block["type"] in SERVER_CALLS and block["id"] not in answered):
                blocks.append(block)
        kept.append({"role": message["role"], "content": blocks[::-1]})
    return kept[::-1]


def _give_unique_ids(turns: list[Message]) -> None:
    """Some gateways use one id for many calls, or put characters in it that the API refuses.

    Results that share an id go to the calls with that id in order.
    """
    taken: set[str] = set()
    waiting: defaultdict[str, deque[str]] = defaultdict(deque)
    for turn in turns:
        if turn["role"] == "assistant":
            waiting.clear()
        for place, block in enumerate(turn["content"]):
            if block["type"] == "tool_use":
                id = unused_id(re.sub(r"[^a-zA-Z0-9_-]", "_", block["id"])[:120] or "call", taken)
                waiting[block["id"]].append(id)
                turn["content"][place] = {**block, "id": id}
            elif block["type"] == "tool_result":
                ids = waiting[block["tool_use_id"]]
                turn["content"][place] = {**block, "tool_use_id": ids.popleft() if ids else ""}


def _merged(messages: Sequence[Message]) -> list[Message]:
    turns: list[Message] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        blocks = message["content"]
        if all(block["type"] in THINKING for block in blocks):
            continue
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"].extend(blocks)
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _filled(content: str | Sequence[Block] | None) -> Iterator[Block]:
    """The blocks that say something. A compaction block that gets here holds no summary."""
    for block in [text_block(content)] if isinstance(content, str) else content or ():
        if block["type"] == "tool_result":
            yield _result(block)
        elif block["type"] != "compaction" and (block["type"] != "text" or block["text"].strip()):
            yield block


def _result(block: Block) -> Block:
    content = block.get("content")
    parts = list(_filled(content))
    result: Block = {"type": "tool_result", "tool_use_id": block["tool_use_id"]}
    if parts:
        result["content"] = content if isinstance(content, str) else parts
    if block.get("is_error"):
        result.setdefault("content", NO_REASON)
        result["is_error"] = True
    return result


def _results_first(blocks: list[Block], calls: list[str]) -> list[Block]:
    results: dict[str, Block] = {}
    others: list[Block] = []
    for block in blocks:
        if block["type"] != "tool_result":
            others.append(block)
        elif (call := block["tool_use_id"]) in calls and call not in results:
            results[call] = block
        else:
            others += [text_block("The result of an earlier call:"), *_filled(block.get("content"))]
    missing = {"type": "tool_result", "content": NO_RESULT, "is_error": True}
    return [results.get(call) or {**missing, "tool_use_id": call} for call in calls] + others


def _call_ids(turn: Message) -> list[str]:
    return [block["id"] for block in turn["content"] if block["type"] == "tool_use"]
