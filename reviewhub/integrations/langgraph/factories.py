"""Graphs that a project makes with a function, afresh for each run."""

import asyncio
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    ExitStack,
    contextmanager,
)
from functools import lru_cache
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph_sdk.runtime import _ExecutionRuntime, _ReadRuntime

from reviewhub.integrations.langgraph.context import as_configurable
from reviewhub.integrations.langgraph.graphs import Graph
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec, event_loop
from reviewhub.runtime.basics.errors import DefinitionError, describe
from reviewhub.runtime.basics.names import suggest

_CONTEXTS_KEPT = 32


class Factory:
    def __init__(self, make: Callable[..., Any]) -> None:
        self._make = make
        self._sample_for = lru_cache(_CONTEXTS_KEPT)(self._make_sample)
        self.sample: Graph | None = None  # made with no context, for forms and rules
        self.failure: Exception | None = None  # why there is none
        try:
            self.sample = self._make_sample("{}")
        except DefinitionError:
            raise
        except Exception as error:
            self.failure = error

    def sample_for(self, context: dict[str, Any]) -> Graph:
        """A graph whose state and edges can be read. It is never run."""
        try:
            return self.sample or self._sample_for(codec.encode(context))
        except Exception as error:
            raise Invalid(
                f"The graph's factory failed on this context. {describe(error)}"
            ) from None

    def _make_sample(self, encoded_context: str) -> Graph:
        runtime: Any = _ReadRuntime(access_context="assistants.read", store=InMemoryStore())
        with self._made(as_configurable(codec.decode(encoded_context)), runtime) as graph:
            return graph

    def for_run(
        self, configurable: dict[str, Any], context: Any, store: BaseStore
    ) -> AbstractContextManager[Graph]:
        runtime = _ExecutionRuntime(
            access_context="threads.create_run", store=store, context=context
        )
        return self._made(configurable, runtime)

    @contextmanager
    def _made(self, configurable: dict[str, Any], runtime: Any) -> Iterator[Graph]:
        """It may return the graph, be async, or be a context manager that yields it."""
        made = self._make(**self._arguments({"configurable": configurable}, runtime))
        if inspect.isawaitable(made):
            made = event_loop.run(made)
        with ExitStack() as stack:
            if isinstance(made, AbstractAsyncContextManager):
                made = _entered_on_the_loop(made)
            if isinstance(made, AbstractContextManager):
                made = stack.enter_context(made)
            if not isinstance(made, Pregel | StateGraph):
                raise DefinitionError(f"The factory made a {type(made).__name__}, not a graph.")
            yield _compiled(made)

    def _arguments(self, config: Any, runtime: Any) -> dict[str, Any]:
        """As on LangGraph's server, it may take the config, a `ServerRuntime`, or both."""
        arguments = {}
        for name, each in inspect.signature(self._make).parameters.items():
            is_needed = each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
            if "Runtime" in str(each.annotation):
                arguments[name] = runtime
            elif is_needed or name == "config" or "RunnableConfig" in str(each.annotation):
                arguments[name] = config
        return arguments


Target = Graph | Factory


def target_in(module: ModuleType, variable: str, source: str) -> Target:
    """What `source:variable` names. With no variable, the module's last graph."""
    graphs = {n: v for n, v in vars(module).items() if isinstance(v, Pregel | StateGraph)}
    value = vars(module).get(variable or next(reversed(graphs), ""))
    if isinstance(value, Pregel | StateGraph):
        return _compiled(value)
    if callable(value):
        return Factory(value)
    raise DefinitionError(
        f"{source} has no graph or factory {variable!r}. {suggest(variable, graphs)}"
    )


def sample_of(target: Target) -> Graph | None:
    return target.sample if isinstance(target, Factory) else target


def graph_for(target: Target, context: dict[str, Any]) -> Graph:
    """For checking a thread's input and changes."""
    return target.sample_for(context) if isinstance(target, Factory) else target


def _compiled(graph: Any) -> Graph:
    compiled: Graph = graph.compile() if isinstance(graph, StateGraph) else graph
    return compiled


@contextmanager
def _entered_on_the_loop(manager: AbstractAsyncContextManager[Any]) -> Iterator[Any]:
    """One task enters and leaves it, as MCP sessions and task groups demand."""
    entered: Future[Any] = Future()
    finished: Future[None] = Future()

    async def hold() -> None:
        try:
            async with manager as value:
                entered.set_result(value)
                await asyncio.wrap_future(finished)
        except BaseException as error:
            if entered.done():
                raise
            entered.set_exception(error)

    async def start() -> asyncio.Task[None]:
        return asyncio.create_task(hold())

    holder = event_loop.run(start())
    try:
        yield entered.result()
    finally:
        finished.set_result(None)
        event_loop.run(holder)
