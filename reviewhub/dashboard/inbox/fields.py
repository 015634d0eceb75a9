"""One form field for one value, chosen by the value's JSON Schema."""

import json
from typing import Any

from django import forms

from reviewhub.dashboard.display.text import escape_hidden, plain
from reviewhub.dashboard.display.values import as_json
from reviewhub.integrations.outside.claude_questions import Question

Schema = dict[str, Any]
BLANK: Any = object()  # nothing was filled in, which is not the same as null
MOST_RADIOS = 6


def resolve(schema: Any, root: Schema) -> Schema:
    """The schema with local references followed, and "X or null" reduced to X."""
    for _ in range(10):  # references may loop
        if not isinstance(schema, dict):
            break
        rest = {key: item for key, item in schema.items() if key not in ("$ref", "anyOf")}
        branches = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
        if "$ref" in schema:
            inner: Any = root
            for step in str(schema["$ref"]).split("/")[1:]:
                inner = inner.get(step) if isinstance(inner, dict) else None
        elif len(branches) == 1:
            inner = branches[0]
        else:
            return schema
        schema = {**inner, **rest} if isinstance(inner, dict) else None
    return {}


def field_for(schema: Schema, root: Schema, value: Any = BLANK) -> forms.Field:
    """A field that starts at `value`. If none of the plain kinds can hold it, it is JSON."""
    kind = schema.get("type")
    choices = [True, False] if kind == "boolean" else schema.get("enum")
    if isinstance(choices, list) and (value is BLANK or value in choices):
        return OneOf(choices, value)
    items = resolve(schema.get("items"), root) if kind == "array" else {}
    if isinstance(items.get("enum"), list) and (value is BLANK or value == []):
        return SomeOf(items["enum"])
    if kind in ("integer", "number") and (value is BLANK or type(value) in (int, float)):
        return Number(value)
    # A text box would hide, or drop, the characters that JSON spells out.
    is_text = kind == "string" if value is BLANK else plain(value) == value
    return Text(value, schema) if is_text else Json(value)


def _box(text: str, **attrs: str) -> forms.Textarea:
    rows = sum(1 + len(line) // 90 for line in text.split("\n"))
    return forms.Textarea({"rows": min(rows, 14), **attrs})


class Text(forms.CharField):
    def __init__(self, value: Any, schema: Schema) -> None:
        text = "" if value is BLANK else value
        dated = value is BLANK and schema.get("format") == "date"
        widget = forms.DateInput({"type": "date"}) if dated else _box(text)
        super().__init__(initial=text, widget=widget, strip=False, required=False)
        self.blank = BLANK if value is BLANK else ""

    def clean(self, value: Any) -> Any:
        return super().clean(value).replace("\r\n", "\n") or self.blank


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


class Json(forms.CharField):
    hint = "As JSON."

    def __init__(self, value: Any = BLANK) -> None:
        text = "" if value is BLANK else escape_hidden(as_json(value))
        widget = _box(text or "\n", spellcheck="false", **{"class": "mono"})
        super().__init__(initial=text, widget=widget, required=False, help_text=self.hint)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        return self.parse(text) if text else BLANK

    def parse(self, text: str) -> Any:
        try:
            return parse_json(text)
        except ValueError as error:
            raise forms.ValidationError(f"This is not valid JSON: {error}.") from None


class JsonOrText(Json):
    hint = "Plain text, or JSON."

    def parse(self, text: str) -> Any:
        try:
            return parse_json(text)
        except ValueError:
            return text.replace("\r\n", "\n")


class Number(Json):
    """Read as JSON, so that a large integer keeps every digit."""

    hint = ""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.widget = forms.TextInput({"inputmode": "decimal"})

    def parse(self, text: str) -> Any:
        try:
            return parse_json(text)
        except ValueError:
            raise forms.ValidationError("Enter a number.") from None


def _numbered(values: list[Any]) -> list[tuple[str, str]]:
    """Choices are sent by position, so that any JSON value comes back as it was."""
    return [(str(at), plain(_name(value))) for at, value in enumerate(values)]


def _name(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class OneOf(forms.ChoiceField):
    def __init__(self, values: list[Any], value: Any) -> None:
        few = len(values) <= MOST_RADIOS
        super().__init__(
            choices=_numbered(values) if few else [("", "Choose…"), *_numbered(values)],
            widget=forms.RadioSelect if few else forms.Select,
            initial=None if value is BLANK else str(values.index(value)),
            required=False,
        )
        self.values = values

    def clean(self, value: Any) -> Any:
        chosen = super().clean(value)
        return self.values[int(chosen)] if chosen else BLANK


class SomeOf(forms.MultipleChoiceField):
    def __init__(self, values: list[Any]) -> None:
        widget = forms.CheckboxSelectMultiple
        super().__init__(choices=_numbered(values), widget=widget, required=False)
        self.values = values

    def clean(self, value: Any) -> Any:
        return [self.values[int(chosen)] for chosen in super().clean(value)]


class OptionsOrOther(forms.Widget):
    """Reads the ticked options, and the text beside Other. `inbox/fields.html` draws them."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> tuple[list[str], str]:
        return data.getlist(name), data.get(f"{name}-written", "")


class Asked(forms.Field):
    """The answer to one of Claude Code's questions."""

    widget = OptionsOrOther

    def __init__(self, question: Question) -> None:
        super().__init__(required=False)
        self.question = question

    def clean(self, value: tuple[list[str], str]) -> str | list[str]:
        ticked, written = value
        labels = {str(at): option.label for at, option in enumerate(self.question.options)}
        ticked = ticked if labels else ["other"]
        labels["other"] = written.replace("\r\n", "\n").strip()
        if not ticked or not labels.keys() >= set(ticked):
            raise forms.ValidationError("Choose one of the options.")
        if "other" in ticked and not labels["other"]:
            raise forms.ValidationError("Write your own answer.")
        chosen = list(dict.fromkeys(labels[each] for each in ticked))
        return chosen if self.question.multiple else chosen[0]
