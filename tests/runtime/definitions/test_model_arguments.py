"""A tool gets its pydantic models as pydantic would build them, and its card shows what runs."""

import dataclasses
from datetime import date
from typing import Annotated, Any, Literal, NotRequired
from uuid import UUID, uuid4

import pydantic
import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    Base64Str,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    RootModel,
    TypeAdapter,
    computed_field,
    field_serializer,
    field_validator,
    model_serializer,
)
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from reviewhub import Agent, Tool, tool
from reviewhub.runtime.basics import codec
from reviewhub.runtime.definitions.parameters import SignatureParameters
from reviewhub.testing import call, run
from tests.runtime.conftest import line, results


class State(TypedDict, total=False):
    done: bool


class Patch(BaseModel):
    name: str | None = None
    phone: str | None = None
    tags: list[str] = Field(default_factory=list)


class Aliased(BaseModel):
    plain: int = Field(0, alias="Plain")
    both: int = Field(0, validation_alias="in", serialization_alias="out")
    either: int = Field(0, validation_alias=AliasChoices("one", "other"))
    deep: int = Field(0, validation_alias=AliasPath("path", 1, "to"))


class Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="allow")
    first_name: str = ""
    born: date | None = None


class Hidden(BaseModel):
    token: str = Field(exclude=True)
    card: str = ""

    @field_serializer("card")
    def masked(self, card):
        return "****"

    @computed_field
    def length(self) -> int:
        return len(self.token)


class Flattened(BaseModel):
    amount: int

    @model_serializer
    def as_text(self):
        return f"{self.amount} euros"


class Encoded(BaseModel):
    inner: Json[list[int]]
    note: Base64Str


class Split(BaseModel):
    words: Annotated[list[str], BeforeValidator(str.split)]


class Nested(BaseModel):
    first: Patch = Patch(name="default")
    others: list[Hidden] = []
    by_day: dict[date, Patch] = {}


@dataclasses.dataclass
class Plain:
    patch: Patch
    count: int = 1
    worked_out: int = dataclasses.field(default=0, init=False)


@pydantic.dataclasses.dataclass
class Checked:
    size: int = Field(validation_alias="Size")


class Typed(TypedDict):
    patch: Patch
    size: NotRequired[Annotated[int, Field(validation_alias="Size")]]


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


CASES = [
    (Patch, {"phone": "1"}),
    (Patch, {"name": None}),
    (Patch | None, {}),
    (Aliased, {"Plain": 1, "in": 2, "other": 3, "path": [0, {"to": 4}]}),
    (Camel, {"first_name": "A", "born": "2001-02-03", "more": [1]}),
    (Hidden, {"token": "abc", "card": "4111"}),
    (Flattened, {"amount": 5}),
    (Encoded, {"inner": "[1]", "note": "SGk="}),
    (Split, {"words": "a b"}),
    (Nested, {"others": [{"token": "t"}], "by_day": {"2027-01-02": {"phone": "1"}}}),
    (list[Patch], [{"phone": "1"}, {"name": "A"}]),
    (RootModel[list[Hidden]], [{"token": "t"}]),
    (Plain, {"patch": {"phone": "1"}}),
    (Checked, {"Size": 3}),
    (Typed, {"patch": {"phone": "1"}, "Size": 3}),
    (Annotated[Cat | Dog, Field(discriminator="kind")], {"kind": "dog"}),
]


def taking(kind, runs):
    def update(value):
        runs.append(value)

    update.__annotations__ = {"value": kind}
    return tool(update)


def called(tool, **arguments):
    helper = Agent("a", instructions="", tools=[tool])
    return run(helper, "go", model=[call(tool, **arguments), "done"])


def in_full(value):
    if isinstance(value, BaseModel):
        return type(value), value.model_fields_set, in_full(dict(value))
    if dataclasses.is_dataclass(value):
        return type(value), in_full(vars(value))
    if isinstance(value, dict):
        return {key: in_full(item) for key, item in value.items()}
    return list(map(in_full, value)) if isinstance(value, list) else value


@pytest.mark.parametrize(("kind", "given"), CASES)
def test_the_body_gets_what_pydantic_builds_from_the_call_and_from_the_card(runs, kind, given):
    t = called(taking(kind, runs), value=given)
    shown = t.pending[0].arguments["value"]
    t.pending[0].allow_once()
    built = [TypeAdapter(kind).validate_json(codec.encode(each)) for each in (given, shown)]
    assert in_full(runs * 2) == in_full(built)


@pytest.mark.parametrize(("kind", "given"), [c for c in CASES if c[0] not in (Split, Typed)])
def test_an_instance_from_code_arrives_as_it_was(runs, kind, given):
    update, value = taking(kind, runs), TypeAdapter(kind).validate_json(codec.encode(given))
    t = run(line(State, a=lambda _: update(value)), {})
    assert (t.pending[0].allow_once().status, in_full(runs)) == ("done", [in_full(value)])


def test_an_instance_from_code_keeps_its_class_in_a_union_and_is_whole_as_a_dict(runs):
    pet, anything = taking(Cat | Dog, runs), taking(dict[str, Any], runs)
    t = run(line(State, a=lambda _: pet(Dog()) or anything(Patch(phone="1"))), {})
    t.pending[0].allow_once().pending[0].allow_once()
    assert runs == [Dog(), {"name": None, "phone": "1", "tags": []}]


def test_a_card_shows_converted_values_and_only_what_is_set_and_an_edit_adds_to_that(runs):
    t = called(taking(list[Hidden | Aliased], runs), value=[{"in": "2", "ignored": 1}])
    assert t.pending[0].arguments == {"value": [{"in": 2}]}
    t.pending[0].allow_once({"value": [{"in": 2, "Plain": 0}]})
    assert runs[0][0].model_fields_set == {"both", "plain"}


def test_a_default_that_changes_is_shown_and_run_at_any_depth(runs):
    class Stamp(BaseModel):
        id: UUID = Field(default_factory=uuid4)

    class Order(Patch):
        stamp: Stamp = Field(default_factory=Stamp)

    t = called(taking(Order, runs), value={})
    shown = t.pending[0].arguments["value"]
    t.pending[0].allow_once()
    assert shown == {"stamp": {"id": str(runs[0].stamp.id)}}


def test_a_models_validator_cannot_make_the_run_differ_from_the_card(runs):
    class Price(BaseModel):
        amount: int

        @field_validator("amount")
        def in_cents(cls, amount):
            return amount * 100

    t = called(taking(Price, runs), value={"amount": 5})
    assert ("changes each time" in results(t)[0]["content"], runs) == (True, [])


@pytest.mark.parametrize(
    ("kind", "given", "meant"),
    [
        (list[str], '["a", "b"]', ["a", "b"]),
        (list[str] | None, '["[1]"]', ["[1]"]),
        (dict[str, list[int]], '{"a": "[1]"}', {"a": [1]}),
        (list[Patch], [{"name": "[]", "tags": '["a"]'}], [{"name": "[]", "tags": ["a"]}]),
        (list[str] | str, '["a"]', '["a"]'),
        (list[str], "a, b", None),
        (list[str], '{"a": 1}', None),
        (list[float], "[NaN]", None),
    ],
)
def test_json_in_text_is_decoded_where_no_text_fits(runs, kind, given, meant):
    typed = taking(kind, runs)
    plain = Tool.from_schema("update", "", typed._parameters.schema, lambda value: None)
    for each in (typed, plain):
        shown = [card.arguments["value"] for card in called(each, value=given).pending]
        assert shown == ([meant] if meant else [])


def test_calls_that_the_first_release_left_are_found_again_and_run_as_shown(runs, monkeypatch):
    update = taking(Patch, runs)
    graph = line(State, a=lambda _: update(Patch(phone="1")) or update(Patch(phone="2")))
    with monkeypatch.context() as old:
        old.setattr(SignatureParameters, "validate", SignatureParameters.as_validated_by_0_1)
        threads = [run(graph, {}).pending[0].allow_once(), called(update, value={"phone": "3"})]
    assert [t.pending[0].allow_once().status for t in threads] == ["done", "done"]
    assert [each.model_dump(exclude_unset=True) for each in runs] == [
        {"name": None, "phone": phone, "tags": []} for phone in "123"
    ]
