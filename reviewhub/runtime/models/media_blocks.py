"""Reads input and results that hold pictures and documents into blocks of a message."""

import base64
from collections.abc import Mapping
from typing import Any, get_args, get_type_hints

from typing_extensions import is_typeddict

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec, limits, media
from reviewhub.runtime.basics.media import Document, Image
from reviewhub.runtime.models.interface import Block, text_block


def as_content(value: Any) -> str | list[Block]:
    """A JSON value as a message's content: text, or blocks if it holds pictures or documents."""
    text = codec.as_text(value)
    found = [] if media.MARK not in text else list(media.references_in(value))
    if not found:
        return text
    items = value if type(value) is list else [value]
    if all(isinstance(each, str) or _is_text(each) or media.is_reference(each) for each in items):
        blocks = [text_block(each) if isinstance(each, str) else each for each in items]
        return [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    names = [f"[{each['type']} {number}]" for number, each in enumerate(found, 1)]
    next_name = iter(names).__next__
    blocks = [text_block(codec.encode(media.replace_references(value, lambda _: next_name())))]
    for name, each in zip(names, found, strict=True):
        blocks += [text_block(name), each]
    return blocks


def user_content(given: Any, what: str) -> str | list[Block]:
    """An agent's input or an `llm` prompt: text, a file, or a list of these or of API blocks."""
    if isinstance(given, str):
        content: str | list[Block] = given if given.strip() else ""
    else:
        items = given if isinstance(given, list | tuple) else [given]
        blocks = [_user_block(each, what) for each in items]
        content = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    if not content:
        raise Invalid(f"{what} must be text, and not blank, or hold a picture or a document.")
    codec.check_input(content, what)
    return content


def _user_block(given: Any, what: str) -> Block:
    if isinstance(given, str):
        return text_block(given)
    if _is_text(given):
        return text_block(given["text"])
    if isinstance(given, dict) and given.get("type") in ("image", "document"):
        return _from_block(given)
    raise Invalid(f"{what} must be text, or a list of text, pictures and documents.")


def with_files(input: Any, types: Mapping[str, Any]) -> Any:
    """A graph's input, with the API's blocks read as files in the fields whose types hold files."""
    if type(input) is not dict:
        return input
    return {
        key: _read_blocks(value) if _holds_files(types.get(key)) else value
        for key, value in input.items()
    }


def _holds_files(hint: Any, depth: int = 0) -> bool:
    """Whether a declared type has an Image or a Document anywhere in it."""
    if hint in (Image, Document):
        return True
    parts = get_type_hints(hint).values() if is_typeddict(hint) else get_args(hint)
    return depth < 8 and any(_holds_files(part, depth + 1) for part in parts)


def _read_blocks(value: Any, depth: int = 0) -> Any:
    if depth > limits.NESTING:
        return value
    if type(value) is list:
        return [_read_blocks(item, depth + 1) for item in value]
    if type(value) is not dict:
        return value
    if value.get("type") in ("image", "document") and "source" in value:
        return _from_block(value)
    return {key: _read_blocks(item, depth + 1) for key, item in value.items()}


def _from_block(block: Block) -> Block:
    if media.is_reference(block):
        return block
    kind, source = block["type"], block.get("source")
    forms = ("base64",) if kind == "image" else ("base64", "text")
    if not (
        isinstance(source, dict)
        and source.get("type") in forms
        and isinstance(source.get("data"), str)
    ):
        raise Invalid(
            f'The {kind} needs a source such as {{"type": "base64", "media_type": ..., '
            '"data": ...}. Addresses and file ids are not fetched.'
        )
    try:
        text = source["data"]
        if source["type"] == "text":
            data = text.encode()
        else:
            data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        advice = " Leave out the data: prefix, up to its comma." if text.startswith("data:") else ""
        raise Invalid(f"The {kind}'s data is not valid {source['type']}.{advice}") from None
    media_type = source.get("media_type", "")
    if kind == "image":
        return Image(data, media_type)
    return Document(data, media_type, block.get("title") or None)


def _is_text(block: Any) -> bool:
    return (
        type(block) is dict
        and block.get("type") == "text"
        and isinstance(block.get("text"), str)
        and block.keys() <= {"type", "text", "cache_control"}
    )
