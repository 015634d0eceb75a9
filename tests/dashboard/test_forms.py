"""Forms made from values and schemas give back exactly what they were given."""

import pytest
from django.http import QueryDict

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
    assert repr(EditForm(request, sent).arguments()) == repr(ARGUMENTS)


def test_nested_objects_become_fields_and_a_looping_schema_ends():
    place = {"properties": {"city": {"type": "string"}}, "required": ["city"]}
    schema = {
        "$defs": {"Place": place, "Loop": {"$ref": "#/$defs/Loop"}},
        "properties": {"to": {"$ref": "#/$defs/Place"}, "more": {"$ref": "#/$defs/Loop"}},
        "required": ["to"],
    }
    form = answer_form(question(schema), posted({"answer-0": "Oslo", "answer-1": "[1]"}))
    assert [field.label for field in form] == ["To: City", "More (optional)"]
    assert form.answer() == {"to": {"city": "Oslo"}, "more": [1]}


@pytest.mark.parametrize(("typed", "answer"), [("go on", "go on"), ('{"a": 1}', {"a": 1})])
def test_with_no_schema_the_answer_is_text_or_json(typed, answer):
    assert answer_form(question(None), posted({"answer-0": typed})).answer() == answer


@pytest.mark.parametrize("typed", ["", "NaN", "{", "[" * 100_000], ids=len)
def test_what_is_not_json_is_refused_by_name(typed):
    with pytest.raises(Invalid, match=r"^Answer: "):
        answer_form(question({"type": "array"}), posted({"answer-0": typed})).answer()
