"""What can be told from a compiled graph without running it."""

import inspect
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, get_type_hints

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.constants import END, START
from langgraph.graph.message import add_messages
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from reviewhub.integrations.langgraph import messages
from reviewhub.runtime.basics import codec
from reviewhub.runtime.storage.changes import State
from reviewhub.runtime.storage.state import StateSchema

Graph = Pregel[Any, Any, Any, Any]

SENDS = "__pregel_tasks"
_ROOT = "__root__"
_PLUMBING = ("__", "branch:", "join:", "jump_to", "hitl_edited_tool_calls")


def is_chat(graph: Graph) -> bool:
    """Whether its `messages` is a transcript."""
    channel = graph.channels.get("messages")
    if isinstance(channel, DeltaChannel):  # whose type may say no more than `list`
        return "message" in f"{channel.reducer} {_hints(graph).get('messages')}".lower()
    reducer = getattr(channel, "operator", None)
    return reducer is add_messages or "Message" in str(getattr(channel, "ValueType", ""))


def takes_text(graph: Graph) -> bool:
    """Whether a message is all the input that it needs."""
    fields = schema_of(graph, input_only=True).types
    needed = {key for key, hint in _hints(graph).items() if "NotRequired[" not in str(hint)}
    return "messages" in fields and is_chat(graph) and fields.keys() & needed <= {"messages"}


def _hints(graph: Graph) -> dict[str, Any]:
    with suppress(AttributeError, NameError, TypeError):
        return get_type_hints(graph.builder.state_schema, include_extras=True)  # type: ignore[attr-defined]
    return {}


def has_fields(graph: Graph) -> bool:
    """False for an entrypoint, or a graph whose state is a single value."""
    return hasattr(graph, "builder") and _ROOT not in graph.channels


def schema_of(graph: Graph, *, input_only: bool = False) -> StateSchema:
    """Its keys and reducers, for checking a person's change and showing it before it is made."""
    schema = StateSchema(checks_types=False)
    if not has_fields(graph):
        return schema
    builder = graph.builder  # type: ignore[attr-defined]
    for key in builder.schemas[builder.input_schema] if input_only else builder.channels:
        channel = builder.channels.get(key)
        if channel is None or key.startswith(_PLUMBING):
            continue
        schema.types[key] = channel.UpdateType
        if key == "messages" and is_chat(graph):
            schema.types[key], schema.reducers[key] = list, operator.add
        elif isinstance(channel, BinaryOperatorAggregate):
            schema.reducers[key] = channel.operator
            if channel.is_available():
                schema.initial[key] = codec.clean(channel.get())
        elif isinstance(channel, DeltaChannel):
            schema.reducers[key] = partial(_one_write, channel.reducer)
    return schema


def _one_write(reducer: Callable[[Any, list[Any]], Any], value: Any, write: Any) -> Any:
    return reducer(value, [write])


def view(values: Any, *, chat: bool = False) -> State:
    """A state as JSON. A value of any other kind is shown as the nearest that JSON has."""
    if not isinstance(values, Mapping):
        values = {} if values is None else {"value": values}
    state = {}
    for key, value in values.items():
        listed = key == "messages" and isinstance(value, list)
        if listed and (chat or any(isinstance(each, BaseMessage) for each in value)):
            state[key] = [messages.shown(messages.as_message(each)) for each in value]
        elif not str(key).startswith(_PLUMBING):
            state[str(key)] = codec.clean(value)
    return state


def next_in(values: Mapping[str, Any]) -> list[str]:
    """The nodes that a checkpoint's channels will set off, for when its graph is not known."""
    names = [START] if START in values else []
    for key, value in values.items():
        if key.startswith("branch:to:"):
            names.append(key.removeprefix("branch:to:"))
        elif key.startswith("join:"):
            _, sources, target = key.split(":")
            names += [target] if value == set(sources.split("+")) else []
    return names + [send.node for send in values.get(SENDS, ())]


def path_of(namespace: str) -> list[str]:
    """The names of the nodes that enclose a namespace, outermost first."""
    parts = (part.partition(":")[0] for part in namespace.split("|"))
    return [part for part in parts if part and not part.isdigit()]


def graph_in(root: Graph, namespace: str) -> Graph | None:
    """The graph that runs in a namespace, if it is mounted as a node all the way down."""
    graph: Any = root
    for name in path_of(namespace):
        graph = getattr(graph.nodes.get(name), "bound", None)
        if not isinstance(graph, Pregel):
            return None
    return graph


def graphs_in(root: Graph) -> list[Graph]:
    """Itself, and then its subgraphs and any graph that one of their tools uses."""
    found: list[Any] = [root]
    for graph in found:
        inner = [each for _, each in graph.get_subgraphs()]
        inner += [each for tool in _own_tools(graph) for each in _named_by(tool)]
        for each in inner:
            if isinstance(each, Pregel) and each not in found:
                found.append(each)
    return found


def tools_in(root: Graph) -> dict[str, BaseTool]:
    """The tools of the ToolNodes in all its graphs. The outermost of a name is the one given."""
    tools: dict[str, BaseTool] = {}
    for graph in graphs_in(root):
        tools = {tool.name: tool for tool in _own_tools(graph)} | tools
    return tools


def _own_tools(graph: Graph) -> list[BaseTool]:
    nodes = (node.bound for node in graph.nodes.values() if isinstance(node.bound, ToolNode))
    return [tool for node in nodes for tool in node.tools_by_name.values()]


def reviewed_in(graph: Graph) -> set[str]:
    """The tools that its human-in-the-loop middleware asks about."""
    graphs = (graph, *(inner for _, inner in graph.get_subgraphs(recurse=True)))
    bodies = (
        getattr(n.bound, "func", None) for g in graphs for n in getattr(g, "nodes", {}).values()
    )
    owners = (getattr(body, "__self__", None) for body in bodies)
    return {name for owner in owners for name in getattr(owner, "interrupt_on", ())}


def _named_by(tool: BaseTool) -> list[Any]:
    body = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    try:
        names = inspect.getclosurevars(body)  # type: ignore[arg-type]
    except (TypeError, ValueError):  # it is no plain function
        return []
    return [*names.nonlocals.values(), *names.globals.values()]


def outline(graph: Graph, name: str) -> dict[str, Any]:
    """See `runtime.structure.outline`. Read from the builder: `get_graph` would run reducers."""
    names = [each for each in graph.nodes if each != START]
    edges: list[tuple[str, str | None, bool]] = [(START, each, False) for each in names[:1]]
    if builder := getattr(graph, "builder", None):
        edges = [(source, target, False) for source, target in sorted(builder._all_edges)]
        for source, branches in builder.branches.items():
            for branch in branches.values():
                targets = (branch.ends or {"": None}).values()
                edges += [(source, target, True) for target in targets]
        for source, spec in builder.nodes.items():
            edges += [(source, target, True) for target in spec.ends or ()]
    leaving = {source for source, _, _ in edges}
    edges += [(each, END, False) for each in names if each not in leaving]
    inner = {each: graph_in(graph, each) for each in names}
    return {
        "name": name,
        "nodes": [{"name": n, "graph": outline(g, n) if g else None} for n, g in inner.items()],
        "edges": [{"source": s, "target": t, "conditional": c} for s, t, c in dict.fromkeys(edges)],
    }
