"""What an MCP server returned, as a tool's result."""

import base64
import json
from contextlib import suppress
from typing import Any

from mcp import types

from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import ToolError
from reviewhub.runtime.basics.media import Document, Image, Media


def result_of(result: types.CallToolResult) -> Any:
    parts = [_as_part(block) for block in result.content]
    texts = [part for part in parts if isinstance(part, str)]
    data = codec.clean(result.structured_content)
    if data is not None and not (parts or result.is_error):
        return data
    if data is not None and not _only_repeats(data, result.content, texts):
        parts.append(codec.encode(data))
    text = "\n".join(part for part in parts if isinstance(part, str))
    if result.is_error:
        raise ToolError(text.strip() or "The tool failed and gave no reason.")
    return parts if any(isinstance(part, Media) for part in parts) else text


def _only_repeats(data: Any, blocks: list[types.ContentBlock], texts: list[str]) -> bool:
    """Most servers send the same in both forms, and SDKs wrap a plain value in an object."""
    values = list(map(_parsed, texts))
    dumped = [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in blocks]
    said = [*texts, *values, texts, values, "\n".join(texts), dumped, *dumped]
    is_wrapped = isinstance(data, dict) and data.keys() in ({"result"}, {"content"})
    return data in said or (is_wrapped and next(iter(data.values())) in said)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _as_part(block: types.ContentBlock) -> str | Media:
    match block:
        case types.TextContent(text=text):
            return text
        case types.ImageContent(data=data, mime_type=media_type):
            return _as_file(data, media_type)
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=types.BlobResourceContents() as file):
            return _as_file(file.blob, file.mime_type or "")
        case types.ResourceLink(uri=uri):
            return f"[A link to {uri}]"
    return f"[Left out: {block.type} content, which cannot be passed on as text.]"


def _as_file(encoded: str, media_type: str) -> str | Media:
    kind = Image if media_type.startswith("image/") else Document
    try:
        return kind(base64.b64decode(encoded), media_type)
    except (Refusal, ValueError) as error:  # not a failure: the call has happened
        return f"[Left out: a file that cannot be passed on. {error}]"
