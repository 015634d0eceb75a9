"""`Toolbox`: tools that the hub serves to MCP clients."""

import re
from collections.abc import Iterable
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.graph import END, START, Node
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.storage.notes import Writes

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,127}", re.ASCII)
_CALL_ID = "call"


class Toolbox(Agent):
    """An MCP server at `/mcp/NAME`, whose every call goes through the gate.

    To the runtime it is an agent whose model is elsewhere: each thread is one turn with one call.
    """

    _after_tools = ()

    def __init__(self, name: str, *, tools: Iterable[Tool]) -> None:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise DefinitionError(
                f"A toolbox's name is part of its address, so it has only ASCII letters, digits, "
                f"and _ . - after the first, not {name!r}."
            )
        super().__init__(name, instructions="", tools=tools)
        self._nodes = {"tools": Node(builtin="tools")}
        self._edges, self._branches = {START: ["tools"], "tools": [END]}, {}
        self._named_at.clear()

    def _input(self, input: Any) -> Writes:
        if not isinstance(input, dict) or not isinstance(input.get("arguments", {}), dict):
            raise Invalid('A toolbox takes a call: {"tool": NAME, "arguments": {...}}.')
        name = str(input.get("tool"))
        if name not in self._tools:
            raise Invalid(f"There is no tool {name[:128]!r}. {suggest(name, self._tools)}")
        arguments = input.get("arguments", {})
        codec.check_input(arguments, "The arguments")
        use = {"type": "tool_use", "id": _CALL_ID, "name": name, "input": arguments}
        asked = {"role": "user", "content": f"{input.get('client', 'A client')} calls {name}"}
        return {"messages": [asked, {"role": "assistant", "content": [use]}]}
