"""Forms made from values and schemas give back exactly what they were given."""

from typing import Literal

import pytest
from django.http import QueryDict
from pydantic import BaseModel, Field

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.inbox.forms import EditForm, answer_form
from reviewhub.refusals import Invalid

ARGUMENTS = {
    "empty": "",
    "padded": "\n two lines\n here \n",
    "windows": "a\r\nb",
    "hidden": "a\u202e\x00b",
    "digits": "12",
    "huge": 2**70,
    "whole": 2.0,
    "nothing": None,
    "flag": False,
    "nested": {"a": [1, "2"]},
}


def posted(fields):
    data = QueryDict(mutable=True)
    # Browsers send line breaks as CRLF.
    data.update({name: text.replace("\n", "\r\n") for name, text in fields.items()})
    return data


def question(schema):
    return ApprovalRequest(kind="question", mode="form", offers=["answer"], schema=schema)


def test_arguments_that_nobody_touched_come_back_unchanged():
    types = {"huge": "integer", "whole": "number", "flag": "boolean", "left_out": "string"}
    schema = {"properties": {name: {"type": kind} for name, kind in types.items()}}
    request = ApprovalRequest(arguments=ARGUMENTS, schema=schema)
    sent = posted({field.html_name: field.value() for field in EditForm(request)})
    assert repr(EditForm(request, sent).value()) == repr(ARGUMENTS)


def test_nested_objects_become_fields_and_a_looping_schema_ends():
    place = {"properties": {"city": {"type": "string"}}, "required": ["city"]}
    schema = {
        "$defs": {"Place": place, "Loop": {"$ref": "#/$defs/Loop"}},
        "properties": {"to": {"$ref": "#/$defs/Place"}, "more": {"$ref": "#/$defs/Loop"}},
        "required": ["to"],
    }
    form = answer_form(question(schema), posted({"answer-0": "Oslo"}))
    assert [field.label for field in form] == ["To: City", "More (optional)"]
    assert form.value() == {"to": {"city": "Oslo"}}
    with pytest.raises(Invalid, match="its schema cannot be applied"):
        answer_form(question(schema), posted({"answer-0": "Oslo", "answer-1": "[1]"})).value()


@pytest.mark.parametrize(("typed", "answer"), [("go on", "go on"), ('{"a": 1}', {"a": 1})])
def test_with_no_schema_the_answer_is_text_or_json(typed, answer):
    assert answer_form(question(None), posted({"answer-0": typed})).value() == answer


@pytest.mark.parametrize("typed", ["", "NaN", "{", "[" * 100_000], ids=len)
def test_what_is_not_json_is_refused_by_name(typed):
    with pytest.raises(Invalid, match=r"^Answer: "):
        answer_form(question({"type": "array"}), posted({"answer-0": typed})).value()


class Address(BaseModel):
    city: str = Field(min_length=2)


class Order(BaseModel):
    name: str = Field(title="Full name")
    amount: float = Field(gt=0)
    count: int = 2
    ship_to: Address
    bill_to: Address
    remark: str | None = None
    code: str | None = Field("X1", pattern="^X")
    sizes: list[int] = []
    speed: Literal["slow", "fast"] | None = None
    extras: list[Literal["box", "card"]] = ["card"]


def order_form(**typed):
    """The form as a browser would send it, with `typed` in the fields of those labels."""
    request = question(Order.model_json_schema())
    data = QueryDict(mutable=True)
    for field in answer_form(request):
        value = typed.get(field.label.split()[0].strip(":").lower(), field.value())
        data.setlist(field.html_name, value if isinstance(value, list) else [value or ""])
    return answer_form(request, data)


def test_every_problem_is_named_at_once_by_its_label():
    with pytest.raises(Invalid) as refusal:
        order_form(amount="0", count="two", ship="O", code="Y", sizes='[1, "L"]').value()
    assert refusal.value.message.splitlines() == [
        "Full name: Fill this in.",
        "Amount: Enter more than 0.",
        "Count: Enter a number.",
        "Ship to: City: Enter 2 or more characters.",
        "Bill to: City: Fill this in.",
        "Code: This must match the pattern ^X.",
        "Sizes, item 2: Enter a whole number.",
    ]


def test_an_empty_field_says_what_will_be_sent_and_that_is_sent():
    form = order_form(full="Li", amount=".5", count="", ship="Oslo", bill="Oslo", code="")
    said = {field.label: field.field.widget.attrs.get("placeholder") for field in form}
    assert said["Count (optional)"] == "Left out, so the default is used: 2"
    assert said["Remark (optional)"] == "Left out"
    assert said["Code (optional)"] == "No value: null is sent"
    assert form.value() == {
        "name": "Li",
        "amount": 0.5,
        "ship_to": {"city": "Oslo"},
        "bill_to": {"city": "Oslo"},
        "code": None,
        "sizes": [],
        "extras": ["card"],
    }


@pytest.mark.parametrize(
    "kind", [{"anyOf": [{"type": "string"}, {"type": "null"}]}, {"type": ["string", "null"]}]
)
@pytest.mark.parametrize(
    ("was", "typed", "sent"),
    [(None, "call first", "call first"), (None, "", None), ("x", "", None), ("", "", "")],
)
def test_an_optional_text_takes_plain_text(kind, was, typed, sent):
    request = ApprovalRequest(arguments={"note": was}, schema={"properties": {"note": kind}})
    assert EditForm(request, posted({"edit-0": typed})).value() == {"note": sent}


@pytest.mark.parametrize(
    ("typed", "number"),
    [(".5", 0.5), ("5.", 5.0), ("+5", 5), ("007", 7), (" −2 ", -2), ("５０", 50), ("1e3", 1000.0)],
)
def test_a_number_is_read_as_people_type_it(typed, number):
    answer = answer_form(question({"type": "number"}), posted({"answer-0": typed})).value()
    assert repr(answer) == repr(number)


@pytest.mark.parametrize(
    "typed", ["1,500", "true", "1e999", "1_0", "2²", "5 kg", "9" * 5000], ids=len
)
def test_what_only_looks_like_a_number_is_refused(typed):
    with pytest.raises(Invalid, match=r"^Answer: Enter a number"):
        answer_form(question({"type": "number"}), posted({"answer-0": typed})).value()


def test_a_number_too_large_for_json_is_refused_in_words():
    request = ApprovalRequest(arguments={"sizes": [1]}, schema={"properties": {"sizes": {}}})
    with pytest.raises(Invalid, match=r"sizes: This is not valid JSON: 1e999 is too large\."):
        EditForm(request, posted({"edit-0": "[1e999]"})).value()


def edited(arguments, *typed):
    sent = posted({f"edit-{at}": text for at, text in enumerate(typed)})
    return EditForm(ApprovalRequest(arguments=arguments), sent).value()


def test_with_no_schema_a_number_stays_a_number_and_a_list_is_explained():
    assert edited({"amount": 120}, ".5") == {"amount": 0.5}
    with pytest.raises(Invalid, match=r"tags: .* line 1, character 1\. .* a list in brackets"):
        edited({"tags": []}, "vip, 2024")


def test_enter_at_the_end_of_a_one_line_text_adds_nothing():
    sent = edited({"order": "A", "file": "a\nb"}, "E-1\n", "a\nb\n")
    assert sent == {"order": "E-1", "file": "a\nb\n"}
