"""Finds the agents and graphs that a file makes but leaves in no variable, so none is offered."""

import ast
import gc
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from reviewhub.runtime.definitions.graph import Graph, on_definition

_HOSTED_MAKERS = ("compile", "create_agent", "create_react_agent")
_FIX = "Give it a variable of its own at the top level of the file"


class Made(NamedTuple):
    """A graph that was made during an import. The reference is weak, to show if it was dropped."""

    graph: "weakref.ref[Graph]"
    kind: str
    name: str
    file: Path
    line: int


@contextmanager
def watching_graphs() -> Iterator[list[Made]]:
    made: list[Made] = []

    def notice(graph: Graph) -> None:
        file, line = graph._source
        made.append(Made(weakref.ref(graph), type(graph).__name__, graph.name, Path(file), line))

    token = on_definition.set(notice)
    try:
        yield made
    finally:
        on_definition.reset(token)


def lost_graphs(
    path: Path, module: ModuleType, made: list[Made], offers_some: bool
) -> Iterator[tuple[str, int, str]]:
    """The file, line and message for each.

    A graph that something else still holds may be a subgraph or a sub-agent. It is reported only
    if its file has no other graph that could use it.
    """
    named = {id(value) for value in vars(module).values()}
    unnamed = [each for each in made if each.graph() is None or id(each.graph()) not in named]
    if any(each.graph() for each in unnamed):
        gc.collect()  # a graph that refers to itself lives until this
    has_others = offers_some or any(isinstance(value, Graph) for value in vars(module).values())
    for each in unnamed:
        dropped = each.graph() is None and each.file.parent == path.parent
        if dropped or (each.file == path and not has_others):
            problem = f"The {each.kind} {each.name!r} is in no variable, so it is not offered."
            yield each.file.name, each.line, f"{problem} {_FIX}, as in `agent = {each.kind}(...)`."
    for line in () if offers_some else _discarded_hosted_graphs(path):
        problem = "The graph that this line makes is in no variable, so it is not offered."
        yield path.name, line, f"{problem} {_FIX}."


def _discarded_hosted_graphs(path: Path) -> Iterator[int]:
    """Another library's graphs do not announce themselves, so the file's text is read for them."""
    for statement in ast.parse(path.read_bytes()).body:
        match statement:
            case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))):
                if name in _HOSTED_MAKERS:
                    yield statement.lineno
