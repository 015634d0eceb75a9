"""Checks a hosted graph's input, no more strictly than LangGraph would."""

from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError

from reviewhub.integrations.langgraph import graphs
from reviewhub.integrations.langgraph.graphs import Graph
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.storage.state import StateSchema, problem_in_field

_TYPING_ERROR = 0.8  # how like a field's name a key must be, to be taken for a slip


def checked_input(graph: Graph, input: Any) -> Any:
    codec.check_input(input, "The input")
    if not graphs.has_fields(graph):
        if input is None:
            raise Invalid("The input cannot be null.")
        return input
    if isinstance(input, str) and graphs.is_chat(graph):
        if not input.strip():
            raise Invalid("The input must not be blank.")
        input = {"messages": [{"role": "user", "content": input}]}
    schema = graphs.schema_of(graph, input_only=True)
    if isinstance(input, dict) and input.keys() & schema.types.keys():
        input = {key: value for key, value in input.items() if not _is_surplus(key, input, schema)}
    schema.check_input(input, "The input")
    check_model(graph, schema, input)
    return input


def _is_surplus(key: str, input: dict[str, Any], schema: StateSchema) -> bool:
    """LangGraph ignores a key that it has no field for. We refuse one that looks misspelt."""
    missing = schema.types.keys() - input.keys()
    return key not in schema.types and not get_close_matches(key, missing, cutoff=_TYPING_ERROR)


def check_model(graph: Graph, schema: StateSchema, values: dict[str, Any]) -> None:
    """LangGraph checks types only where the state is a pydantic model, and then fails the run."""
    model = graph.builder.state_schema  # type: ignore[attr-defined]
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return
    plain = {key: value for key, value in values.items() if key not in schema.reducers}
    errors = []
    with suppress(AttributeError, LookupError, TypeError):  # a validator needs the other fields
        try:
            model.model_validate(codec.copy(plain))
        except ValidationError as error:
            errors = error.errors()
    for each in errors:
        if each["loc"] and each["loc"][0] in plain:
            raise Invalid(problem_in_field(each["loc"], each["msg"]))
