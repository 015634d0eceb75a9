"""What an agent declares of its state's fields, for the forms that fill them in."""

from typing import Any

from pydantic import TypeAdapter

from reviewhub.dashboard.inbox.fields import Schema
from reviewhub.runtime.definitions.loader import OWN_ENGINES, Offered
from reviewhub.runtime.execution.history_edits import graph_at
from reviewhub.runtime.storage.records import Checkpoint
from reviewhub.runtime.storage.state import StateSchema


def state_schema(agent: Offered | None, at: Checkpoint | None = None) -> StateSchema:
    """Of the graph that a checkpoint belongs to, or else of the input. Empty if it is not known."""
    if agent is None:
        return StateSchema()
    if agent.engine not in OWN_ENGINES:
        # Imported here, since LangGraph is slow to load and need not be installed.
        from reviewhub.integrations.langgraph.factories import sample_of
        from reviewhub.integrations.langgraph.history_edits import schema_at

        sample = sample_of(agent.target)
        return schema_at(sample, at) if sample else StateSchema()
    graph = graph_at(agent.target, at) if at else agent.target
    return graph._schema if graph else StateSchema()


def json_schema_of(kind: Any) -> Schema:
    """Empty for a type that has none. An author's type can fail here in any way."""
    try:
        return TypeAdapter(kind).json_schema()
    except Exception:
        return {}
