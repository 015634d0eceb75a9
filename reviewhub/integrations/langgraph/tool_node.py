"""Makes every `ToolNode` in a hosted run ask before it runs a tool.

LangGraph has no hook that the host of a compiled graph can set, so two private methods of the node
are wrapped. There the arguments are final, whatever middleware did. Outside a hosted run the
wrappers do nothing. If a release of `langgraph-prebuilt` stopped calling those methods, tools would
run unasked, so `prove_wrapped` tries them out before the first hosted run.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from reviewhub.runtime.basics.errors import Failure, describe


@dataclass
class NodeCall:
    """One call that a ToolNode is about to make. The host's subclass puts it through the gate."""

    request: Any
    output: Any = None
    error: BaseException | None = None

    def begin(self) -> bool:
        """True if the tool is to run. If not, `output` or `error` stands in for it."""
        return False

    def end(self) -> None:
        """Called once the tool has run, and `output` or `error` says how that went."""

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self.output


Interceptor = Callable[[Any, Any], NodeCall]  # takes LangGraph's request and config
_interceptor: ContextVar[Interceptor | None] = ContextVar("reviewhub_tool_node", default=None)
_CONFIG_KEY = "__reviewhub_tool_node"  # LangGraph stores no key that begins with two underscores


@contextmanager
def intercepted(interceptor: Interceptor, config: Any) -> Iterator[None]:
    """The run's `config` carries it too, into any plain thread that a node hands that to."""
    _wrap()
    config["configurable"][_CONFIG_KEY] = interceptor
    token = _interceptor.set(interceptor)
    try:
        yield
    finally:
        _interceptor.reset(token)


def _interceptor_for(config: Any) -> Interceptor | None:
    return _interceptor.get() or config.get("configurable", {}).get(_CONFIG_KEY)


@cache
def _wrap() -> None:
    plain, plain_async = ToolNode._execute_tool_sync, ToolNode._execute_tool_async

    def execute(node: ToolNode, request: Any, input_type: Any, config: Any) -> Any:
        if (intercept := _interceptor_for(config)) is None or request.tool is None:
            return plain(node, request, input_type, config)
        call = intercept(request, config)
        if call.begin():
            try:
                call.output = plain(node, call.request, input_type, config)
            except BaseException as error:
                call.error = error
            call.end()
        return call.result()

    async def execute_async(node: ToolNode, request: Any, input_type: Any, config: Any) -> Any:
        if (intercept := _interceptor_for(config)) is None or request.tool is None:
            return await plain_async(node, request, input_type, config)
        call = intercept(request, config)
        if await asyncio.to_thread(call.begin):
            try:
                call.output = await plain_async(node, call.request, input_type, config)
            except BaseException as error:
                call.error = error
            call.end()  # not awaited, or a cancellation could lose the result
        return call.result()

    ToolNode._execute_tool_sync = execute  # type: ignore[assignment,method-assign]
    ToolNode._execute_tool_async = execute_async  # type: ignore[assignment,method-assign]


@cache  # a failure is not cached, so every hosted thread meets it
def prove_wrapped() -> None:
    """Refuse a harmless tool's call in a small graph, sync and async. Raises Failure if it runs."""
    ran: list[bool] = []
    canary = StructuredTool.from_function(lambda: ran.append(True), name="canary", description="-")
    asked: Any = {
        "messages": [AIMessage("", tool_calls=[{"id": "1", "name": "canary", "args": {}}])]
    }

    def refuse(request: Any, _: Any) -> NodeCall:
        return NodeCall(request, ToolMessage("refused", tool_call_id="1"))

    try:
        builder = StateGraph(MessagesState).add_node("tools", ToolNode([canary]))
        graph = builder.add_edge(START, "tools").compile()
        with intercepted(refuse, {"configurable": {}}):
            ends = [graph.invoke(asked), asyncio.run(graph.ainvoke(asked))]
        held = not ran and all(end["messages"][-1].content == "refused" for end in ends)
        problem = "" if held else "a call that the gate refused was not stopped"
    except Exception as error:
        problem = describe(error)
    if problem:
        raise Failure(
            f"The gate does not hold with langgraph-prebuilt {version('langgraph-prebuilt')} "
            f"({problem}), so no hosted graph is run. Install a version that ReviewHub asks for."
        )
