"""Whether a hosted graph could pass a secret argument to a tool."""

from collections.abc import Iterator

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from reviewhub.integrations.langgraph import calls, graphs
from reviewhub.runner.reachable import reached_by
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.storage.notes import Notes


def any_in(agent: Offered, graph: graphs.Graph) -> bool:
    tools = {id(tool): tool for tool in _tools(agent, graph)}.values()
    try:
        return any(calls.declare(tool.name, tool, Notes())._declared.secret for tool in tools)
    except DefinitionError:  # the mistake may be in the very option that declares one
        return True


def _tools(agent: Offered, graph: graphs.Graph) -> Iterator[BaseTool]:
    """Also those that its file names, which a node, a middleware or a factory may bring in."""
    yield from graphs.tools_in(graph).values()
    for value in reached_by(agent):
        if isinstance(value, ToolNode):
            yield from value.tools_by_name.values()
        elif isinstance(value, BaseTool):
            yield value
