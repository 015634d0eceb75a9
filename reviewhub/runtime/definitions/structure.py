"""The shape of a graph: whether it is sound, how to draw it, and which node runs first."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.graph import END, START, Graph, check_target


def validate(graph: Graph, around: tuple[Graph, ...] = ()) -> None:
    """Raise DefinitionError for the first mistake in a graph or in those mounted in it."""
    if graph in around:
        raise DefinitionError(f"{graph.name} is mounted inside itself.")

    def known(name: object, where: str, also: str | None = None) -> None:
        if not isinstance(name, str) or (name != also and name not in graph._nodes):
            problem = f"{where} names {name!r}, which is no node. {suggest(name, graph._nodes)}"
            raise DefinitionError(f"In {graph.name}: {problem}", graph._named_at.get(str(name)))

    for source in (*graph._edges, *graph._branches):
        known(source, "an edge", START)
        for target in _declared(graph, source):
            known(target, f"an edge from {source!r}", END)
    for name in graph._interrupt_before:
        known(name, "interrupt_before")
    for name in graph._interrupt_after:
        known(name, "interrupt_after")
    for hook in graph._hooks:
        if hook.node is not None:
            first, _, rest = str(hook.node).partition("/")
            known(first, f"the hook {hook.name}")
            if rest and (inner := graph._nodes[first].graph):
                check_target(inner, rest.partition("/")[0])
    if START not in graph._edges and START not in graph._branches:
        raise DefinitionError(f"In {graph.name}: no edge leaves START.")
    reached = _reach(graph, START)
    anywhere = any(b.targets is None for bs in graph._branches.values() for b in bs)
    steered = any(hook.event in ("before_edge", "on_stop") for hook in graph._hooks)
    for name, node in graph._nodes.items():
        if name not in reached and not (anywhere or steered):
            raise DefinitionError(f"In {graph.name}: no path from START reaches {name!r}.")
        if node.graph:
            validate(node.graph, (*around, graph))


def outline(graph: Graph) -> dict[str, Any]:
    """Nodes and edges as plain data. An edge's target is None if its router may go anywhere."""
    edges: list[dict[str, Any]] = []
    for source in (START, *graph._nodes):
        branches = graph._branches.get(source, [])
        for target in graph._edges.get(source, [] if branches else [END]):
            edges.append({"source": source, "target": target, "conditional": False})
        for branch in branches:
            targets = dict.fromkeys(branch.targets.values()) if branch.targets else {None: None}
            edges += [{"source": source, "target": t, "conditional": True} for t in targets]
    nodes = [
        {"name": name, "graph": outline(node.graph) if node.graph else None}
        for name, node in graph._nodes.items()
    ]
    return {"name": graph.name, "nodes": nodes, "edges": edges}


def queue(graph: Graph, names: Iterable[str]) -> list[str]:
    """The nodes to run, once each, with any node that the others lead to after them."""
    nodes = [name for name in dict.fromkeys(names) if name != END]
    if len(nodes) < 2:
        return nodes
    reach = {name: _reach(graph, name, avoid=nodes) for name in nodes}

    @cache
    def this_round(then: str) -> set[str]:
        """In a loop: the nodes that lead to this one without going back to an earlier one."""
        earlier = [name for name in graph._nodes if then not in _reach(graph, START, avoid=[name])]
        return {first for first in nodes if then in _reach(graph, first, avoid=earlier)}

    def leads(first: str, then: str) -> bool:
        if then not in reach[first] or first not in reach[then]:
            return then in reach[first]
        return first in this_round(then) and then not in this_round(first)

    return sorted(nodes, key=lambda n: any(leads(m, n) for m in nodes if m != n))


def _declared(graph: Graph, source: str) -> list[str]:
    branches = graph._branches.get(source, ())
    mapped = [target for branch in branches for target in (branch.targets or {}).values()]
    return [*graph._edges.get(source, ()), *mapped]


def _reach(graph: Graph, start: str, avoid: Iterable[str] = ()) -> set[str]:
    """Every node that declared edges lead to, going no further than those in `avoid`."""
    found: set[str] = set()
    stops, todo = set(avoid), [start]
    while todo:
        new = set(_declared(graph, todo.pop())) - found
        found |= new
        todo += new - stops
    return found
