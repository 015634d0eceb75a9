"""Which schemas the API can hold a reply to. The others are asked for in words."""

from collections import Counter
from typing import Any

import anthropic

from reviewhub.runtime.models.tool_schemas import PROPERTY_NAME, each_schema

_LIMITS = {"unions": 16, "optional": 24, "parts": 5000}
_DEFS, _OLD_DEFS = "#/$defs/", "#/definitions/"


class _Refused(Exception):
    """The API would refuse the schema, or would rule out replies that fit it."""


def enforceable(schema: dict[str, Any]) -> dict[str, Any] | None:
    """The schema as structured output takes it, or None if it cannot."""
    try:
        schema = _with_defs(schema)
        _check(schema, schema.get("$defs", {}), (), Counter())
        return anthropic.transform_schema(schema)
    except (_Refused, ValueError, TypeError, RecursionError):
        return None


def _with_defs(schema: dict[str, Any]) -> dict[str, Any]:
    """Older drafts keep under `definitions` what the API looks for under `$defs`."""

    def moved(part: dict[str, Any]) -> dict[str, Any]:
        target = part.get("$ref", "")
        if target.startswith(_OLD_DEFS):
            return {**part, "$ref": _DEFS + target.removeprefix(_OLD_DEFS)}
        return part

    if "definitions" in schema and "$defs" in schema:
        raise _Refused
    schema = each_schema(schema, moved)
    return {"$defs" if key == "definitions" else key: value for key, value in schema.items()}


def _check(part: Any, defs: dict[str, Any], inside: tuple[str, ...], counts: Counter[str]) -> None:
    """`inside` holds the definitions that lead to this part. Each use of one counts anew."""
    if not isinstance(part, dict):
        raise _Refused
    if "$ref" in part:
        name = part["$ref"].removeprefix(_DEFS)
        if name in inside or name not in defs:
            raise _Refused
        _check(defs[name], defs, (*inside, name), counts)
    kinds = part["type"] if isinstance(part.get("type"), list) else [part.get("type")]
    properties = part.get("properties", {})
    choices = [*part.get("anyOf", ()), *part.get("oneOf", ())]
    # The API enforces only closed objects, so it would answer a mapping with `{}`.
    is_open = (
        "properties" not in part or part.get("additionalProperties") or "patternProperties" in part
    )
    counts.update(
        parts=1,
        unions=bool(choices) or len(kinds) > 1,
        optional=len(properties.keys() - part.get("required", ())),
    )
    if (
        ("object" in kinds and is_open)
        or ("array" in kinds and "items" not in part)
        or part.keys() & {"allOf", "prefixItems"}
        or (properties and (choices or "$ref" in part))
        or not all(map(PROPERTY_NAME.fullmatch, properties))
        or any(counts[what] > most for what, most in _LIMITS.items())
    ):
        raise _Refused
    for inner in [*properties.values(), *choices, *([part["items"]] if "items" in part else ())]:
        _check(inner, defs, inside, counts)
