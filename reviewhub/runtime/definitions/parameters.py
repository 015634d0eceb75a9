"""A tool's parameters: their JSON Schema, and the checking of arguments against it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_type_hints

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, describe
from reviewhub.runtime.basics.schemas import check_against, problems_in
from reviewhub.runtime.definitions.context import is_context


class Parameters:
    """Given as JSON Schema."""

    context: str | None = None  # the parameter that takes `ctx`

    def __init__(self, schema: dict[str, Any], description: str) -> None:
        self.schema = schema
        self.description = description
        self.names: list[str] = list(schema.get("properties", {}))

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments as JSON, with defaults filled in: what is shown, and what runs."""
        properties = self.schema.get("properties", {}).items()
        check_against(self.schema, given, "Invalid arguments")
        return given | {
            name: spec["default"]
            for name, spec in properties
            if name not in given and isinstance(spec, dict) and spec.get("default") is not None
        }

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
    if isinstance(source, dict) and isinstance(plain, dict):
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
            config = ConfigDict(extra="forbid", allow_inf_nan=False, validate_default=False)
            self._model = create_model("Arguments", __config__=config, **fields)
            schema = self._model.model_json_schema(schema_generator=_NoTitles)
        except Exception as error:
            problem = describe(error).splitlines()[0]
            raise DefinitionError(f"The parameters of {fn.__name__}: {problem}") from error
        del schema["title"]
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

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        values = self._as_json(given)
        # The body gets what these values parse to, which has to be what they show.
        again = values if values == given else self._as_json(values)
        if moved := [name for name in values if values[name] != again.get(name)]:
            raise Invalid(
                f"Invalid arguments. {moved[0]}: its value changes each time it is validated, "
                "so what is shown would not be what runs. Convert it in the tool's body."
            )
        return values

    def _as_json(self, given: dict[str, Any]) -> dict[str, Any]:
        parsed = self._parse(given)
        plain = parsed.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
        values: dict[str, Any] = in_fixed_order(codec.clean(plain), parsed)
        return values

    def as_python(self, arguments: dict[str, Any]) -> dict[str, Any]:
        parsed = self._parse(arguments)
        return {str(f.alias): getattr(parsed, name) for name, f in self._model.model_fields.items()}

    def _parse(self, given: dict[str, Any]) -> Any:
        if unknown := [name for name in given if name not in self.names]:
            raise Invalid(f"Invalid arguments. {unknown[0]}: there is no such argument.")
        try:
            return self._model.model_validate_json(codec.encode(given))
        except ValidationError as error:
            raise Invalid(f"Invalid arguments. {problems_in(error)}") from None
        except Exception as error:  # pydantic lets a validator's other errors through
            raise Invalid(f"Invalid arguments. A validator failed: {describe(error)}") from None
