"""Forms that turn fields into an input or a change of state.

Each field starts at the value that will be used, and only those that were changed are sent.
"""

import operator
from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.inbox.fields import BLANK, Json, OneOf, Schema, field_for, resolve
from reviewhub.dashboard.inbox.forms import text_of
from reviewhub.dashboard.threads.calls import glance
from reviewhub.dashboard.threads.schemas import json_schema_of, state_schema
from reviewhub.dashboard.threads.uploads import Upload
from reviewhub.refusals import Invalid
from reviewhub.runner.actions.starting import ID, ID_RULE
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.basics.schemas import plain_problems
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.loader import NATIVE, Offered
from reviewhub.runtime.storage.state import StateSchema

LONGEST_EDITED = 40_000  # characters of one field
_TYPES = {bool: "boolean", int: "integer", float: "number"}
_INSTEAD_OF_NOTHING = {
    int: "Enter a number.",
    float: "Enter a number.",
    list: "Write [] for an empty list.",
    dict: "Write {} for an empty object.",
}


def new_id(data: QueryDict) -> str | None:
    return data.get("id", "").strip() or None


def refuse_problems(data: QueryDict, problems: list[str]) -> None:
    """Raise Invalid with a line for each problem, and for the new thread's id if it is no use."""
    if (id := new_id(data)) and not ID.fullmatch(id):
        problems = [*problems, f"Id: An id is {ID_RULE}."]
    if problems:
        raise Invalid("\n".join(problems))


class _StateFields(forms.Form):
    """A field for each key of the state, and one more that takes a whole object as JSON."""

    data: QueryDict
    engine_checks = False  # for a hosted graph's input, of which LangGraph takes nearly any

    def __init__(
        self, schema: StateSchema, state: dict[str, Any], secrets: Secrets, data: QueryDict | None
    ) -> None:
        super().__init__(data, label_suffix="")
        self.schema, self.state, self.secrets = schema, state, secrets
        self.shown = secrets.mask(state)
        self.keys: dict[str, str] = {}
        self.starts: dict[str, Any] = {}  # by key: the value in its field at first, or BLANK
        self.too_long: list[str] = []
        self.fields["json"] = Json()

    @property
    def by_key(self) -> list[forms.BoundField]:
        return [self[name] for name in self.keys]

    @property
    def one_by_one(self) -> list[tuple[str, list[forms.BoundField]]]:
        """For a page that wraps each field, so that it can renew those nobody has typed in."""
        return [(field.name, [field]) for field in self.by_key]

    def add_value(self, key: str) -> None:
        """A field that holds the key's value, and replaces it."""
        value = self.shown.get(key, BLANK)
        if value is not BLANK and (key not in self.state or _is_too_long(value)):
            self.too_long.append(key)
            return
        field = self.add(key, value)
        blank = getattr(field, "blank", BLANK)
        if value is BLANK:
            _say_when_empty(field, "Not set")
        elif blank is not BLANK:
            _say_when_empty(field, "Empty text" if blank == "" else "No value (null)")
        elif not isinstance(field, OneOf):
            _say_when_empty(field, _INSTEAD_OF_NOTHING.get(type(value), ""))

    def add(self, key: str, value: Any) -> forms.Field:
        root = self._schema_of(key) or {"type": _TYPES.get(type(value))}
        field = field_for(resolve(root, root), root, value)
        # Named by digest: a key can be any text, and the keys can change under an open form.
        name = f"field-{codec.digest(key).hex()[:8]}"
        field.label = plain(key)
        self.fields[name], self.keys[name], self.starts[key] = field, key, value
        return field

    def _schema_of(self, key: str) -> Schema:
        return json_schema_of(self.schema.types[key]) if key in self.schema.types else {}

    def read(self, *, fields_are_reduced: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields that were changed, and the object. Raises Invalid with all that is wrong."""
        self.is_valid()
        changed: dict[str, Any] = {}
        problems: list[str] = []
        for name, key in self.keys.items():
            try:
                if (value := self._changed_value(name, key)) is not BLANK:
                    changed[key] = value
                    problems += self._problems_in(key, value, fields_are_reduced)
            except (forms.ValidationError, Invalid) as error:
                problems.append(f"{self[name].label}: {error.message}")
        whole = self.cleaned_data.get("json", BLANK)
        whole = {} if whole is BLANK else whole
        problems += [f"{self['json'].label}: {each}" for each in self._problems_of_object(whole)]
        refuse_problems(self.data, problems)
        return changed, whole

    def _changed_value(self, name: str, key: str) -> Any:
        """BLANK if the field is as it started."""
        if name in self.errors:
            raise Invalid(str(self.errors[name][0]))
        if self.fields[name].widget.value_omitted_from_data(self.data, {}, name):
            return BLANK  # the page had no such field
        value, start = self.cleaned_data[name], self.starts[key]
        if start is BLANK:
            return BLANK if value == [] and name not in self.data else value
        if value is BLANK:
            instead = _INSTEAD_OF_NOTHING.get(type(start), "Write a value, or null.")
            raise Invalid(f"This cannot be left empty. {instead}")
        value = self.secrets.restore(value, self.state[key])
        return BLANK if codec.same(value, self.state[key]) else value

    def _problems_in(self, key: str, value: Any, reduced: bool) -> Iterator[str]:
        if self.engine_checks or (reduced and self.schema.has_own_reducer(key)):
            return
        # A transcript may be given in forms that its declared type does not describe.
        if key == "messages":
            return
        for path, words in plain_problems(self._schema_of(key), value):
            inner = (f"item {at + 1}" if isinstance(at, int) else at for at in path)
            yield self.secrets.mask(f"{', '.join([plain(key), *inner])}: {words}")

    def _problems_of_object(self, whole: Any) -> Iterator[str]:
        yield from map(str, self.errors.get("json", ()))
        if not isinstance(whole, dict):
            yield 'This must be an object, such as {"field": "value"}.'
            return
        known = {} if self.engine_checks else self.schema.types
        for key, value in whole.items():
            if known and key not in known:
                yield f"The state has no field {key!r}. {suggest(key, known)}"
            else:
                yield from self._problems_in(key, value, reduced=True)


def _is_too_long(value: Any) -> bool:
    return len(codec.encode(value)) > LONGEST_EDITED


def _say_when_empty(field: forms.Field, meaning: str) -> None:
    if isinstance(field, OneOf):
        field.offer_unset(meaning)
    elif meaning and isinstance(field, forms.CharField):
        field.widget.attrs["placeholder"] = meaning


class InputForm(_StateFields):
    """Text for an agent, or fields for a graph. A follow-up's start at the thread's `state`."""

    def __init__(
        self,
        agent: Offered,
        data: QueryDict | None = None,
        state: dict[str, Any] | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        self.takes_text = engine_for(agent).takes_text(agent)
        schema = StateSchema() if self.takes_text else state_schema(agent)
        super().__init__(schema, schema.initial | (state or {}), secrets or Secrets(), data)
        self.engine_checks = agent.engine != NATIVE
        self.fields["json"].label = "Input as JSON"
        self.fields["json"].help_text = "An object. Its keys outrank the fields above."
        self.uploads = (
            {"": Upload("files", "Attach files")} if isinstance(agent.target, Agent) else {}
        )
        for key, hint in schema.types.items():
            if agent.engine == NATIVE and (upload := Upload.for_state(key, hint)):
                self.uploads[key] = upload
            elif key in schema.reducers:
                self._add_to_reducer(key)
            else:
                self.add_value(key)

    def _add_to_reducer(self, key: str) -> None:
        """The field starts empty, because what it holds would be added a second time."""
        field = self.add(key, BLANK)
        _say_when_empty(field, "Nothing is added")
        if held := self.shown.get(key):
            how = "added to" if self.schema.reducers[key] is operator.add else "merged with"
            words = f"This is {how} what the field holds: {plain(glance(held))}"
            field.help_text = f"{field.help_text} {words}".strip()

    def input(self, files: MultiValueDict[str, UploadedFile] | None = None) -> Any:
        sent = files or MultiValueDict()
        attached = {key: each.read(sent.getlist(each.name)) for key, each in self.uploads.items()}
        if not self.takes_text:
            values, whole = self.read(fields_are_reduced=True)
            for key, found in attached.items():
                if found:
                    values[key] = found if self.uploads[key].several else found[0]
            return values | whole
        text = text_of(self.data, "text")
        found = attached.get("", [])
        refuse_problems(self.data, [] if text.strip() or found else ["Write a message first."])
        return [*found, text] if found else text  # a model does best with the files first


class StateForm(_StateFields):
    """Fields to overwrite the current state, and a JSON update that goes through the reducers."""

    def __init__(
        self,
        schema: StateSchema,
        state: dict[str, Any],
        secrets: Secrets,
        data: QueryDict | None = None,
    ) -> None:
        super().__init__(schema, state, secrets, data)
        self.fields["json"].label = "Update"
        self.fields["json"].help_text = "A JSON object, merged as a node's writes would be."
        for key in {**self.shown, **schema.types}:
            self.add_value(key)

    def change(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The update, and the replacement: only the fields that were changed."""
        replace, update = self.read(fields_are_reduced=False)
        if not (update or replace):
            raise Invalid("Nothing was changed.")
        return update, replace
