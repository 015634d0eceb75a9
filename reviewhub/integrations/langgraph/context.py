"""A thread's context in the two forms that graphs read: `runtime.context` and `configurable`."""

import dataclasses
from typing import Any

from pydantic import BaseModel, ValidationError

from reviewhub.integrations.langgraph.graphs import Graph
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import describe
from reviewhub.runtime.basics.schemas import problems_in

# These say where a run's checkpoints are. A starter who set them could reach another thread's.
_RESERVED = ("__", "thread_id", "checkpoint_", "run_id")


def as_context(graph: Graph, given: dict[str, Any]) -> Any:
    """An instance of the graph's schema, with its defaults. Raises Invalid if it does not fit."""
    schema: Any = graph.context_schema
    values = codec.copy(_set_by(graph) | given)
    try:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            forbids = schema.model_config.get("extra") == "forbid"
            names = {name for n, f in schema.model_fields.items() for name in (n, f.alias)}
            return schema(**{k: v for k, v in values.items() if k in names or not forbids})
        if isinstance(schema, type) and dataclasses.is_dataclass(schema):
            # The context also holds what is meant for reviewers and rules.
            names = {each.name for each in dataclasses.fields(schema) if each.init}
            return schema(**{k: v for k, v in values.items() if k in names})
    except Exception as error:
        if not given:
            return None  # as LangGraph runs it when it is given none
        problem = problems_in(error) if isinstance(error, ValidationError) else describe(error)
        raise Invalid(
            f"The context does not fit the graph's {schema.__name__}. {problem}"
        ) from None
    return values if schema or given else None


def as_configurable(given: dict[str, Any], context: Any = None) -> dict[str, Any]:
    """`context` is the schema's instance, if there is one, and adds its defaults."""
    values: dict[str, Any] = codec.copy(given)
    if isinstance(context, BaseModel):
        values = dict(context) | values
    elif dataclasses.is_dataclass(context):
        values = {
            f.name: getattr(context, f.name, None) for f in dataclasses.fields(context)
        } | values
    return {name: value for name, value in values.items() if not name.startswith(_RESERVED)}


def _set_by(graph: Graph) -> dict[str, Any]:
    """What its author gave to `with_config`, which outranks the schema's defaults."""
    configurable = (graph.config or {}).get("configurable", {})
    return dict(configurable) if graph.context_schema else {}
