"""Between a tool's arguments as JSON, which a card shows, and the objects that its body gets."""

import dataclasses
import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

from pydantic import AliasChoices, AliasPath, BaseModel, RootModel
from pydantic.fields import FieldInfo

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.media import Media

_COLLECTIONS = (list, tuple, set, frozenset, deque)


def as_input(value: Any) -> Any:
    """A value as JSON that pydantic would read it from: only what is set, and no serializers."""
    if isinstance(value, RootModel):
        return as_input(value.root)
    if _has_fields(value):
        plain: dict[Any, Any] = {}
        for path, item in _set_fields(value):
            _put(plain, path, as_input(item))
        return plain
    if isinstance(value, dict) and not isinstance(value, Media):
        return {codec.as_text(codec.clean(key)): as_input(item) for key, item in value.items()}
    if isinstance(value, _COLLECTIONS):
        items = list(map(as_input, value))
        return sorted(items, key=codec.encode) if isinstance(value, set | frozenset) else items
    return codec.clean(value)


def same_value(a: Any, b: Any) -> bool:
    """Whether two values have the same content and classes, and the same fields set."""
    kinds = [sorted(type(each).__qualname__ for each in objects_in(value)) for value in (a, b)]
    return kinds[0] == kinds[1] and bool(as_input(a) == as_input(b))


def same_shape(a: Any, b: Any) -> bool:
    """Whether two JSON values have the same keys and lengths throughout."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_shape(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_shape, a, b))
    return not (isinstance(a, dict | list) or isinstance(b, dict | list))


def objects_in(value: Any) -> Iterator[Any]:
    """Every model and dataclass in a value, at any depth."""
    if _has_fields(value):
        yield value
        value = [getattr(value, name, None) for name in _fields_of(value)]
    if isinstance(value, (dict, *_COLLECTIONS)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_in(item)


def pin_changing_defaults(value: Any) -> None:
    """Count as set each default that would be another next time, such as a new id or the time.

    It is then on the card, and the same in every attempt.
    """
    for model in reversed([each for each in objects_in(value) if isinstance(each, BaseModel)]):
        for name, field in type(model).model_fields.items():
            factory: Any = field.default_factory
            if (
                not factory
                or name in model.model_fields_set
                or field.default_factory_takes_validated_data
            ):
                continue
            made = getattr(model, name)
            is_single = not (isinstance(made, (dict, *_COLLECTIONS)) or _has_fields(made))
            if is_single or made != factory():
                model.model_fields_set.add(name)


def _has_fields(value: Any) -> bool:
    return isinstance(value, BaseModel) or (
        dataclasses.is_dataclass(value) and not isinstance(value, type)
    )


def _fields_of(value: Any) -> dict[str, FieldInfo]:
    if isinstance(value, BaseModel):
        return type(value).model_fields
    known = getattr(value, "__pydantic_fields__", {})
    names = [each.name for each in dataclasses.fields(value) if each.init]
    return {name: known.get(name) or FieldInfo() for name in names}


def _set_fields(value: Any) -> Iterator[tuple[list[str | int], Any]]:
    """Each field that is set, with the path at which pydantic looks for it in its input."""
    is_model = isinstance(value, BaseModel)
    by_alias = not is_model or value.model_config.get("validate_by_alias", True)
    for name, field in _fields_of(value).items():
        if not is_model or name in value.model_fields_set:
            alias = field.validation_alias if by_alias else None
            alias = alias.choices[0] if isinstance(alias, AliasChoices) else alias
            yield (
                alias.path if isinstance(alias, AliasPath) else [alias or name],
                getattr(value, name),
            )
    for name, item in (value.model_extra or {}).items() if is_model else ():
        yield [name], item


def with_tags_set(value: Any) -> None:
    """Count as set each field that can have one value only: it tells a union's members apart."""
    for model in (each for each in objects_in(value) if isinstance(each, BaseModel)):
        for name, field in type(model).model_fields.items():
            if get_origin(field.annotation) is Literal and len(get_args(field.annotation)) == 1:
                model.model_fields_set.add(name)


def _put(holder: Any, path: list[str | int], item: Any) -> None:
    step, *rest = path
    if type(holder) is dict:
        holder.setdefault(step, None)
    else:
        holder.extend([None] * (int(step) + 1 - len(holder)))
    if not rest:
        holder[step] = item
        return
    if holder[step] is None:
        holder[step] = [] if isinstance(rest[0], int) else {}
    _put(holder[step], rest, item)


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
