"""What Allow and Deny resume a bare `interrupt(...)` with, where its graph or an admin has said."""

from typing import Any

from reviewhub.integrations.langgraph.graphs import Graph
from reviewhub.integrations.langgraph.models import ResumeValues
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Failure
from reviewhub.threads.models import Thread

_KEY = "reviewhub"  # in the metadata of a node or a graph
_REASON = "{reason}"


def set_by_graph(node: str, graph: Graph, root: Graph) -> list[Any]:
    """The two values, or an empty list. `graph` is the one that has the node.

    The interrupt's own value has no say: it may come from a model, which could swap the two.
    """
    of_node = getattr(graph.nodes.get(node), "metadata", None)
    of_graphs = ((each.config or {}).get("metadata") for each in (graph, root))
    for holder in (of_node, *of_graphs):
        if isinstance(holder, dict) and _KEY in holder:
            given = holder[_KEY]
            if not isinstance(given, dict) or given.keys() != {"allow", "deny"}:
                example = '{"allow": True, "deny": False}'
                raise Failure(f"In {node}: {_KEY!r} takes both values, as in {example}.")
            return [codec.clean(given["allow"]), codec.clean(given["deny"])]
    return []


def set_by_admin(thread: Thread, agent_names: list[str], node: str) -> list[Any]:
    rows = ResumeValues.objects.filter(team=thread.team_id, agent__in=agent_names)
    row = rows.filter(node__in=[node, ""]).order_by("-node").first()
    return [row.allow, row.deny] if row else []


def with_reason(value: Any, reason: str) -> Any:
    if isinstance(value, dict):
        return {key: with_reason(item, reason) for key, item in value.items()}
    if isinstance(value, list):
        return [with_reason(item, reason) for item in value]
    return value.replace(_REASON, reason) if isinstance(value, str) else value
