"""`Graph`: nodes, the edges between them and the hooks around them."""

import re
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, Self

from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions import hooks
from reviewhub.runtime.definitions.context import Context, with_state
from reviewhub.runtime.definitions.executor import executor_for
from reviewhub.runtime.definitions.retry import Retry, check_retry
from reviewhub.runtime.models import media_blocks
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.state import StateSchema

START = "__start__"
END = "__end__"

_NAME = re.compile(r"[^\s/\x00-\x1f][^/\x00-\x1f]{0,127}")

# Every graph that exists. A fork finds an invoked subgraph's reducers here, by its name.
defined: "weakref.WeakSet[Graph]" = weakref.WeakSet()
# Told of each new graph. The loader sets it, to notice one that its file makes and then loses.
on_definition: "ContextVar[Callable[[Graph], None] | None]" = ContextVar("defining", default=None)


@dataclass(frozen=True)
class Node:
    """One of the three is set: an author's function, a mounted graph, or an agent's own node."""

    fn: Callable[[Any, Context], Any] | None = None
    graph: "Graph | None" = None
    builtin: Literal["model", "tools"] | None = None
    retry: Retry | None = None


@dataclass(frozen=True)
class Branch:
    router: Callable[[Any, Context], Any]
    targets: dict[Any, str] | None


class Graph:
    """Runs its nodes one at a time, with a checkpoint after each."""

    def __init__(
        self,
        name: str,
        State: type | None,
        *,
        defaults: Mapping[str, Any] | None = None,
        max_steps: int = 200,
        interrupt_before: Sequence[str] = (),
        interrupt_after: Sequence[str] = (),
    ) -> None:
        self.name = checked_name(name)
        if type(max_steps) is not int or max_steps < 1:
            raise DefinitionError(f"In {name}: the limit must be 1 or more, not {max_steps!r}.")
        if isinstance(interrupt_before, str) or isinstance(interrupt_after, str):
            raise DefinitionError(f"In {name}: interrupt_before and _after take lists of nodes.")
        self._schema = StateSchema.read(State, defaults)
        self._max_steps = max_steps
        self._interrupt_before = tuple(interrupt_before)
        self._interrupt_after = tuple(interrupt_after)
        self._nodes: dict[str, Node] = {}
        self._edges: dict[str, list[str]] = {}
        self._branches: dict[str, list[Branch]] = {}
        self._hooks: list[hooks.Hook] = []
        self._source = _author_place()
        self._named_at: dict[object, tuple[str, int]] = {}  # where each node was first referred to
        defined.add(self)
        if notice := on_definition.get():
            notice(self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def add_node(
        self, name: str, fn: "Callable[..., Any] | Graph", retry: Retry | None = None
    ) -> Self:
        """Add a function of `(state)` or `(state, ctx)`, or mount an agent or graph."""
        if checked_name(name) in (START, END, *self._nodes):
            raise DefinitionError(f"In {self.name}: the node name {name!r} is taken.")
        check_retry(retry)
        if isinstance(fn, Graph):
            self._nodes[name] = Node(graph=fn, retry=retry)
        else:
            self._nodes[name] = Node(fn=self._of_state(fn, f"the node {name!r}"), retry=retry)
        return self

    def add_edge(self, source: str | Sequence[str], target: str) -> Self:
        """After `source`, run `target`. A node where several paths meet waits for them all."""
        for each in [source] if isinstance(source, str) else source:
            self._edges.setdefault(each, []).append(target)
            self._note_names(each, target)
        return self

    def add_conditional_edges(
        self,
        source: str,
        path: Callable[..., Any],
        path_map: Mapping[Any, str] | Sequence[str] | None = None,
    ) -> Self:
        """After `source`, go where `path(state)` says: to a node, several, or a key of the map."""
        targets = None
        if path_map is not None:
            targets = dict(path_map if isinstance(path_map, Mapping) else {n: n for n in path_map})
        router = self._of_state(path, f"the router after {source!r}")
        self._branches.setdefault(source, []).append(Branch(router, targets))
        self._note_names(source, *(targets or {}).values())
        return self

    def add_hook(
        self,
        event: str,
        fn: Callable[..., Any],
        node: str | None = None,
        *,
        timeout: float = hooks.TIMEOUT,
    ) -> Self:
        """Run `fn(state, ctx)` at an event, in every node or in one."""
        self._hooks.append(hooks.Hook.of(event, fn, node, timeout))
        self._note_names(node)
        return self

    def invoke(self, input: Any) -> dict[str, Any]:
        """Run this graph from a node, tool or hook, and return its final state."""
        return executor_for(f"{self.name}.invoke").invoke_graph(self, input)

    def _note_names(self, *names: object) -> None:
        for name in names:
            self._named_at.setdefault(str(name), _author_place())

    def _of_state(self, fn: Any, what: str) -> Callable[[Any, Context], Any]:
        if hasattr(fn, "_declared"):
            raise DefinitionError(f"In {self.name}: {what} is a tool. Call it from a function.")
        try:
            return with_state(fn)
        except TypeError:
            problem = f"{what} must be a function of (state) or (state, ctx)"
            raise DefinitionError(f"In {self.name}: {problem}.") from None

    # `Agent` overrides the methods below.

    def _input(self, input: Any) -> Writes:
        input = media_blocks.with_files(input, self._schema.types)
        self._schema.check_input(input, "The input")
        return dict(input)

    def _check_writes(self, writes: list[Writes]) -> None:
        """Raise StateError for writes that the schema alone would let through."""

    def _limit_message(self) -> str:
        return f"{self.name} reached its limit of {self._max_steps} steps (max_steps)."


def _author_place() -> tuple[str, int]:
    """The author's file and line, for mistakes that show only once the graph is complete."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("reviewhub.runtime."):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def checked_name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise DefinitionError(f"A name is 1 to 128 characters without a slash, not {name!r}.")
    return name


def check_target(graph: Graph, name: object) -> str:
    if not isinstance(name, str) or (name != END and name not in graph._nodes):
        raise DefinitionError(f"{graph.name} has no node {name!r}. {suggest(name, graph._nodes)}")
    return name
