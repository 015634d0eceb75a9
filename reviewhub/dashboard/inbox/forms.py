"""The forms on a card: edited arguments and each kind of answer.

They turn fields into JSON, and name by its label each that is wrong. `decide` has the last word.
"""

from typing import Any

from django import forms
from django.http import QueryDict

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.inbox.fields import (
    BLANK,
    AnyValue,
    Asked,
    JsonOrText,
    Schema,
    field_for,
    resolve,
    say_what_empty_means,
)
from reviewhub.integrations.outside import claude_questions
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.schemas import Path, plain_problems
from reviewhub.runtime.basics.secrets import MASK

DEEPEST = 3
_KEEP_THE_MASK = "The dots stand for a secret. Leave them as they were, or replace them all."


class ValueForm(forms.Form):
    """Fields that are named by position, since a JSON key can be any text."""

    schema: Schema  # of the whole value; empty if there is none to check it against

    def __init__(self, request: ApprovalRequest, data: QueryDict | None, prefix: str) -> None:
        super().__init__(data, prefix=prefix, auto_id=f"%s-{request.public_id}", label_suffix="")
        self.paths: dict[str, Path] = {}

    def add(self, path: Path, field: forms.Field, label: str, description: object = "") -> None:
        name = str(len(self.fields))
        field.label = plain(label)
        field.help_text = plain(f"{description or ''} {field.help_text}".strip())
        self.fields[name], self.paths[name] = field, path

    def value(self) -> Any:
        """What the fields hold together. Raises Invalid, with a line for each thing to mend."""
        unreadable = {self.paths[name]: errors[0] for name, errors in self.errors.items()}
        value = self._assemble()
        problems = list(unreadable.items())
        if value is BLANK:
            problems = problems or [((), "Fill this in.")]
        else:
            problems += [each for each in self._problems_in(value) if each[0] not in unreadable]
        if problems:
            lines = sorted((*self._field_at(path), words) for path, words in problems)
            raise Invalid("\n".join(f"{label}{words}" for _, label, words in lines))
        return value

    def _problems_in(self, value: Any) -> list[tuple[Path, str]]:
        return plain_problems(self.schema, value) if self.schema else []

    def _assemble(self) -> Any:
        whole: dict[Any, Any] = {}
        for name, path in self.paths.items():
            value = self.cleaned_data.get(name, BLANK)
            if not path:
                return value
            holder = whole
            for step in path[:-1]:
                holder = holder.setdefault(step, {})
            if value is not BLANK:
                holder[path[-1]] = value
        return whole

    def _field_at(self, path: Path) -> tuple[int, str]:
        """The position of the field that holds this place, and the words that name the place."""
        for position, (name, own) in enumerate(self.paths.items()):
            if path[: len(own)] == own:
                inner = [f"item {at + 1}" if isinstance(at, int) else at for at in path[len(own) :]]
                label = str(self[name].label).removesuffix(" (optional)")
                return position, f"{', '.join([label, *inner])}: "
        return len(self.paths), f"{', '.join(map(str, path))}: " if path else ""


class EditForm(ValueForm):
    """A field for each argument, filled in with what the card shows."""

    def __init__(self, request: ApprovalRequest, data: QueryDict | None = None) -> None:
        super().__init__(request, data, "edit")
        self.schema, self.shown = request.schema or {}, request.arguments
        described = self.schema.get("properties", {})
        for name in {**request.arguments, **described}:
            schema = resolve(described.get(name), self.schema)
            field = field_for(schema, self.schema, request.arguments.get(name, BLANK))
            say_what_empty_means(field, schema, required=name in self.schema.get("required", ()))
            self.add((name,), field, name, schema.get("description"))

    def _problems_in(self, value: Any) -> list[tuple[Path, str]]:
        # A secret's mask need not fit the schema. `decide` checks the secret itself.
        masked = {name for name, item in value.items() if MASK in codec.encode(item)}
        found = [each for each in super()._problems_in(value) if masked.isdisjoint(each[0][:1])]
        damaged = [name for name in value if _damages_a_mask(self.shown.get(name), value[name])]
        return [*found, *(((name,), _KEEP_THE_MASK) for name in damaged)]


def _damages_a_mask(shown: Any, typed: Any) -> bool:
    """Part of a mask would be sent as dots, and text beside a whole secret would be added to it."""
    dot = MASK[0]
    if shown == MASK:
        return typed != MASK and dot in codec.encode(typed)
    before, after = (codec.encode(each) for each in (shown, typed))
    stray_before, stray_after = (text.replace(MASK, "").count(dot) for text in (before, after))
    return after.count(MASK) < before.count(MASK) and stray_after > stray_before


class AnswerForm(ValueForm):
    """The form of an interrupt, made from its schema. With none, the person says the type."""

    def __init__(
        self, request: ApprovalRequest, data: QueryDict | None = None, label: str = "Answer"
    ) -> None:
        super().__init__(request, data, "answer")
        questions = claude_questions.on_card(request)
        self.schema = (request.mode == "form" and not questions and request.schema) or {}
        for question in questions or ():
            self.add((question.text,), Asked(question), question.text)
        if self.schema:
            self._add_fields(resolve(self.schema, self.schema), (), label)
        elif request.source == "interrupt":
            self.add((), AnyValue(), label)
        elif not questions:
            self.add((), JsonOrText(), label)

    def _add_fields(self, schema: Schema, path: Path, label: str, required: bool = True) -> None:
        if not (schema.get("properties") and required and len(path) < DEEPEST):
            default = schema.get("default")
            if default is None:
                default = None if required and schema.get("nullable") else BLANK
            field = field_for(schema, self.schema, default)
            say_what_empty_means(field, schema, required=required)
            self.add(
                path, field, label + ("" if required else " (optional)"), schema.get("description")
            )
            return
        for name, inner in schema["properties"].items():
            described = resolve(inner, self.schema)
            # Behind a reference, the title names the type, which two fields may share.
            own_title = inner.get("title") if isinstance(inner, dict) else None
            title = own_title or name.replace("_", " ").capitalize()
            needed = name in schema.get("required", ())
            self._add_fields(
                described, (*path, name), f"{label}: {title}" if path else title, needed
            )


def answer_form(request: ApprovalRequest, data: QueryDict | None = None) -> AnswerForm | None:
    """None where the answer is a choice, plain text, or carries no value."""
    if "answer" not in request.offers or request.mode not in ("", "form"):
        return None
    if request.kind == Kind.UNKNOWN_OUTCOME:
        return AnswerForm(request, data, "If it did take effect, the result to give the agent")
    return None if request.source == "repeat" else AnswerForm(request, data)


def chosen_answer(request: ApprovalRequest, data: QueryDict) -> str | list[str]:
    """The answer to a question that was put with options, or for free text."""
    written = text_of(data, "written")
    if request.mode == "text":
        return written
    options = {str(at): option for at, option in enumerate(request.options)} | {"other": written}
    choices = data.getlist("choice")
    if not options.keys() >= set(choices):
        raise Invalid("That is not one of the options.")
    if "other" in choices and not written.strip():
        raise Invalid("Write your own answer beside Other.")
    if request.mode == "multiple":
        return [options[choice] for choice in choices]
    if len(choices) != 1:
        raise Invalid("Choose one of the options.")
    return options[choices[0]]


def text_of(data: QueryDict, name: str) -> str:
    return str(data.get(name, "")).replace("\r\n", "\n")
