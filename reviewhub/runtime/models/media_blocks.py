"""Pictures and documents as blocks of the Messages API, on their way in and out."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args, get_type_hints

from typing_extensions import is_typeddict

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec, file_types, limits, media
from reviewhub.runtime.basics.media import Document, Image, Media
from reviewhub.runtime.models.interface import Block, Message

NOT_HELD = "[A file that this thread does not hold.]"
LEFT_OUT = "[An earlier {type} is left out here, to keep the request within its size limit.]"

# A request may be 32 MB, and base64 adds a third to these bytes.
_REQUEST_BYTES = 18 * limits.MB
_REQUEST_FILES = 100
# With more images than this, the API refuses any that is larger than that along an edge.
_MANY_IMAGES, _MANY_IMAGES_PIXELS = 20, 2000
_TEXT_CHARACTERS = 300_000  # of a text document; the smallest context window is about 500,000


def as_content(value: Any) -> str | list[Block]:
    """A JSON value as a message's content: text, or blocks if it holds pictures or documents."""
    text = codec.as_text(value)
    found = [] if media.MARK not in text else list(media.references_in(value))
    if not found:
        return text
    items = value if type(value) is list else [value]
    if all(isinstance(each, str) or _is_text(each) or media.is_reference(each) for each in items):
        blocks = [_text(each) if isinstance(each, str) else each for each in items]
        return [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    names = [f"[{each['type']} {number}]" for number, each in enumerate(found, 1)]
    next_name = iter(names).__next__
    blocks = [_text(codec.encode(media.replace_references(value, lambda _: next_name())))]
    for name, each in zip(names, found, strict=True):
        blocks += [_text(name), each]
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
        return _text(given)
    if _is_text(given):
        return _text(given["text"])
    if isinstance(given, dict) and given.get("type") in ("image", "document"):
        return _from_block(given)
    raise Invalid(f"{what} must be text, or a list of text, pictures and documents.")


def with_files(input: Any, types: Mapping[str, Any]) -> Any:
    """A graph's input, with the API's blocks read as files in the fields whose types hold files."""
    if type(input) is not dict:
        return input
    return {
        key: _read_blocks(value) if holds_files(types.get(key)) else value
        for key, value in input.items()
    }


def holds_files(hint: Any, depth: int = 0) -> bool:
    """Whether a declared type has an Image or a Document anywhere in it."""
    if hint in (Image, Document):
        return True
    parts = get_type_hints(hint).values() if is_typeddict(hint) else get_args(hint)
    return depth < 8 and any(holds_files(part, depth + 1) for part in parts)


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
        data = text.encode() if source["type"] == "text" else base64.b64decode(text, validate=True)
    except ValueError:
        raise Invalid(f"The {kind}'s data is not valid {source['type']}.") from None
    media_type = source.get("media_type", "")
    if kind == "image":
        return Image(data, media_type)
    return Document(data, media_type, block.get("title") or None)


def with_data(messages: Sequence[Message]) -> list[Message]:
    """The messages as the API takes them, with each file's bytes in place of its reference.

    When the files outgrow one request, the oldest are left out until half the room is free. That
    changes what earlier thinking was bound to, so the thinking up to there is dropped. Both depend
    only on what came before, so the turns that follow send the same start again.
    """
    files = [(index, each) for index, m in enumerate(messages) for each in _files_in(m["content"])]
    if not files:
        return list(messages)
    references = [each for _, each in files]
    first = last_change = 0
    for end, (index, _) in enumerate(files, 1):
        if not _fits(references[first:end], 1):
            while first < end - 1 and not _fits(references[first:end], 0.5):
                # Files that came with the newest message go only if they must.
                if files[first][0] == index and _fits(references[first:end], 1):
                    break
                first += 1
            last_change = index
    is_sent = (place >= first for place in range(len(files)))

    def filled(content: Any, *, thinking: bool = True) -> Any:
        if not isinstance(content, list):
            return content
        blocks = []
        for block in content:
            if media.is_reference(block):
                blocks.append(_with_bytes(block) if next(is_sent) else _left_out(block))
            elif block["type"] == "tool_result" and "content" in block:
                blocks.append({**block, "content": filled(block["content"])})
            elif thinking or block["type"] not in ("thinking", "redacted_thinking"):
                blocks.append(block)
        return blocks

    unbound = range(files[0][0], last_change)
    return [
        {**message, "content": filled(message["content"], thinking=index not in unbound)}
        for index, message in enumerate(messages)
    ]


def _files_in(content: Any) -> Iterator[Block]:
    for block in content if isinstance(content, list) else ():
        if media.is_reference(block):
            yield block
        elif block["type"] == "tool_result":
            yield from _files_in(block.get("content"))


def _fits(references: list[Block], share: float) -> bool:
    """Whether these files take no more than that share of what one request may hold."""
    sources = [each["source"] for each in references]
    edges = [max(each["width"], each["height"]) for each in sources if "width" in each]
    return (
        sum(each["size"] for each in sources) <= _REQUEST_BYTES * share
        and len(sources) <= _REQUEST_FILES * share
        and (len(edges) <= _MANY_IMAGES * share or max(edges) <= _MANY_IMAGES_PIXELS)
    )


def _with_bytes(reference: Block) -> Block:
    file = reference if isinstance(reference, Media) else media.revive(reference)
    if not isinstance(file, Media) or (data := file._load()) is None:
        return _text(NOT_HELD)
    if file.media_type == file_types.TEXT:
        form, text = "text", codec.shorten(data.decode(), _TEXT_CHARACTERS)
    else:
        form, text = "base64", base64.b64encode(data).decode()
    return {**file, "source": {"type": form, "media_type": file.media_type, "data": text}}


def _left_out(reference: Block) -> Block:
    return _text(LEFT_OUT.format(type=reference["type"]))


def _is_text(block: Any) -> bool:
    return (
        type(block) is dict
        and block.get("type") == "text"
        and isinstance(block.get("text"), str)
        and block.keys() <= {"type", "text", "cache_control"}
    )


def _text(text: str) -> Block:
    return {"type": "text", "text": text}
