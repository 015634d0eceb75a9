"""The values that a LangChain tool's body will get for the arguments that a model sent.

LangChain converts them as it calls the tool, so that "true" and 1 both arrive as True. Rules and
cards have to see those converted values.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.pydantic import get_fields
from pydantic import BaseModel, PydanticUserError, RootModel, create_model, v1
from pydantic_core import to_jsonable_python

from reviewhub.runtime.basics import codec
from reviewhub.runtime.definitions.json_in_text import with_json_decoded


def schema_of(source: BaseTool | None) -> dict[str, Any]:
    declared: Any = source.tool_call_schema if source else None
    try:
        if isinstance(declared, type) and issubclass(declared, BaseModel):
            declared = declared.model_json_schema()
    except PydanticUserError:
        declared = None
    schema: dict[str, Any] = codec.clean(declared) if isinstance(declared, dict) else {}
    return {"type": "object", **schema}


def decoded(source: BaseTool | None, given: dict[str, Any]) -> dict[str, Any]:
    """With each list or object that the model wrote as text decoded. If there is none, `given`."""
    if "[" not in (text := codec.encode(given)[1:]) and "{" not in text:
        return given
    with suppress(Exception):  # a validator of the tool's own may take that text
        if _parse(source, codec.copy(given)) is not None:
            return given
    schema = schema_of(source)
    found: dict[str, Any] = with_json_decoded(given, [schema], schema)
    return given if found == given else found


def as_received(
    source: BaseTool | None, given: dict[str, Any], *, with_unset: bool = False
) -> dict[str, Any]:
    """As JSON, under the body's own names, with the defaults that are not None filled in.

    Inside a pydantic model, a field that the call leaves out stays out, unless `with_unset`.
    """
    given = decoded(source, given)
    try:
        parsed = _parse(source, codec.copy(given))
    except Exception:  # LangChain will refuse them too, and tell the model why
        parsed = None
    if source is None or parsed is None:
        specs = schema_of(source).get("properties", {}).items()
        defaults = {name: spec.get("default") for name, spec in specs if type(spec) is dict}
        return given | {k: v for k, v in defaults.items() if v is not None and k not in given}
    values = {}
    for name, value in parsed:
        key = name if name in given else _alias(type(parsed), name)
        if name not in _injected(source) and (key in given or value is not None):
            try:
                values[name] = codec.clean(to_jsonable_python(_plain(value, with_unset)))
            except ValueError:  # JSON has nothing like it, so what it was made from is shown
                values[name] = given.get(key)
    return values


def by_alias(source: BaseTool | None, received: dict[str, Any]) -> dict[str, Any]:
    """The arguments under their aliases, since a schema may ignore a field's own name."""
    model = source.args_schema if source else None
    if not isinstance(model, type):
        return received
    return {_alias(model, name): value for name, value in received.items()}


def first_dropped(given: Any, received: Any) -> str:
    """A key, at any depth, that the tool would ignore. Empty if there is none."""
    pairs: Iterable[tuple[Any, Any]] = ()
    if isinstance(given, dict) and isinstance(received, dict):
        if dropped := [name for name in given if name not in received]:
            return str(dropped[0])
        pairs = ((given[name], received[name]) for name in given)
    elif isinstance(given, list) and isinstance(received, list):
        pairs = zip(given, received, strict=False)
    return next(filter(None, (first_dropped(*pair) for pair in pairs)), "")


def to_send(
    source: BaseTool | None, given: dict[str, Any], approved: dict[str, Any]
) -> dict[str, Any] | None:
    """What to hand to LangChain, so that the body gets `approved`. None if nothing would do that.

    The model's own arguments are best: a tool can tell which fields they leave unset. They will not
    do after an edit, or where a default differs each time that it is made.
    """
    given = decoded(source, given)
    for each in (given, by_alias(source, approved) | given, by_alias(source, approved)):
        if codec.digest(as_received(source, each)) == codec.digest(approved):
            return each
    return None


def _parse(source: BaseTool | None, given: dict[str, Any]) -> Any:
    """None for a tool that converts nothing, because it has no pydantic model."""
    model: Any = source.args_schema if source else None
    if source is None or not isinstance(model, type):
        return None
    if issubclass(model, BaseModel):
        return _without(model, _injected(source)).model_validate(given)
    return (source.tool_call_schema if _injected(source) else model).parse_obj(given)  # type: ignore[union-attr]


def _injected(source: Any) -> frozenset[str]:
    """The parameters that the graph fills in, such as its state, and that the model never sees."""
    return frozenset(get_fields(source.args_schema).keys() - get_fields(source.tool_call_schema))


@lru_cache(maxsize=1024)
def _without(model: type[BaseModel], names: frozenset[str]) -> type[BaseModel]:
    # Not the tool's own `tool_call_schema`, which loses the model's validators.
    optional: dict[str, Any] = dict.fromkeys(names, (Any, None))
    return create_model(model.__name__, __base__=model, **optional) if names else model


def _alias(model: Any, name: str) -> str:
    field = get_fields(model).get(name)
    taken = getattr(field, "validation_alias", None)  # pydantic 1 has none
    return taken if isinstance(taken, str) else (field and field.alias) or name


def _plain(value: Any, with_unset: bool) -> Any:
    """Read field by field, because a model's own serializers may hide or change a value."""
    plain = partial(_plain, with_unset=with_unset)
    if hasattr(value, "get_secret_value"):
        return plain(value.get_secret_value())
    if isinstance(value, RootModel):
        return plain(value.root)
    if isinstance(value, BaseModel | v1.BaseModel):
        kept = (pair for pair in value if with_unset or not _is_left_at_default(value, *pair))
        return {_alias(type(value), name): plain(item) for name, item in kept}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)  # their order differs from process to process
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def _is_left_at_default(model: Any, name: str, value: Any) -> bool:
    """A default that a function makes, such as a new id, counts as set: it must be shown."""
    is_set = name in (
        model.model_fields_set if isinstance(model, BaseModel) else model.__fields_set__
    )
    if is_set:
        return False
    field = get_fields(type(model))[name]
    return bool(field.default_factory in (list, dict, set) or value == field.default)
