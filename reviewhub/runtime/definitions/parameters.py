"""A tool's parameters: their JSON Schema, and the checking of arguments against it."""

import copy
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec, media
from reviewhub.runtime.basics.errors import DefinitionError, describe
from reviewhub.runtime.basics.schemas import check_against, problems_in
from reviewhub.runtime.definitions.argument_values import (
    as_input,
    mark_tags_as_set,
    objects_in,
    pin_changing_defaults,
    same_shape,
    same_value,
)
from reviewhub.runtime.definitions.context import is_context
from reviewhub.runtime.definitions.json_in_text import with_json_decoded
from reviewhub.runtime.definitions.schema_unions import with_parameters_on_top
from reviewhub.runtime.definitions.unset_fields import filled_in

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False, validate_default=False)
_UNREADABLE = object()


class Parameters:
    """Given as JSON Schema."""

    context: str | None = None  # the parameter that takes `ctx`

    def __init__(self, schema: dict[str, Any], description: str) -> None:
        self.schema, self._as_given = with_parameters_on_top(schema), schema
        self.description = description
        self.names: list[str] = list(self.schema.get("properties", {}))

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments as JSON, with the parameters' defaults: what is shown, and what runs."""
        try:
            return self._validate(given)
        except Invalid:
            # Models sometimes write a list or an object as text.
            decoded = with_json_decoded(given, [self.schema], self.schema)
            if decoded == given:
                raise
        codec.check_input(decoded, "The arguments")
        return self._validate(decoded)

    def from_code(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a call that an author's code makes, as JSON."""
        values: dict[str, Any] = in_fixed_order(codec.clean(given), given)
        return values

    def with_unset_fields(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Valid arguments, with the defaults of the fields that their models leave unset."""
        return arguments

    def as_validated_by_0_1(self, given: dict[str, Any]) -> dict[str, Any]:
        """What 0.1 made of these arguments. Its ledger entries are known by that."""
        try:
            return self._validate(given)
        except Invalid:
            return {}

    def _validate(self, given: dict[str, Any]) -> dict[str, Any]:
        check_against(self._as_given, given, "Invalid arguments")
        valid = dict(given)
        for name, spec in self.schema.get("properties", {}).items():
            if name not in given and isinstance(spec, dict) and spec.get("default") is not None:
                # A default may only be a description, or clash with an argument that was given.
                with suppress(Invalid):
                    check_against(self._as_given, more := valid | {name: spec["default"]}, "")
                    valid = more
        return valid

    def as_python(self, arguments: dict[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = codec.copy(arguments)
        return values


class _NoTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def generate_inner(self, schema: Any) -> Any:
        made = super().generate_inner(schema)
        if made.get("writeOnly") and made.get("format") == "password":
            raise DefinitionError(
                "a SecretStr would arrive as asterisks. Use str, and @tool(secret=[...])."
            )
        return made


def in_fixed_order(plain: Any, source: Any) -> Any:
    """`source` as JSON, with its sets sorted: their order differs from process to process."""
    if isinstance(source, BaseModel):
        source = source.model_dump(by_alias=True, warnings=False)
    if isinstance(source, set | frozenset) and isinstance(plain, list):
        return sorted(plain, key=codec.encode)
    if isinstance(source, dict) and type(plain) is dict:  # not an Image or a Document
        return {key: in_fixed_order(item, source.get(key)) for key, item in plain.items()}
    if isinstance(source, list | tuple) and isinstance(plain, list) and len(source) == len(plain):
        return list(map(in_fixed_order, plain, source))
    return plain


class SignatureParameters(Parameters):
    """Read from a function's signature and docstring."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        doc = docstring_parser.parse(inspect.getdoc(fn) or "")
        described = {each.arg_name: each.description for each in doc.params}
        try:
            fields = self._fields(fn, described)
            self._model = create_model("Arguments", __config__=_CONFIG, **fields)
            schema = self._model.model_json_schema(schema_generator=_NoTitles)
        except Exception as error:
            problem = describe(error).splitlines()[0]
            raise DefinitionError(f"The parameters of {fn.__name__}: {problem}") from error
        del schema["title"]
        self._hints = {str(f.alias): (p, fields[p]) for p, f in self._model.model_fields.items()}
        self._alone: dict[str, type[BaseModel]] = {}
        super().__init__(schema, (doc.description or "").strip())

    def _fields(self, fn: Callable[..., Any], described: Mapping[str, str | None]) -> Any:
        hints = get_type_hints(fn, include_extras=True)
        fields = {}
        for index, (name, each) in enumerate(inspect.signature(fn).parameters.items()):
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                raise DefinitionError(f"{each} must be a plain named parameter.")
            if is_context(each):
                self.context = name
                continue
            hint, default = hints.get(name, Any), each.default
            if isinstance(default, FieldInfo):
                hint, default = Annotated[hint, default], each.empty
            elif default is None:
                hint = hint | None
            options: dict[str, Any] = {} if default is each.empty else {"default": default}
            if described.get(name):
                options["description"] = described[name]
            # Aliased, because names such as `schema` and `json` are taken on a pydantic model.
            fields[f"p{index}"] = Annotated[hint, Field(alias=name, **options)]
        return fields

    def _validate(self, given: dict[str, Any]) -> dict[str, Any]:
        parsed = self._parse(given)
        return {
            name: self._shown(name, getattr(parsed, p), given)
            for name, (p, _) in self._hints.items()
        }

    def _shown(self, name: str, value: Any, given: dict[str, Any]) -> Any:
        """One argument as JSON. The body gets what this parses to, which has to be `value`."""
        if type(value) in (str, int, bool, float) and codec.same(value, given.get(name)):
            return value
        pin_changing_defaults(value)
        if (found := self._written(name, value, given.get(name, _UNREADABLE))) is not _UNREADABLE:
            return found
        plain = as_input(value)
        again = self._read(name, plain)
        # A validator that only takes another form than it gives, such as text that it splits.
        converts = again is _UNREADABLE or not same_shape(as_input(again), plain)
        if name in given and converts and same_value(self._read(name, given[name]), value):
            return given[name]
        raise Invalid(
            f"Invalid arguments. {name}: its value changes each time it is validated, "
            "so what is shown would not be what runs. Convert it in the tool's body."
        )

    def _written(self, name: str, value: Any, source: Any = _UNREADABLE) -> Any:
        """JSON that parses to this value, if any. `source` already has, so it needs no check."""
        # Serializers and aliases are meant for output, so pydantic's own JSON may not read back.
        for write in (lambda: self._dump(name, value), lambda: as_input(value)):
            with suppress(ValueError, TypeError):
                plain = write()
                if plain == source or same_value(self._read(name, plain), value):
                    return plain
        return _UNREADABLE

    def from_code(self, given: dict[str, Any]) -> dict[str, Any]:
        values = super().from_code(given)
        for name in given.keys() & self._hints.keys():
            if next(objects_in(given[name]), None) is None:
                continue
            for prepare in (pin_changing_defaults, mark_tags_as_set):
                prepare(value := copy.deepcopy(given[name]))
                if (found := self._written(name, value)) is not _UNREADABLE:
                    values[name] = found
                    break
        return values

    def with_unset_fields(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if "$defs" not in self.schema:  # no parameter holds a model
            return arguments
        try:
            parsed = self._parse(arguments)
        except Invalid:  # a deploy has changed the tool, and the body will not get these either
            return arguments
        values = {name: getattr(parsed, p) for name, (p, _) in self._hints.items()}
        whole = as_input(values, defaults=True)
        return {name: filled_in(item, whole[name]) for name, item in arguments.items()}

    def as_validated_by_0_1(self, given: dict[str, Any]) -> dict[str, Any]:
        try:
            parsed = self._parse(given)
            plain = parsed.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
        except (Invalid, ValueError):
            return {}
        values: dict[str, Any] = in_fixed_order(codec.clean(plain), parsed)
        return values

    def _dump(self, name: str, value: Any) -> Any:
        holder = self._model_of(name).model_construct(**{name: value})
        options: dict[str, Any] = {"by_alias": True, "exclude_unset": True, "warnings": False}
        plain = holder.model_dump(mode="json", round_trip=True, **options)
        return in_fixed_order(codec.clean(plain), holder.model_dump(**options)).get(
            name, _UNREADABLE
        )

    def _read(self, name: str, plain: Any) -> Any:
        try:
            holder = self._model_of(name).model_validate_json(codec.encode({name: plain}))
        except Exception:  # pydantic lets a validator's other errors through
            return _UNREADABLE
        return holder.value  # type: ignore[attr-defined]

    def _model_of(self, name: str) -> type[BaseModel]:
        """A model with this parameter alone, as its field `value`."""
        if name not in self._alone:
            self._alone[name] = create_model(
                "Argument", __config__=_CONFIG, value=self._hints[name][1]
            )
        return self._alone[name]

    def as_python(self, arguments: dict[str, Any]) -> dict[str, Any]:
        parsed = self._parse(arguments)
        fields = self._model.model_fields.items()
        values = {str(f.alias): getattr(parsed, name) for name, f in fields}
        return media.revive_all(values)  # also where no type names Image or Document

    def _parse(self, given: dict[str, Any]) -> Any:
        if unknown := [name for name in given if name not in self.names]:
            raise Invalid(f"Invalid arguments. {unknown[0]}: there is no such argument.")
        try:
            return self._model.model_validate_json(codec.encode(given))
        except ValidationError as error:
            raise Invalid(f"Invalid arguments. {problems_in(error)}") from None
        except Exception as error:  # pydantic lets a validator's other errors through
            raise Invalid(f"Invalid arguments. A validator failed: {describe(error)}") from None
