"""Forms that turn fields into an input or a change of state. The actions judge the values."""

from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import PydanticUserError, TypeAdapter

from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.inbox.fields import BLANK, Json, field_for, resolve
from reviewhub.dashboard.inbox.forms import text_of
from reviewhub.dashboard.threads.calls import glance
from reviewhub.refusals import Invalid
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.loader import NATIVE, Offered

LONGEST_EDITED = 40_000  # characters of one field
_TYPES = {bool: "boolean", int: "integer", float: "number"}


class _StateFields(forms.Form):
    """A field for each key of the state, and one more that takes a whole object as JSON."""

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data, label_suffix="")
        self.keys: dict[str, str] = {}
        self.fields["json"] = Json()

    def add(self, key: str, field: forms.Field) -> None:
        # Named by digest: a key can be any text, and the keys can change under an open form.
        name = f"field-{codec.digest(key).hex()[:8]}"
        field.label = plain(key)
        self.fields[name], self.keys[name] = field, key

    @property
    def by_key(self) -> list[forms.BoundField]:
        return [self[name] for name in self.keys]

    def read(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields that were filled in, and the object."""
        if not self.is_valid():
            problems = (f"{self[name].label}: {errors[0]}" for name, errors in self.errors.items())
            raise Invalid(" ".join(problems))
        whole = self.cleaned_data["json"]
        if whole is not BLANK and not isinstance(whole, dict):
            raise Invalid('The JSON must be an object, such as {"field": "value"}.')
        values = {
            key: self.cleaned_data[name]
            for name, key in self.keys.items()
            if name in self.data and self.cleaned_data[name] is not BLANK
        }
        return values, {} if whole is BLANK else whole


class InputForm(_StateFields):
    """Text for an agent, or fields for a graph."""

    def __init__(self, agent: Offered, data: QueryDict | None = None) -> None:
        super().__init__(data)
        engine = engine_for(agent)
        self.takes_text = engine.takes_text(agent)
        self.fields["json"].label = "Input as JSON"
        self.fields["json"].help_text = "An object. Its keys outrank the fields above."
        defaults = agent.target._schema.initial if agent.engine == NATIVE else {}
        for key, kind in {} if self.takes_text else engine.input_fields(agent).items():
            try:
                schema = TypeAdapter(kind).json_schema()
            except PydanticUserError:
                schema = {}
            field = field_for(resolve(schema, schema), schema)
            if defaults.get(key):
                field.widget.attrs["placeholder"] = plain(glance(defaults[key]))
            self.add(key, field)

    def input(self) -> Any:
        if not self.takes_text:
            values, whole = self.read()
            return values | whole
        if not (text := text_of(self.data, "text")).strip():  # type: ignore[arg-type]
            raise Invalid("Write a message first.")
        return text


class StateForm(_StateFields):
    """Fields to overwrite the current state, and a JSON update that goes through the reducers."""

    def __init__(
        self, state: dict[str, Any], secrets: Secrets, data: QueryDict | None = None
    ) -> None:
        super().__init__(data)
        self.state, self.secrets = state, secrets
        self.too_long = []
        self.fields["json"].label = "Update"
        self.fields["json"].help_text = "A JSON object, merged as a node's writes would be."
        for key, value in secrets.mask(state).items():
            if key not in state or len(codec.encode(value)) > LONGEST_EDITED:
                self.too_long.append(key)
            else:
                self.add(key, field_for({"type": _TYPES.get(type(value))}, {}, value))

    def change(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The update, and the replacement: only the fields that were changed."""
        values, update = self.read()
        whole = {key: self.secrets.restore(values[key], self.state[key]) for key in values}
        replace = {k: value for k, value in whole.items() if not codec.same(value, self.state[k])}
        if not (update or replace):
            raise Invalid("Nothing was changed.")
        return update, replace
