"""Between a tool's arguments as JSON, which a card shows, and the objects that its body gets."""

import dataclasses
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, get_args, get_origin

from pydantic import AliasChoices, AliasPath, BaseModel, RootModel
from pydantic.fields import FieldInfo

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.media import Media

_COLLECTIONS = (list, tuple, set, frozenset, deque)


def as_input(value: Any, *, defaults: bool = False) -> Any:
    """A value as JSON that pydantic would read it from, made without its serializers.

    A model's unset fields are left out, unless `defaults` is true.
    """
    write = partial(as_input, defaults=defaults)
    if isinstance(value, RootModel):
        return write(value.root)
    if _has_fields(value):
        plain: dict[Any, Any] = {}
        for path, item in _input_fields(value, defaults):
            _put(plain, path, write(item))
        return plain
    if isinstance(value, dict) and not isinstance(value, Media):
        return {codec.as_text(codec.clean(key)): write(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=lambda item: codec.encode(as_input(item)))
    return list(map(write, value)) if isinstance(value, _COLLECTIONS) else codec.clean(value)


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


def _input_fields(value: Any, defaults: bool) -> Iterator[tuple[list[str | int], Any]]:
    """Each field's value, with the path at which pydantic looks for it in its input."""
    is_model = isinstance(value, BaseModel)
    by_alias = not is_model or value.model_config.get("validate_by_alias", True)
    for name, field in _fields_of(value).items():
        # The default of an excluded field is the author's own business, and may be a credential.
        if not is_model or name in value.model_fields_set or (defaults and not field.exclude):
            alias = field.validation_alias if by_alias else None
            alias = alias.choices[0] if isinstance(alias, AliasChoices) else alias
            yield (
                alias.path if isinstance(alias, AliasPath) else [alias or name],
                getattr(value, name),
            )
    for name, item in (value.model_extra or {}).items() if is_model else ():
        yield [name], item


def mark_tags_as_set(value: Any) -> None:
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
