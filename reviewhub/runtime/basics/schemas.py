"""Checks values against a JSON Schema or a pydantic model, with messages that hide the values."""

import re
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, describe


def check_against(schema: dict[str, Any], value: Any, what: str) -> None:
    from jsonschema import Draft202012Validator, exceptions, validators  # slow to import
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    kind = validators.validator_for(schema, default=Draft202012Validator)
    # An empty registry, so that a $ref never reaches for the network.
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        error = exceptions.best_match(validator.iter_errors(value))
    except (Unresolvable, re.error, exceptions.UnknownType) as flaw:
        problem = describe(flaw).splitlines()[0][:200]
        raise Invalid(f"{what}: its schema cannot be applied. {problem}") from None
    if error:
        where = ".".join(map(str, error.absolute_path))
        raise Invalid(f"{what}{f', at {where}' if where else ''}: {error.message[-300:]}.")


def json_schema(schema: Any) -> dict[str, Any]:
    """The JSON Schema for a schema given as one, as a pydantic model or as a type."""
    from jsonschema import Draft202012Validator

    try:
        if not isinstance(schema, dict):
            return TypeAdapter(schema).json_schema()
        Draft202012Validator.check_schema(schema)
    except Exception as error:
        raise DefinitionError(f"Not a usable schema: {describe(error).splitlines()[0]}") from error
    return schema


def problems_in(error: ValidationError) -> str:
    """pydantic's own text would repeat the values, and one may be secret."""
    found = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:5])
    return " ".join(f"{where}: {what}." if where else f"{what}." for where, what in found)


def as_declared(schema: Any, value: Any) -> Any:
    """A model's instance if the schema is a pydantic model, and plain JSON otherwise."""
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            return schema.model_validate_json(codec.encode(value))
        except ValidationError as error:
            raise Invalid(problems_in(error)) from None
    return codec.copy(value)
