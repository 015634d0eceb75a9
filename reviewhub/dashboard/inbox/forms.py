"""The forms on a card: edited arguments and each kind of answer.

They only turn fields into JSON. Whether a value is acceptable is for `decide` to say.
"""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.http import QueryDict

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.inbox.fields import BLANK, Asked, JsonOrText, Schema, field_for, resolve
from reviewhub.integrations.outside import claude_questions
from reviewhub.refusals import Invalid

Path = tuple[str, ...]
DEEPEST = 3


class ValueForm(forms.Form):
    """Fields that are named by position, since a JSON key can be any text."""

    def __init__(self, request: ApprovalRequest, data: QueryDict | None, prefix: str) -> None:
        super().__init__(data, prefix=prefix, auto_id=f"%s-{request.public_id}", label_suffix="")
        self.paths: dict[str, Path] = {}

    def add(self, path: Path, field: forms.Field, label: str, description: object = "") -> None:
        name = str(len(self.fields))
        field.label = plain(label)
        field.help_text = plain(f"{description or ''} {field.help_text}".strip())
        self.fields[name], self.paths[name] = field, path

    def values(self) -> Iterator[tuple[Path, Any]]:
        if not self.is_valid():
            problems = (f"{self[name].label}: {errors[0]}" for name, errors in self.errors.items())
            raise Invalid(" ".join(problems))
        return ((path, self.cleaned_data[name]) for name, path in self.paths.items())


class EditForm(ValueForm):
    """A field for each argument, filled in with what the card shows."""

    def __init__(self, request: ApprovalRequest, data: QueryDict | None = None) -> None:
        super().__init__(request, data, "edit")
        root = request.schema or {}
        described = root.get("properties", {})
        for name in {**request.arguments, **described}:
            schema = resolve(described.get(name), root)
            field = field_for(schema, root, request.arguments.get(name, BLANK))
            self.add((name,), field, name, schema.get("description"))

    def arguments(self) -> dict[str, Any]:
        return {name: value for (name,), value in self.values() if value is not BLANK}


class AnswerForm(ValueForm):
    """The form of an interrupt, made from its schema; with none, one field for any value."""

    def __init__(
        self, request: ApprovalRequest, data: QueryDict | None = None, label: str = "Answer"
    ) -> None:
        super().__init__(request, data, "answer")
        self.root = (request.mode == "form" and request.schema) or {}
        if questions := claude_questions.on_card(request):
            for question in questions:
                self.add((question.text,), Asked(question), question.text)
        elif self.root:
            self._add_fields(resolve(self.root, self.root), (), label)
        else:
            self.add((), JsonOrText(), label)

    def _add_fields(self, schema: Schema, path: Path, label: str, required: bool = True) -> None:
        if not (schema.get("properties") and required and len(path) < DEEPEST):
            default = schema.get("default")
            field = field_for(schema, self.root, BLANK if default is None else default)
            self.add(
                path, field, label + ("" if required else " (optional)"), schema.get("description")
            )
            return
        for name, inner in schema["properties"].items():
            described = resolve(inner, self.root)
            title = described.get("title") or name.replace("_", " ").capitalize()
            needed = name in schema.get("required", ())
            self._add_fields(
                described, (*path, name), f"{label}: {title}" if path else title, needed
            )

    def answer(self) -> Any:
        answer: dict[str, Any] = {}
        for path, value in self.values():
            if not path:
                if value is BLANK:
                    raise Invalid(f"{self['0'].label}: fill this in first.")
                return value
            holder = answer
            for step in path[:-1]:
                holder = holder.setdefault(step, {})
            if value is not BLANK:
                holder[path[-1]] = value
        return answer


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
