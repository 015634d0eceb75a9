"""Turns what an MCP server offers into tools that go through the gate."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcp import StdioServerParameters, types

from reviewhub.integrations.mcp.connection import Connection, Transport, over_http, over_stdio
from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, ToolError
from reviewhub.runtime.basics.media import Image
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.basics.schemas import json_schema
from reviewhub.runtime.definitions.tools import Preview, Tool, ToolOptions

# By the server's settings, so that reloading an agent's file starts no second process.
_shared: dict[str, Connection] = {}


def mcp_tools(
    server: str | Sequence[str | os.PathLike[str]],
    *,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    trusted: bool = False,
    only: Sequence[str] | None = None,
    prefix: str = "",
    timeout: float = 120.0,
    options: Mapping[str, ToolOptions] | None = None,
) -> list[Tool]:
    """The tools of the server at a URL, or of the one that a command line starts.

    Each asks before it runs. What a server says of its own tools counts only if it is `trusted`.
    `options` maps a tool's name on the server to the options that `@tool` takes.
    """
    if type(trusted) is not bool:
        raise DefinitionError(f"trusted must be True or False, not {trusted!r}.")
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise DefinitionError(f"timeout must be above 0 seconds, not {timeout!r}.")
    if isinstance(only, str):
        raise DefinitionError(f"only must be a list of tool names, such as [{only!r}].")
    label, transport = _locate(server, env, headers)
    offered = {each.name: each for each in _list_once(Connection(label, transport))}
    for name in (*(only or ()), *(options or ())):
        if name not in offered:
            hint = suggest(name, offered)
            raise DefinitionError(f"The MCP server {label} has no tool {name!r}. {hint}")
    # Not `env` or `headers`: a rotated token must not look like another server to a grant.
    origin = codec.digest(server if isinstance(server, str) else list(map(str, server))).hex()
    settings = codec.digest(origin, dict(env or {}), dict(headers or {})).hex()
    connection = _shared.setdefault(settings, Connection(label, transport))
    tools = []
    for name in offered if only is None else only:
        declared = _declaration(offered[name], label, trusted, (options or {}).get(name, {}))
        tools.append(_tool(connection, offered[name], prefix, timeout, declared))
        tools[-1]._origin = origin  # a grant does not cover a namesake on another server
    return tools


def _locate(
    server: Any, env: Mapping[str, str] | None, headers: Mapping[str, str] | None
) -> tuple[str, Transport]:
    """The label is shown to people, so it leaves out the parts that may hold a secret."""
    if isinstance(server, str) and server.startswith(("http://", "https://")):
        if env:
            raise DefinitionError("env is for a command. A server at a URL takes headers.")
        return urlsplit(server).netloc.rpartition("@")[2], over_http(server, dict(headers or {}))
    if not isinstance(server, list | tuple) or not server:
        raise DefinitionError('An MCP server is a URL, or a command such as ["python", "x.py"].')
    if headers:
        raise DefinitionError("headers are for a URL. A command takes env.")
    command, *arguments = map(str, server)
    scripts = [each for each in arguments[:1] if each.endswith((".py", ".js", ".mjs"))]
    parameters = StdioServerParameters(command=command, args=arguments, env=dict(env or {}))
    return Path(scripts[0] if scripts else command).name, over_stdio(parameters)


def _list_once(connection: Connection) -> list[types.Tool]:
    """The web process loads agents too, and has no use for a server that stays up."""
    try:
        return connection.tools()
    except ToolError as error:
        raise DefinitionError(str(error)) from error
    finally:
        connection.close()


def _declaration(tool: types.Tool, label: str, trusted: bool, given: ToolOptions) -> ToolOptions:
    hints = tool.annotations if trusted and tool.annotations else types.ToolAnnotations()
    read_only = given.get("read_only", hints.read_only_hint is True)
    impact = f"Calls {tool.name} on the MCP server {label}, which gives no preview of its effects."
    return {
        "read_only": read_only,
        "risk": "low" if read_only else "medium" if hints.destructive_hint is False else "high",
        "idempotent": hints.idempotent_hint is True,
        "preview": lambda **_: Preview(impact),
        **given,
    }


def _tool(
    connection: Connection, tool: types.Tool, prefix: str, timeout: float, declared: ToolOptions
) -> Tool:
    def call(**arguments: Any) -> Any:
        return _result(connection.call(tool, arguments, timeout))

    name = re.sub(r"[^a-zA-Z0-9_-]", "_", prefix + tool.name)[:128]
    # The model's API refuses a union at the top of a schema. The server still checks it.
    schema = {k: v for k, v in tool.input_schema.items() if k not in ("anyOf", "oneOf", "allOf")}
    try:
        schema = json_schema(codec.clean({**schema, "type": "object"}))
    except DefinitionError as error:
        raise DefinitionError(f"In the MCP tool {tool.name}: {error}") from error
    return Tool.from_schema(
        name, codec.clean_text(tool.description or ""), schema, call, **declared
    )


def _result(result: types.CallToolResult) -> Any:
    parts = [_as_part(block) for block in result.content]
    text = "\n".join(part for part in parts if isinstance(part, str))
    if result.is_error:
        raise ToolError(text.strip() or "The tool failed and gave no reason.")
    if any(isinstance(part, Image) for part in parts):
        return parts
    return text if text or result.structured_content is None else result.structured_content


def _as_part(block: types.ContentBlock) -> str | Image:
    match block:
        case types.ImageContent(data=data, mime_type=media_type):
            try:
                return Image(base64.b64decode(data), media_type)
            except (Refusal, ValueError) as error:  # not a failure: the call has happened
                return f"[Left out: an image that cannot be passed on. {error}]"
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink(uri=uri):
            return f"[A link to {uri}]"
    return f"[Left out: {block.type} content, which cannot be passed on as text.]"
