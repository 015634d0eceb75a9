"""Which nodes follow a node: its edges, its routers, and the hooks that may overrule them."""

from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.graph import END, START, Branch, Graph, check_target
from reviewhub.runtime.definitions.structure import queue
from reviewhub.runtime.execution.bodies import run_body
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.hooks import fire_all
from reviewhub.runtime.storage.lazy_copy import LazyCopy


def first_nodes(graph: Graph) -> list[str]:
    """Where a graph begins. A router is an author's code, so START is left for a runner."""
    return [START] if START in graph._branches else queue(graph, graph._edges.get(START, ()))


def own_state(caller: Caller) -> dict[str, Any]:
    """A copy for a node or router, which may do with it as it likes."""
    keys = caller.step.graph._schema.types
    shared = {key: value for key, value in caller.state.items() if key in keys}
    return LazyCopy(shared) if caller.step.frame.is_large else dict(codec.copy(shared))


def next_nodes(
    caller: Caller, name: str, keep: list[str], chosen: list[str] | None, *, ending: bool = True
) -> list[str]:
    """The queue after a node. `keep` was in it already; `chosen` stands in for the edges."""
    graph = caller.step.graph
    if chosen is None:
        chosen = list(graph._edges.get(name, ()))
        for index, branch in enumerate(graph._branches.get(name, ())):
            inner = caller.child(caller.path_to(f"route.{index}"))
            chosen += _route(inner, branch)
            caller.updates.extend(inner.updates)
    if name != START:
        chosen = _steer("before_edge", caller, chosen)
    names = queue(graph, [*keep, *chosen])
    return names if names or not ending else queue(graph, _steer("on_stop", caller, []))


def _route(caller: Caller, branch: Branch) -> list[str]:
    state = own_state(caller)
    picked = _as_list(run_body(caller, lambda: branch.router(state, Context(caller))))
    if branch.targets is None:
        return [check_target(caller.step.graph, each) for each in picked]
    for each in picked:
        if each not in branch.targets and each != END:
            known = ", ".join(map(repr, branch.targets))
            raise DefinitionError(f"Its router returned {each!r}, which is not one of {known}.")
    return [branch.targets.get(each, END) for each in picked]


def _steer(event: str, caller: Caller, names: list[str]) -> list[str]:
    def check(ctx: Context) -> None:
        for each in _as_list(ctx.next):
            check_target(caller.step.graph, each)

    shown = names if len(names) > 1 else next(iter(names), END)
    ctx = fire_all(event, caller, next=shown, check=check)
    return _as_list(ctx.next) if ctx else names


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
