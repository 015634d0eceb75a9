"""One form field for one value, chosen by the value's JSON Schema."""

import json
import math
import re
import unicodedata
from typing import Any

from django import forms

from reviewhub.dashboard.display.text import escape_hidden, plain
from reviewhub.dashboard.display.values import as_json
from reviewhub.integrations.outside.claude_questions import Question

Schema = dict[str, Any]
BLANK: Any = object()  # nothing was filled in, which is not the same as null
MOST_RADIOS = 6
_KINDS = {bool: "boolean", int: "number", float: "number"}  # for a value that has no schema
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)


def resolve(schema: Any, root: Schema) -> Schema:
    """The schema with local references followed, and "X or null" reduced to a `nullable` X."""
    for _ in range(10):  # references may loop
        if not isinstance(schema, dict):
            break
        rest = {key: item for key, item in schema.items() if key not in ("$ref", "anyOf")}
        branches = schema.get("anyOf", [])
        if isinstance(schema.get("type"), list):
            branches = [{"type": each} for each in rest.pop("type")]
        if {"type": "null"} in branches:
            branches = [each for each in branches if each != {"type": "null"}]
            rest["nullable"] = True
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
    """A field that starts at `value`. If none of the plain kinds can hold it, it is JSON.

    Left empty, it gives BLANK, unless it started as text or as null: then it gives "" or null.
    """
    kind = schema.get("type") if schema else _KINDS.get(type(value))
    unset = value is BLANK or (value is None and bool(schema.get("nullable")))
    blank = None if schema.get("nullable") and value is not BLANK else BLANK
    choices = [True, False] if kind == "boolean" else schema.get("enum")
    if isinstance(choices, list) and (unset or value in choices):
        return OneOf(choices, value, blank)
    options = resolve(schema.get("items"), root).get("enum") if kind == "array" else None
    # Ticks cannot keep an order or a repeat, so a list that has either stays JSON.
    if isinstance(options, list) and (value is BLANK or _is_ticked_from(value, options)):
        return SomeOf(options, [] if value is BLANK else value)
    if kind in ("integer", "number") and (unset or type(value) in (int, float)):
        return Number(BLANK if unset else value, blank)
    # A text box would hide, or drop, the characters that JSON spells out.
    if kind == "string" if unset else plain(value) == value:
        emptied = "" if value == "" or (blank is BLANK and not unset) else blank
        return Text("" if unset else value, emptied, schema)
    return Json(value)


def _is_ticked_from(value: Any, options: list[Any]) -> bool:
    return isinstance(value, list) and value == [each for each in options if each in value]


def say_what_empty_means(field: forms.Field, schema: Schema, *, required: bool) -> None:
    """Show in an empty field what will be sent for it. An optional choice can be unset again."""
    blank, default = getattr(field, "blank", BLANK), schema.get("default", BLANK)
    if blank is not BLANK:
        meaning = "Empty text is sent" if blank == "" else "No value: null is sent"
    elif required:
        return
    elif default is BLANK or default is None:
        meaning = "Left out"
    else:
        meaning = f"Left out, so the default is used: {plain(_name(default))[:80] or 'empty text'}"
    if isinstance(field, OneOf):
        field.offer_unset(meaning)
    elif isinstance(field, forms.CharField):
        field.widget.attrs["placeholder"] = meaning


def _box(text: str, **attrs: str) -> forms.Textarea:
    rows = sum(1 + len(line) // 90 for line in text.split("\n"))
    return forms.Textarea({"rows": min(rows, 14), **attrs})


class Text(forms.CharField):
    def __init__(self, text: str, blank: Any, schema: Schema) -> None:
        # Without `min`, a browser takes the year "27" for the year 27.
        dated = not text and schema.get("format") == "date"
        widget = forms.DateInput({"type": "date", "min": "1000-01-01"}) if dated else _box(text)
        super().__init__(initial=text, widget=widget, strip=False, required=False)
        self.blank = blank

    def clean(self, value: Any) -> Any:
        text = super().clean(value).replace("\r\n", "\n")
        # People press Enter at the end of a field out of habit, and cannot see what it adds.
        return (text if "\n" in self.initial else text.rstrip("\n")) or self.blank


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number[:40]} is too large")
    return value


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse_constant, parse_float=_finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


class Json(forms.CharField):
    hint = "As JSON."

    def __init__(self, value: Any = BLANK) -> None:
        text = "" if value is BLANK else escape_hidden(as_json(value))
        widget = _box(text or "\n", spellcheck="false", **{"class": "mono"})
        super().__init__(initial=text, widget=widget, required=False, help_text=self.hint)
        self.blank = BLANK

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        return self.parse(text) if text else self.blank

    def parse(self, text: str) -> Any:
        try:
            return _parse_json(text)
        except json.JSONDecodeError as error:
            raise forms.ValidationError(
                f"This is not valid JSON, from line {error.lineno}, character {error.colno}. "
                'Text goes in double quotes, and a list in brackets: ["a", "b"].'
            ) from None
        except ValueError as error:
            raise forms.ValidationError(f"This is not valid JSON: {error}.") from None


class JsonOrText(Json):
    hint = "Plain text, or JSON."

    def parse(self, text: str) -> Any:
        try:
            return _parse_json(text)
        except ValueError:
            return text.replace("\r\n", "\n")


class Number(Json):
    """A whole number stays an integer, so that a large one keeps every digit."""

    hint = ""

    def __init__(self, value: Any, blank: Any = BLANK) -> None:
        super().__init__(value)
        self.widget, self.blank = forms.TextInput({"inputmode": "decimal"}), blank

    def parse(self, text: str) -> Any:
        # East Asian keyboards type wide digits, and word processors a longer minus.
        text = "".join(
            unicodedata.normalize("NFKC", each) if "！" <= each <= "～" else each
            for each in text.replace("−", "-")
        )
        if "," in text:  # 1,500 is one and a half in much of the world
            raise forms.ValidationError("Enter a number without commas, such as 1500 or 1.5.")
        if not _NUMBER.fullmatch(text) or len(text) > 300 or not math.isfinite(float(text)):
            raise forms.ValidationError("Enter a number.")
        return int(text) if text.lstrip("+-").isdecimal() else float(text)


def _numbered(values: list[Any]) -> list[tuple[str, str]]:
    """Choices are sent by position, so that any JSON value comes back as it was."""
    return [(str(at), plain(_name(value))) for at, value in enumerate(values)]


def _name(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class OneOf(forms.ChoiceField):
    def __init__(self, values: list[Any], value: Any, blank: Any = BLANK) -> None:
        few = len(values) <= MOST_RADIOS
        super().__init__(
            choices=_numbered(values) if few else [("", "Choose…"), *_numbered(values)],
            widget=forms.RadioSelect if few else forms.Select,
            initial=str(values.index(value)) if value in values else "",
            required=False,
        )
        self.values, self.blank = values, blank

    def offer_unset(self, label: str) -> None:
        self.choices = [*_numbered(self.values), ("", label)]

    def clean(self, value: Any) -> Any:
        chosen = super().clean(value)
        return self.values[int(chosen)] if chosen else self.blank


class SomeOf(forms.MultipleChoiceField):
    def __init__(self, values: list[Any], ticked: list[Any]) -> None:
        super().__init__(
            choices=_numbered(values),
            widget=forms.CheckboxSelectMultiple,
            initial=[str(values.index(each)) for each in ticked],
            required=False,
        )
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


class AnyValue(forms.Field):
    """A value of a type that the person chooses. To `if approved:`, the text "no" means yes."""

    widget = OptionsOrOther
    kinds = {"true": "Yes (true)", "false": "No (false)", "text": "Text", "json": "JSON"}

    def __init__(self) -> None:
        warning = "Code that only tests for yes or no takes any text as yes, even “no”."
        super().__init__(required=False, help_text=warning)

    def clean(self, value: tuple[list[str], str]) -> Any:
        chosen, written = value[0], value[1].replace("\r\n", "\n").strip()
        match chosen:
            case ["true" | "false"] if written:
                problem = "Yes and No send no text. Empty the box, or choose Text."
            case ["true" | "false" as word]:
                return word == "true"
            case ["text" | "json"] if not written:
                problem = "Write it in the box."
            case ["text"]:
                return written
            case ["json"]:
                return Json().parse(written)
            case _:
                problem = "Choose what to send: Yes, No, Text or JSON."
        raise forms.ValidationError(problem)
