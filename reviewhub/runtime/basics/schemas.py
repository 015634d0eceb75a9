"""Checks values against a JSON Schema or a pydantic model, with messages that hide the values."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec, dialects
from reviewhub.runtime.basics.errors import DefinitionError, describe

Path = tuple[str | int, ...]

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "yes or no",
    "array": "a list",
    "object": "an object",
}
_FORMATS = {
    "date": "a date, such as 2027-03-31",
    "date-time": "a date and time, such as 2027-03-31T14:30:00Z",
    "time": "a time, such as 14:30:00Z",
    "email": "an email address",
    "uri": "a web address",
}
_LIMITS = {
    "minimum": "Enter {} or more.",
    "maximum": "Enter {} or less.",
    "exclusiveMinimum": "Enter more than {}.",
    "exclusiveMaximum": "Enter less than {}.",
    "multipleOf": "Enter a multiple of {}.",
    "minLength": "Enter {} or more characters.",
    "maxLength": "Enter {} or fewer characters.",
    "minItems": "Give {} or more.",
    "maxItems": "Give {} or fewer.",
    "uniqueItems": "Give each only once.",
    "pattern": "This must match the pattern {}.",
    "const": "This must be {}.",
}


def check_against(schema: dict[str, Any], value: Any, what: str) -> None:
    from jsonschema.exceptions import best_match

    if error := best_match(_errors(schema, value, what)):
        where = ".".join(map(str, error.absolute_path))
        raise Invalid(f"{what}{f', at {where}' if where else ''}: {error.message[-300:]}.")


def plain_problems(schema: dict[str, Any], value: Any) -> list[tuple[Path, str]]:
    """Everything that is wrong with a value, each with its place, in words for a form."""
    errors = _errors(schema, value, "This form")
    return list(dict.fromkeys(each for error in errors for each in _in_plain_words(error)))


def _errors(schema: dict[str, Any], value: Any, what: str) -> list[Any]:
    from jsonschema import exceptions
    from referencing.exceptions import Unresolvable

    validator = dialects.validator_for(schema)
    try:
        return list(validator.iter_errors(value))
    except (Unresolvable, re.error, exceptions.UnknownType, RecursionError) as flaw:
        problem = describe(flaw).splitlines()[0][:200]
        raise Invalid(f"{what}: its schema cannot be applied. {problem}") from None


def _in_plain_words(error: Any) -> list[tuple[Path, str]]:
    path, wanted = tuple(error.absolute_path), error.validator_value
    match error.validator:
        case "required":
            missing = [name for name in wanted if name not in error.instance]
            return [((*path, name), "Fill this in.") for name in missing]
        case "anyOf" | "oneOf" if error.context:
            return _of_alternatives(error)
        case "type":
            words = _wanted_types([wanted])
        case "enum":
            words = f"Choose one of: {', '.join(map(codec.as_text, wanted))}."
        case "format":
            words = f"Enter {_FORMATS.get(wanted, f'a valid {wanted}')}."
        case limit if limit in _LIMITS:
            words = _LIMITS[limit].format(codec.as_text(wanted))
        case "additionalProperties":
            words = f"This has a field that is not known here. {error.message[-200:]}."
        case _:
            words = "This is not a value that can be used here."
    return [(path, words)]


def _of_alternatives(error: Any) -> list[tuple[Path, str]]:
    """Speak of the first alternative that has the value's type, as "X or null" has one."""
    wrong_type = [e for e in error.context if e.validator == "type" and not e.relative_path]
    ruled_out = {each.relative_schema_path[0] for each in wrong_type}
    left = [each for each in error.context if each.relative_schema_path[0] not in ruled_out]
    if not left:
        return [(tuple(error.absolute_path), _wanted_types(e.validator_value for e in wrong_type))]
    closest = [e for e in left if e.relative_schema_path[0] == left[0].relative_schema_path[0]]
    return [problem for each in closest for problem in _in_plain_words(each)]


def _wanted_types(wanted: Iterable[str | list[str]]) -> str:
    names = [name for each in wanted for name in ([each] if isinstance(each, str) else each)]
    words = [_TYPES.get(name, name) for name in names if name != "null"] or ["null"]
    return f"Enter {' or '.join(dict.fromkeys(words))}."


def json_schema(schema: Any) -> dict[str, Any]:
    """The JSON Schema for a schema given as one, as a pydantic model or as a type."""
    try:
        if not isinstance(schema, dict):
            return TypeAdapter(schema).json_schema()
        return dialects.checked(schema)
    except Exception as error:
        raise DefinitionError(f"Not a usable schema: {describe(error).splitlines()[0]}") from error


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
