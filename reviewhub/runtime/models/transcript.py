"""Keeps an agent's messages in a shape that the model's API accepts."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.models.interface import Block, Message, text_block
from reviewhub.runtime.models.media_blocks import as_content
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Call

THINKING = ("thinking", "redacted_thinking")
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")  # the API runs these itself
REMINDER = "<system-reminder>\n{}\n</system-reminder>"
_NEEDS: dict[str, dict[str, type]] = {
    "text": {"text": str},
    "tool_use": {"id": str, "name": str, "input": dict},
    "tool_result": {"tool_use_id": str},
}


def blocks_of(message: Message) -> list[Block]:
    content = message["content"]
    return [text_block(content)] if isinstance(content, str) else content


def text_of(blocks: Sequence[Block]) -> str:
    return "".join(block["text"] for block in blocks if block["type"] == "text")


def usable(blocks: list[Block], *, with_calls: bool = True) -> list[Block]:
    """A reply without blank text, in which each call has an id of its own."""
    kept: list[Block] = []
    ids: set[str] = set()
    for block in blocks:
        if block["type"] == "tool_use":
            kept += [{**block, "id": unused_id(block["id"], ids)}] if with_calls else []
        elif block["type"] != "text" or block["text"].strip():
            kept.append(block)
    return kept


def unused_id(wanted: str, taken: set[str]) -> str:
    """`wanted`, with a number added if it is among `taken`, which then gains the result."""
    numbered = (f"{wanted}_{number}" for number in itertools.count(2))
    found = next(each for each in itertools.chain([wanted], numbered) if each not in taken)
    taken.add(found)
    return found


def is_summary(block: Block) -> bool:
    return block["type"] == "compaction" and bool(block.get("content"))


def check_messages(messages: Any, *, exact: bool = True) -> None:
    """Unless `exact`, a message may carry more, such as the id that a parent's reducer gave it."""
    if not isinstance(messages, list):
        raise StateError("The state field 'messages' takes a list of messages.")
    for message in messages:
        keys = set(message) if isinstance(message, dict) else set()
        if not keys >= {"role", "content"} or (exact and len(keys) > 2):
            raise StateError("Each of 'messages' must have a role and content, and nothing else.")
        if message["role"] not in ("user", "assistant"):
            raise StateError(f"A message's role is user or assistant, not {message['role']!r}.")
        if not isinstance(message["content"], str | list):
            raise StateError("A message's content must be text or a list of blocks.")
        for block in blocks_of(message):
            if not isinstance(block, dict) or not isinstance(block.get("type"), str):
                raise StateError("Each block of a message must be an object with a type.")
            for name, kind in _NEEDS.get(block["type"], {}).items():
                if not isinstance(block.get(name), kind):
                    raise StateError(f"A {block['type']} block needs {name}, a {kind.__name__}.")


def open_calls(messages: Sequence[Message]) -> list[Block]:
    """The last assistant message's calls that have no result yet."""
    answered: set[str] = set()
    for message in reversed(messages):
        blocks = blocks_of(message)
        if message["role"] == "assistant":
            return [b for b in blocks if b["type"] == "tool_use" and b["id"] not in answered]
        answered.update(b["tool_use_id"] for b in blocks if b["type"] == "tool_result")
    return []


def result_block(use: Block, call: Call | None, abandoned: str = "") -> Block:
    """What the model is told of a call. `abandoned` says why, if it has not finished."""
    if call and call.finished:
        content = as_content(call.result)
        if isinstance(content, str) and not content.strip():
            content = "(no output)"
        if changed := call.notes.edited:
            shown = codec.encode({name: call.arguments.get(name) for name in changed})
            said = f"A reviewer edited this call. These arguments replaced yours: {shown}"
            content = (
                f"{said}\n\n{content}" if isinstance(content, str) else [text_block(said), *content]
            )
    elif call and call.attempts and call.status != "paused":
        content = f"{abandoned} This call had started, and may or may not have taken effect."
    else:
        content = f"{abandoned} This call was not carried out."
    failed = {} if call and call.status == "done" else {"is_error": True}
    return {"type": "tool_result", "tool_use_id": use["id"], "content": content, **failed}


def result_with_remarks(use: Block, call: Call | None, abandoned: str = "") -> Block:
    block = result_block(use, call, abandoned)
    content = block["content"]
    if call and isinstance(content, str):
        content = call.with_remarks(content)
    elif call and (remarks := call.with_remarks("")):
        content = [*content, text_block(remarks)]
    return {**block, "content": content}


def closing(uses: list[Block], calls: Mapping[str, Call], why: str) -> list[Message]:
    """The message that gives each of these calls a result, if there are any."""
    by_ref = {call.notes.ref: call for call in calls.values()}
    results = [result_with_remarks(use, by_ref.get(use["id"]), why) for use in uses]
    return [{"role": "user", "content": results}] if results else []


def closing_writes(uses: list[Block], calls: Mapping[str, Call], why: str) -> list[Writes]:
    """The writes that end a turn early, keeping those of the calls that did finish."""
    done = [call for call in calls.values() if call.status == "done" and call.notes.ref]
    done.sort(key=lambda call: call.notes.order)
    updates = [write for call in done for write in call.notes.updates]
    return [{"messages": closing(uses, calls, why)}, *updates] if uses else []


def mend(old: list[Message], new: list[Message], why: str) -> list[Message]:
    """A person's version of a transcript, made fit to send.

    Calls that it talks past get error results. Thinking is bound to all that came before it, so
    it is dropped from the first changed message on.
    """
    kept = codec.shared_start(old, new)
    mended = new[:kept]
    for message in new[kept:]:
        blocks = blocks_of(message)
        if any(block["type"] in THINKING for block in blocks):
            blocks = [block for block in blocks if block["type"] not in THINKING]
            if not blocks:
                continue
            message = {**message, "content": blocks}
        waiting = {use["id"]: use for use in open_calls(mended)}
        for block in blocks:
            if block["type"] == "tool_result" and not waiting.pop(block["tool_use_id"], None):
                raise StateError(f"The result for {block['tool_use_id']!r} follows no such call.")
        mended += [*closing(list(waiting.values()), {}, why), message]
    return mended


def readable(result: Any) -> Any:
    """A server tool's result, without the encrypted and base64 parts that nobody can read."""
    if isinstance(result, list):
        return list(map(readable, result))
    if not isinstance(result, dict):
        return result
    hidden = ("encrypted_", "data") if result.get("type") == "base64" else ("encrypted_",)
    return {key: readable(item) for key, item in result.items() if not key.startswith(hidden)}
