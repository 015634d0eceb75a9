"""Rules and cards see the values that a hosted tool's body gets."""

import uuid
from datetime import date
from enum import Enum
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime
from langchain_core.tools import InjectedToolCallId, tool
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator
from pydantic.alias_generators import to_camel

from tests.approvals.conftest import add_rule
from tests.integrations.langgraph.graphs import Scripted

pytestmark = pytest.mark.sqlite  # the database makes no difference to these


class Colour(Enum):
    RED = "red"


class Options(BaseModel):
    cascade: bool = False
    sender: str = Field("me", alias="from")


def agent(target, arguments, asks=False):
    middleware = [HumanInTheLoopMiddleware({target.name: True})] if asks else []
    model = Scripted(turns=[[(target.name, arguments)], "Done."])
    return create_agent(model, [target], middleware=middleware)


def taking(kind, got):
    @tool
    def drop_table(
        value: kind, runtime: ToolRuntime, id: Annotated[str, InjectedToolCallId]
    ) -> str:
        """Drop a table."""
        got.append(value)
        return "dropped"

    return drop_table


@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize(
    ("kind", "sent", "condition"),
    [
        (bool, "true", "args.value == true"),
        (bool, 1, "args.value == true"),
        (bool, "yes", "args.value"),
        (int, "5000", "args.value > 100"),
        (float, "1e3", "args.value == 1000.0"),
        (list[int], ["7"], "7 in args.value"),
        (set[int], [2, "1", 2], "args.value == [1, 2]"),
        (dict[str, bool], {"force": "on"}, "args.value.force"),
        (Options, {"cascade": "1"}, "args.value.cascade && args.value['from'] == 'me'"),
        (date, 86400, "args.value == '1970-01-02'"),
        (Colour, "red", "args.value == 'red'"),
        (SecretStr, "root", "args.value == 'root'"),
    ],
)
def test_a_deny_rule_sees_the_converted_value(inline, start, asks, kind, sent, condition):
    add_rule("deny", condition)
    got = []
    thread = start(agent(taking(kind, got), {"value": sent}, asks), "go")
    assert (thread.status, got) == ("done", [])
    assert [e.actor_kind for e in inline.events(thread) if e.action == "call.denied"] == ["rule"]


def test_the_card_shows_the_converted_value_and_the_body_gets_it(inline, start, reviewer):
    got = []
    thread = start(agent(taking(Options, got), {"value": {"cascade": "yes"}}, asks=True), "go")
    (card,) = inline.pending(thread)
    assert card.arguments == {"value": {"cascade": True}}
    assert card.details == {"defaults": {"value.from": "me"}}
    inline.decide(reviewer, card)
    assert [each.model_dump(exclude_unset=True) for each in got] == [{"cascade": True}]


def test_a_validator_counts_once_and_a_new_default_is_the_one_shown(inline, start, reviewer):
    got = []

    class Payment(BaseModel):
        cents: int
        key: str = Field(default_factory=lambda: uuid.uuid4().hex)

        @field_validator("cents")
        @classmethod
        def from_euros(cls, value):
            return value * 100

    @tool(args_schema=Payment)
    def pay(cents, key) -> str:
        """Pay."""
        got.append({"cents": cents, "key": key})
        return "paid"

    thread = start(agent(pay, {"cents": 5}, asks=True), "go")
    (card,) = inline.pending(thread)
    assert card.arguments["cents"] == 500
    inline.decide(reviewer, card, arguments=card.arguments | {"cents": 400})
    (again,) = inline.pending(thread)
    assert "The last edit could not be used" in again.note
    inline.decide(reviewer, again)
    assert got == [card.arguments]


def test_arguments_that_the_tool_refuses_reach_the_model_as_its_own_error(inline, start):
    got = []
    thread = start(agent(taking(int, got), {"value": "many"}), "go")
    assert (thread.status, got) == ("done", [])
    assert "valid integer" in str(inline.state(thread))


class Push(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)
    force_push: bool = False
    retry_count: int = 1
    options: Options = Options()


def pushing(got):
    @tool(args_schema=Push)
    def push(force_push, retry_count, options) -> str:
        """Push."""
        got.append((force_push, retry_count))
        return "pushed"

    return push


@pytest.mark.parametrize("asks", [False, True])
def test_a_rule_sees_an_argument_under_its_own_name_whatever_its_alias(start, asks):
    add_rule("deny", "has(args.force_push) && args.force_push")
    got = []
    thread = start(agent(pushing(got), {"forcePush": True}, asks), "go")
    assert (thread.status, got) == ("done", [])


@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize("edit", [{}, {"retry_count": 3}])
def test_an_argument_with_an_alias_runs_as_shown_or_edited(inline, start, reviewer, asks, edit):
    add_rule("ask")
    got = []
    thread = start(agent(pushing(got), {"forcePush": True}, asks), "go")
    (card,) = inline.pending(thread)
    assert card.arguments["force_push"] is True
    inline.decide(reviewer, card, arguments=card.arguments | edit)
    assert (inline.status(thread), got) == ("done", [(True, edit.get("retry_count", 1))])


@pytest.mark.parametrize("edit", [{"retry_cuont": 2}, {"options": {"retry_cuont": 2}}])
def test_an_edit_with_a_mistyped_key_does_not_run_the_default(inline, start, reviewer, edit):
    got = []
    thread = start(agent(pushing(got), {"retryCount": 7}, asks=True), "go")
    inline.decide(reviewer, inline.pending(thread)[0], arguments=edit)
    (again,) = inline.pending(thread)
    assert (got, "retry_cuont: there is no such argument" in again.note) == ([], True)


def test_a_secret_str_is_masked_on_the_card(inline, start, reviewer):
    got = []
    thread = start(agent(taking(SecretStr, got), {"value": "hunter2222"}, asks=True), "go")
    (card,) = inline.pending(thread)
    assert "hunter2222" not in str(card.arguments)
    inline.decide(reviewer, card)
    assert [each.get_secret_value() for each in got] == ["hunter2222"]
