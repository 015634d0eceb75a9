import json
from typing import TypedDict

import pytest
from pydantic import BaseModel, create_model

from reviewhub import Agent, Tool, llm, tool
from tests.runtime.conftest import line
from tests.support import anthropic_rules as rules
from tests.support.anthropic_server import Failure, think, use


class State(TypedDict, total=False):
    answer: object


class Tree(BaseModel):
    children: list["Tree"]


class Box(BaseModel):
    höhe: int
    labels: dict[str, int] = {}


def wide(count, kind):
    return create_model("Wide", **{f"f{n}": kind for n in range(count)}).model_json_schema()


def holding(spec, **more):
    return {"type": "object", "properties": {"a": spec}, "required": ["a"], **more}


def asking(schema):
    def ask(state):
        found = llm("Fill it in", schema=schema)
        return {"answer": found.model_dump() if isinstance(found, BaseModel) else found}

    return line(State, ask=ask)


@pytest.mark.parametrize(
    ("schema", "value", "enforced"),
    [
        (Tree, {"children": [{"children": []}]}, False),
        (holding({"type": "array", "items": {"$ref": "#"}}), {"a": [{"a": []}]}, False),
        (wide(16, (str | None, None)), {}, True),
        (wide(17, (str | None, None)), {}, False),
        (wide(24, (int, 0)), {}, True),
        (wide(25, (int, 0)), {}, False),
        (
            holding({"$ref": "#/definitions/n"}, definitions={"n": {"type": "integer"}}),
            {"a": 1},
            True,
        ),
        (holding({"type": "integer"}, additionalProperties=True), {"a": 1, "b": 2}, False),
        (holding(True), {"a": [1]}, False),
        (tuple[int, str], [1, "a"], False),
        (Box, {"höhe": 1, "labels": {}}, False),
    ],
)
def test_a_schema_that_the_api_refuses_is_asked_for_in_words(play, server, schema, value, enforced):
    t = play(asking(schema), "7", f"```json\n{json.dumps(value)}\n```", input={})
    assert (t.state["answer"], "output_config" in server.requests[0]) == (value, enforced)


def test_a_schema_that_the_api_finds_too_complex_is_asked_for_in_words(play, server):
    refusal = Failure(400, "invalid_request_error", "Schema is too complex for compilation.")
    assert play(asking(list[int]), refusal, "[1]", input={}).state["answer"] == [1]
    assert ["output_config" in request for request in server.requests] == [True, False]


def test_names_that_the_api_refuses_are_mapped_there_and_back(play, server, runs):
    @tool
    def pack(größe: int, boxes: list[Box], grosse: str = "") -> None:
        runs.append((größe, boxes, grosse))

    def answer(request):
        if len(request["messages"]) > 1:
            return "done"
        schema = request["tools"][0]["input_schema"]
        (size, _), (height,) = schema["required"], schema["$defs"]["Box"]["required"]
        box = {height: 2, "labels": {"hohe": 1}}
        return [use("pack", **{size: 1}, boxes=[box], grosse="kept"), think("hm")]

    t = play(Agent("a", instructions="", tools=[pack]), Failure(400))
    server.reset(answer)
    assert t.retry().pending[0].arguments["größe"] == 1
    assert t.pending[0].allow_once().status == "done"
    assert runs == [(1, [Box(höhe=2, labels={"hohe": 1})], "kept")]


def test_any_tool_from_a_schema_is_sent_in_a_form_that_the_api_takes(play, server):
    names = ["$filter", "a b", "x" * 65, "properties"]
    schema = {
        "properties": {name: {"type": "string"} for name in names},
        "anyOf": [{"required": ["a b"]}],
    }
    odd = Tool.from_schema("odd", "", schema, lambda **given: given)
    assert play(Agent("a", instructions="", tools=[odd]), "done").status == "done"
    assert len(server.requests[0]["tools"][0]["input_schema"]["properties"]) == 4


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (holding({"$ref": "#/$defs/n"}, **{"$defs": {"n": {"$ref": "#/$defs/n"}}}), "recursive"),
        (holding({"$ref": "#/definitions/n"}), "cannot resolve"),
        (wide(17, (str | None, None)), "union"),
        (wide(25, (int, 0)), "optional"),
        (Box.model_json_schema(), "property keys"),
    ],
)
def test_the_strict_server_knows_these_rules(schema, words):
    body = {"model": "m", "max_tokens": 1, "tools": [{"name": "t", "input_schema": schema}]}
    output = {"type": "json_schema", "schema": schema | {"additionalProperties": False}}
    with pytest.raises(rules.Invalid, match=words):
        rules.check(body | {"messages": [], "output_config": {"format": output}}, [])
