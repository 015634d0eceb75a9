"""Lists at the top of a tool's schema the parameters that only its `oneOf` or `allOf` names.

Models, edit forms and rules all look for parameters there. The union stays, and is still checked.
"""

from typing import Any

Schema = dict[str, Any]

_DEEPEST = 8  # references may loop


def with_parameters_on_top(schema: Schema) -> Schema:
    if not schema.keys() & {"oneOf", "anyOf", "allOf", "$ref"}:
        return schema
    properties, required = _gathered(schema, schema, 0)
    return {**schema, "properties": properties, **({"required": required} if required else {})}


def _gathered(part: Any, root: Schema, depth: int) -> tuple[Schema, list[str]]:
    """The properties that it describes at any level, and those that it always requires."""
    if not isinstance(part, dict) or depth > _DEEPEST:
        return {}, []
    properties = dict(part.get("properties", {}))
    required = list(part["required"]) if isinstance(part.get("required"), list) else []
    for each in (*part.get("allOf", ()), _referred_to(part, root)):
        more, needed = _gathered(each, root, depth + 1)
        properties |= {name: spec for name, spec in more.items() if name not in properties}
        required += needed
    for keyword in ("oneOf", "anyOf"):
        choices = [_gathered(each, root, depth + 1) for each in part.get(keyword, ())]
        for name in [name for described, _ in choices for name in described]:
            properties.setdefault(name, _any_of([d[name] for d, _ in choices if name in d]))
        for _, needed in choices[:1]:
            required += [name for name in needed if all(name in other for _, other in choices)]
    return properties, list(dict.fromkeys(required))


def _any_of(specs: list[Any]) -> Any:
    """A default belongs to its own choice, so it is not filled in for the others."""
    unique = []
    for spec in specs:
        plain = {k: v for k, v in spec.items() if k != "default"} if type(spec) is dict else spec
        if plain not in unique:
            unique.append(plain)
    return unique[0] if len(unique) == 1 else {"anyOf": unique}


def _referred_to(part: Schema, root: Schema) -> Any:
    target: Any = root if str(part.get("$ref")).startswith("#/") else None
    for step in str(part.get("$ref")).split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    return target
