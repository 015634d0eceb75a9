"""Claude Code's `AskUserQuestion` as a question card, and the card's answer as the tool's input."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.integrations.outside.masking import mask_beside
from reviewhub.integrations.outside.models import CLAUDE_CODE, OutsideCall
from reviewhub.runtime.basics.obvious_secrets import mask
from reviewhub.runtime.gate.cards import Approver, Card
from reviewhub.runtime.gate.effects.claude_tools import QUESTION
from reviewhub.runtime.gate.judge import Ask

_TEXT = {"type": "string", "pattern": r"\S"}
# Claude Code reports these as its user's words, and the model could have filled them in itself.
_USERS_PART = ("answers", "annotations")


class Option(BaseModel):
    label: str = Field(pattern=r"\S")
    description: str = ""
    preview: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_label(cls, given: Any) -> Any:
        return {"label": given} if isinstance(given, str) else given


class Question(BaseModel):
    text: str = Field(alias="question", pattern=r"\S")
    header: str = ""
    options: list[Option] = Field([], max_length=50)
    multiple: bool = Field(False, alias="multiSelect")


_QUESTIONS = TypeAdapter[list[Question]](Annotated[list[Question], Field(max_length=20)])


def read(arguments: dict[str, Any]) -> list[Question]:
    """Empty if the input has another shape, in which case the call gets an ordinary card."""
    try:
        # Older versions ask one question, whose fields are the arguments themselves.
        questions = _QUESTIONS.validate_python(arguments.get("questions", [arguments]))
    except ValidationError:
        return []
    # Answers go by their question's text.
    return questions if len({each.text for each in questions}) == len(questions) else []


def card(call: OutsideCall, verdict: Ask) -> Card | None:
    """None if the call needs an ordinary card."""
    if (call.protocol, call.tool) != (CLAUDE_CODE, QUESTION):
        return None
    # Any one reviewer may answer a question, so an answer cannot meet a rule that asks for more.
    if verdict.ruling and not verdict.ruling.terms.met_by([Approver("anyone")]):
        return None
    shown = mask(call.arguments)
    if not (questions := read(shown)):
        return None
    # Two options that differ only in a masked secret could not be told apart.
    if any(len({o.label for o in each.options}) < len(each.options) for each in questions):
        return None
    return Card(
        "question",
        "gate",
        ("answer", "allow_once", "deny"),  # allow_once leaves the question to Claude Code's user
        call.tool,
        shown,
        mask(call.details),
        "low",
        note=mask_beside(call.arguments, verdict.note),
        question="\n".join(each.text for each in questions),
        mode="form",
        schema={
            "type": "object",
            "properties": {each.text: _answer_schema(each) for each in questions},
            "required": [each.text for each in questions],
            "additionalProperties": False,
        },
    )


def on_card(request: ApprovalRequest) -> list[Question]:
    """Empty for any request but one that `card` made."""
    ours = request.thread_id is None and (request.kind, request.tool) == (Kind.QUESTION, QUESTION)
    return read(request.arguments) if ours else []


def with_answers(arguments: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    """The input with which Claude Code passes a card's answer on to Claude."""
    answers = {}
    for question in read(arguments):
        # The card showed the questions and their options masked.
        labels = {mask(option.label): option.label for option in question.options}
        given = answer[mask(question.text)]
        if isinstance(given, str):
            answers[question.text] = labels.get(given, given)
        else:
            answers[question.text] = _joined([labels.get(each, each) for each in given])
    asked = {name: value for name, value in arguments.items() if name not in _USERS_PART}
    return asked | {"answers": answers}


def _answer_schema(question: Question) -> dict[str, Any]:
    """The options are only examples, since Claude Code always offers "Other"."""
    one = _TEXT | {"examples": [option.label for option in question.options]}
    several = {"type": "array", "items": one, "minItems": 1, "uniqueItems": True}
    return {"title": question.header or question.text, **(several if question.multiple else one)}


def _joined(choices: list[str]) -> str:
    """Claude Code splits the text at its commas, except inside quotes."""
    return ", ".join(
        json.dumps(each, ensure_ascii=False) if ", " in each or '"' in each else each
        for each in choices
    )
