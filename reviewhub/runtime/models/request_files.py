"""Puts the bytes of pictures and documents into a request, as far as the API's limits allow."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from reviewhub.runtime.basics import codec, file_types, limits, media
from reviewhub.runtime.basics.media import Media
from reviewhub.runtime.models.interface import Block, Message, text_block
from reviewhub.runtime.models.transcript import THINKING

NOT_HELD = "[A file that this thread does not hold.]"
LEFT_OUT = "[An earlier {type} is left out here, to keep the request within its size limit.]"

# A request may be 32 MB, and base64 adds a third to these bytes.
_REQUEST_BYTES = 18 * limits.MB
_REQUEST_FILES = 100
# With more images than this, the API refuses any that is larger than that along an edge.
_MANY_IMAGES, _MANY_IMAGES_PIXELS = 20, 2000
_TEXT_CHARACTERS = 300_000  # of a text document; the smallest context window is about 500,000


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
            elif thinking or block["type"] not in THINKING:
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
        return text_block(NOT_HELD)
    if file.media_type == file_types.TEXT:
        form, text = "text", codec.shorten(data.decode(), _TEXT_CHARACTERS)
    else:
        form, text = "base64", base64.b64encode(data).decode()
    return {**file, "source": {"type": form, "media_type": file.media_type, "data": text}}


def _left_out(reference: Block) -> Block:
    return text_block(LEFT_OUT.format(type=reference["type"]))
