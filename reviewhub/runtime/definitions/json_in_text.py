"""Decodes a list or an object that a model wrote as text, guided by the tool's JSON Schema."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any


def with_json_decoded(value: Any, schemas: list[Any], root: dict[str, Any]) -> Any:
    """The value, with text such as '["a"]' decoded where the schemas take no text but take that."""
    options = [option for schema in schemas for option in _options(schema, root)]
    kinds = {kind for option in options for kind in _kinds(option)}
    if isinstance(value, str) and "string" not in kinds:
        with suppress(ValueError, RecursionError):
            decoded = json.loads(value)
            kind = "array" if isinstance(decoded, list) else "object"
            if isinstance(decoded, list | dict) and kind in kinds:
                value = decoded
    if type(value) is dict and "object" in kinds:
        objects = [each for each in options if "object" in _kinds(each)]

        def for_key(key: str) -> list[Any]:
            return [
                o.get("properties", {}).get(key, o.get("additionalProperties")) for o in objects
            ]

        return {key: with_json_decoded(item, for_key(key), root) for key, item in value.items()}
    if type(value) is list and "array" in kinds:
        arrays = [each for each in options if "array" in _kinds(each)]

        def for_place(place: int) -> list[Any]:
            return [[*o.get("prefixItems", ())[place:], o.get("items")][0] for o in arrays]

        return [with_json_decoded(item, for_place(i), root) for i, item in enumerate(value)]
    return value


def _options(schema: Any, root: dict[str, Any], depth: int = 0) -> Iterator[dict[str, Any]]:
    """The alternatives that a schema offers, with its references followed."""
    if not isinstance(schema, dict) or depth > 8:
        return
    if "$ref" in schema:
        target: Any = root
        for step in schema["$ref"].split("/")[1:]:
            target = target.get(step) if isinstance(target, dict) else None
        yield from _options(target, root, depth + 1)
    choices = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    for choice in choices:
        yield from _options(choice, root, depth + 1)
    if "type" in schema or not (choices or "$ref" in schema):
        yield schema


def _kinds(schema: dict[str, Any]) -> list[str]:
    kind = schema.get("type", ["string", "object"] if "properties" in schema else "string")
    return kind if isinstance(kind, list) else [kind]
