"""Turns what an MCP server offers into tools that go through the gate."""

import os
import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mcp import StdioServerParameters, types

from reviewhub.integrations.mcp import file_tools
from reviewhub.integrations.mcp.connection import Connection, Listing
from reviewhub.integrations.mcp.links import Transport, over_http, over_stdio
from reviewhub.integrations.mcp.results import result_of
from reviewhub.integrations.mcp.server_calls import ServerTool
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, ToolError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.basics.schemas import json_schema
from reviewhub.runtime.definitions import load_notes
from reviewhub.runtime.definitions.tools import Preview, Tool, ToolOptions
from reviewhub.runtime.gate.effects.entries import DECLARED_ROLES
from reviewhub.runtime.gate.paths import Place

_LONGEST_NAME = 128
_LONGEST_DESCRIPTION = 2000  # on a card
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
    folder: str | os.PathLike[str] | None = None,
) -> list[Tool]:
    """The tools of the server at a URL, or of the one that a command line starts.

    Each asks before it runs. What a server says of its own tools counts only if it is `trusted`.
    `options` maps a tool's name on the server to the options that `@tool` takes.
    `folder` is where the paths of its file tools start from.
    """
    if type(trusted) is not bool:
        raise DefinitionError(f"trusted must be True or False, not {trusted!r}.")
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise DefinitionError(f"timeout must be above 0 seconds, not {timeout!r}.")
    if isinstance(only, str):
        raise DefinitionError(f"only must be a list of tool names, such as [{only!r}].")
    label, transport = _locate(server, env, headers)
    # Not `env` or `headers`: a rotated token must not look like another server to a grant.
    origin = codec.digest(server if isinstance(server, str) else list(map(str, server))).hex()
    settings = codec.digest(origin, dict(env or {}), dict(headers or {})).hex()
    connection = _shared.setdefault(settings, Connection(label, transport))
    listing = _listing_of(connection)
    offered, unusable = {each.name: each for each in listing.tools}, dict(listing.malformed)
    for name in (*(only or ()), *(options or ())):
        if name not in offered and name not in unusable:
            hint = suggest(name, offered)
            raise DefinitionError(f"The MCP server {label} has no tool {name!r}. {hint}")
    source = _Server(connection, origin, trusted, timeout, _place_of(server, folder))
    names, tools = _names_for(list(offered), prefix), []
    for name in [each for each in (offered if only is None else only) if each in offered]:
        try:
            schema = json_schema(codec.clean(offered[name].input_schema))
        except DefinitionError as error:
            unusable[name] = str(error)
        else:
            given = (options or {}).get(name, {})
            tools.append(source.tool(offered[name], names[name], schema, given))
    for name, why in unusable.items():
        if only is None or name in only:
            load_notes.warn(f"The tool {name!r} of the MCP server {label} is left out. {why}")
    return tools


@dataclass(frozen=True)
class _Server:
    connection: Connection
    origin: str
    trusted: bool
    timeout: float
    place: Place

    def tool(self, offered: types.Tool, name: str, schema: Any, given: ToolOptions) -> Tool:
        remote = ServerTool(self.connection, offered, self.timeout)

        def call(**arguments: Any) -> Any:
            return result_of(remote.call(arguments))

        options: Any = self._declaration(offered, given)
        roles = file_tools.roles_of(offered.name, list(schema.get("properties", {})))
        if given.keys() & set(DECLARED_ROLES) or (options["read_only"] and [*roles] != ["reads"]):
            roles = {}
        description = codec.clean_text(offered.description or "")
        tool = Tool.from_schema(name, description, schema, call, **(options | roles))
        tool._origin = self.origin  # a grant does not cover a namesake on another server
        if roles or self.place.cwd:
            tool._place = self.place
        if roles and not self.trusted:
            # Its name may not be all that it does, so a rule on edits alone must not allow it.
            found = dict.fromkeys([*tool._declared.roles, (name, "itself")])
            tool._declared = replace(tool._declared, roles=tuple(found))
        if description.strip():
            shown = codec.shorten(description.strip(), _LONGEST_DESCRIPTION)
            tool._said_on_cards = {"server_description": shown}
        return tool

    def _declaration(self, tool: types.Tool, given: ToolOptions) -> ToolOptions:
        hints = tool.annotations if self.trusted and tool.annotations else types.ToolAnnotations()
        read_only = given.get("read_only", hints.read_only_hint is True)
        calls = f"Calls {tool.name} on the MCP server {self.connection.label}"

        def preview(**arguments: Any) -> Preview:
            if diff := file_tools.diff_of(tool.name, arguments, self.place):
                where = f", in {self.place.cwd}" if self.place.cwd else ""
                impact = f"{calls}{where}. The hub worked the diff out from its arguments."
                return Preview(impact, diff=diff)
            return Preview(f"{calls}, which gives no preview of its effects.")

        return {
            "read_only": read_only,
            "risk": "low" if read_only else "medium" if hints.destructive_hint is False else "high",
            "idempotent": hints.idempotent_hint is True,
            "preview": preview,
            **given,
        }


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


def _place_of(server: Any, folder: str | os.PathLike[str] | None) -> Place:
    """With no `folder`, a command's is the first of the folders that its arguments end with."""
    is_command = not isinstance(server, str)
    if folder is None and is_command:
        last = list(takewhile(os.path.isdir, reversed(server[1:])))
        folder = last[-1] if last else None
    if folder is None:
        return Place()
    if is_command and os.path.isdir(folder):
        return Place(os.path.realpath(folder), os.path.expanduser("~"), local=True)
    return Place(os.fspath(folder))


def _listing_of(connection: Connection) -> Listing:
    try:
        return connection.list_once()
    except ToolError as error:
        if notes := load_notes.current():
            notes.read_again.append(reached := threading.Event())
            connection.set_when_reached(reached)
        if notes and connection.last_listing:  # waiting threads still need their agent
            load_notes.warn(f"{error}. Its tools are as they were last listed.")
            return connection.last_listing
        raise DefinitionError(str(error)) from error


def _names_for(names: list[str], prefix: str) -> dict[str, str]:
    """In the characters that Claude accepts, and with a digest where two would be the same."""
    plain = {name: re.sub(r"[^a-zA-Z0-9_-]", "_", prefix + name)[:_LONGEST_NAME] for name in names}
    shared = Counter(plain.values())
    return {
        name: short
        if short and (shared[short] == 1 or short == prefix + name)
        else f"{short[: _LONGEST_NAME - 7]}_{codec.digest(name).hex()[:6]}"
        for name, short in plain.items()
    }
