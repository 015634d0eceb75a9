import asyncio
import datetime
import subprocess
import sys
import threading
from typing import Annotated, Literal, TypedDict

import pytest
from pydantic import BaseModel, Field

from reviewhub import Agent, Context, Preview, Retry, ToolError, UnknownOutcome, confirm, tool
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.testing import Refusal, call, run
from tests.runtime.conftest import results
from tests.runtime.execution.test_graphs import State


def agent(*tools, **options):
    return Agent("a", instructions="Help.", tools=tools, **options)


def test_importing_the_package_needs_no_django():
    code = "from reviewhub import *; import sys, reviewhub.testing"
    code += "; print('django' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_schema_comes_from_the_signature_and_docstring():
    @tool
    def book(
        schema: Literal["a", "b"], ctx: Context, nights: Annotated[int, Field(ge=1)] = 2
    ) -> None:
        """Book a room.

        Args:
            schema: Which one.
        """

    (definition,) = run(agent(book), "go", model=["ok"]).prompts[0].tools
    assert definition["description"] == "Book a room."
    assert definition["input_schema"]["required"] == ["schema"]
    assert definition["input_schema"]["properties"] == {
        "schema": {"description": "Which one.", "enum": ["a", "b"], "type": "string"},
        "nights": {"default": 2, "minimum": 1, "type": "integer"},
    }


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"readonly": True}, "Did you mean 'read_only'"),
        ({"ask": "false"}, "ask must be True or False"),
        ({"risk": "hgih"}, "hgih"),
        ({"session_scope": ["servce"]}, "Did you mean 'service'"),
        ({"secret": "service"}, "list of parameter names"),
        ({"retry": 3}, "Retry"),
        ({"timeout": 0}, "timeout"),
        ({"preview": lambda service, chnage: None}, "chnage"),
    ],
)
def test_a_misspelt_option_fails_at_once_and_is_named(options, named):
    with pytest.raises(DefinitionError, match=named):

        @tool(**options)
        def push(service: str) -> None: ...


def test_a_tool_cannot_be_called_outside_a_run(push, runs):
    with pytest.raises(RuntimeError, match="only inside"):
        push("api")
    assert runs == []


def test_the_card_shows_defaults_and_the_agents_reason(push, runs):
    t = run(agent(push), "go", model=[["It is overdue.", call(push, service="api")], "done"])
    assert (t.status, t.pending[0].arguments) == ("waiting", {"service": "api", "replicas": 1})
    assert t.pending[0]._card.agent_reason == "It is overdue."
    assert runs == []
    assert t.pending[0].allow_once().status == "done"
    assert runs == [("api", 1)]


def test_one_ungated_one_allowed_and_one_denied_call_in_a_turn(push, runs):
    @tool(ask=False)
    def mail() -> None:
        runs.append("mail")

    turn = [call(push, service="a"), call(mail), call(push, service="b")]
    t = run(agent(push, mail), "go", model=[turn, "done"])
    first, second = t.pending
    second.deny("not b")
    assert len(t.prompts) == 1
    first.allow_once()
    assert runs == ["mail", ("a", 1)]
    assert [(r["content"], r.get("is_error")) for r in results(t)] == [
        ("pushed a", None),
        ("null", None),
        ("Denied by reviewer: not b", True),
    ]


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (call("push"), "service: Field required"),
        (call("push", service="a", replicas="many"), "replicas"),
        (call("push", service="a", force=True), "force: there is no such argument"),
        (call("psuh", service="a"), "Did you mean 'push'"),
        (call("push", service="x" * 5_000_000), "larger than 4 MB"),
    ],
    ids=["missing", "type", "extra", "tool", "size"],
)
def test_bad_arguments_go_back_to_the_model_without_a_card(push, runs, bad, named):
    t = run(agent(push), "go", model=[bad, "done"])
    assert (t.status, runs) == ("done", [])
    assert named in results(t)[0]["content"]


def test_an_edit_runs_and_the_model_is_told_and_the_original_asks_again(push, runs):
    t = run(agent(push), "go", model=[call(push, service="A"), call(push, service="A"), "done"])
    t.pending[0].allow_once({"service": "B"})
    assert runs == [("B", 1)]
    assert t.state["messages"][1]["content"][0]["input"] == {"service": "A"}
    assert '{"service":"B"}' in results(t)[0]["content"]
    assert t.pending[0].arguments["service"] == "A"


def test_a_grant_covers_its_scope_and_settles_other_pending_requests(runs):
    @tool(session_scope=["command"])
    def shell(command: str) -> None:
        runs.append(command)

    chained = [f"ls{glue}rm x" for glue in (" && ", "; ", " | ", "\n", " $(", " > ")]
    turn = [call(shell, command=each) for each in ["ls", "ls", *chained]]
    t = run(agent(shell), "go", model=[turn])
    t.pending[0].allow_session()
    assert runs == ["ls", "ls"]
    assert [p.arguments["command"] for p in t.pending] == chained


def test_a_tool_can_forbid_grants():
    @tool(session=False)
    def wipe() -> None: ...

    t = run(agent(wipe), "go", model=[call(wipe)])
    with pytest.raises(Refusal, match="does not offer allow_session"):
        t.pending[0].allow_session()


def test_a_preview_that_changed_since_the_yes_asks_again(runs):
    world = {"files": 1}

    @tool(preview=lambda folder: Preview(f"Deletes {world['files']} in {folder}"))
    def wipe(folder: str) -> None:
        runs.append(folder)

    t = run(agent(wipe), "go", model=[call(wipe, folder="tmp"), "done"])
    world["files"] = 900
    t.pending[0].allow_once()
    assert (runs, t.pending[0].details) == ([], {"impact": "Deletes 900 in tmp"})
    t.pending[0].allow_once()
    assert runs == ["tmp"]


def test_a_broken_preview_still_asks_and_says_so():
    @tool(preview=lambda arguments: arguments["nope"])
    def wipe(folder: str) -> None: ...

    t = run(agent(wipe), "go", model=[call(wipe, folder="tmp")])
    assert t.pending[0].details == {"preview_error": "KeyError: 'nope'"}


def test_a_secret_is_masked_on_the_card_and_in_events_and_survives_an_edit(runs):
    @tool(secret=["token"], preview=lambda token: Preview(f"Uses {token}"))
    def login(user: str, token: str) -> str:
        runs.append((user, token))
        return f"ok {token}"

    t = run(agent(login), "go", model=[call(login, user="a", token="hunter2"), "done"])
    card = t.pending[0]
    assert (card.arguments["token"], card.details["impact"]) == (MASK, f"Uses {MASK}")
    card.allow_once({**card.arguments, "user": "b"})
    assert runs == [("b", "hunter2")]
    assert "hunter2" not in repr(t.events)


def test_a_secret_inside_an_edited_text_is_put_back_and_never_runs_as_its_mask(runs):
    @tool(secret=["token"])
    def shell(command: str, token: str) -> None:
        runs.append(command)

    t = run(agent(shell), "go", model=[call(shell, command="get hunter2", token="hunter2"), "ok"])
    with pytest.raises(Refusal, match="Keep each"):
        t.pending[0].allow_once({"command": f"get {MASK} {MASK}", "token": MASK})
    t.pending[0].allow_once({"command": f"get -v {MASK}", "token": MASK})
    assert runs == ["get -v hunter2"]


def test_an_update_that_its_reducer_refuses_fails_the_call_and_not_the_thread():
    @tool(read_only=True)
    def look(ctx: Context) -> None:
        ctx.update(log="not a list")

    t = run(agent(look, state=State), "go", model=[call(look), "done"])
    assert (t.status, "reducer of 'log'" in results(t)[0]["content"]) == ("done", True)


def test_arguments_arrive_as_their_declared_types_and_results_are_cleaned(runs):
    class Guest(BaseModel):
        name: str

    @tool(ask=False)
    def book(day: datetime.date, guest: Guest) -> dict:
        runs.append((day, guest))
        return {"day": day, "price": float("nan"), "note": "a\ud800", 3: (1, 2)}

    t = run(agent(book), "go", model=[call(book, day="2026-06-19", guest={"name": "李"}), "ok"])
    assert runs == [(datetime.date(2026, 6, 19), Guest(name="李"))]
    expected = '{"day":"2026-06-19","price":"nan","note":"a\\\\ud800","3":[1,2]}'
    assert results(t)[0]["content"] == expected


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("asks", [True, False], ids=["gated", "confirming"])
def test_a_keyed_call_returns_the_first_result(runs, which, asks):
    @tool(key=["hotel"], ask=asks)
    def book(hotel: str, note: str) -> str:
        if not asks:
            confirm(hotel)
        runs.append(hotel)
        return f"order {len(runs)}"

    turn = [call(book, hotel="h", note="1"), call(book, hotel="h", note="2")]
    t = run(agent(book), "go", model=[turn, call(book, hotel="h", note="3"), "done"])
    t.pending[which].allow_once()
    assert (t.status, runs) == ("done", ["h"])
    assert [r["content"] for r in results(t)] == ["order 1"] * 3


def test_updates_apply_in_the_order_in_which_calls_finished():
    class Seen(TypedDict):
        seen: list[str]

    @tool
    def see(name: str, ctx: Context) -> None:
        ctx.update(seen=[*ctx.state["seen"], name])

    turn = [call(see, name=name) for name in "abc"]
    t = run(agent(see, state=Seen, defaults={"seen": []}), "go", model=[turn, "done"])
    for index in (2, 1, 0):
        t.pending[index].allow_once()
    assert t.state["seen"] == ["c", "b", "a"]


def test_an_async_tool_can_confirm(runs):
    @tool(ask=False)
    async def pay(amount: int) -> str:
        await asyncio.sleep(0)
        confirm({"total": amount})
        runs.append(amount)
        return "paid"

    t = run(agent(pay), "go", model=[call(pay, amount=5), "done"])
    assert t.pending[0].allow_once().status == "done"
    assert runs == [5]


def test_retries_keep_the_idempotency_key_and_stop_at_the_limit(runs):
    @tool(retry=Retry(attempts=3, on=(ConnectionError,)))
    def flaky(ctx: Context) -> None:
        runs.append(ctx.idempotency_key)
        raise ConnectionError("down")

    t = run(agent(flaky), "go", model=[call(flaky), "done"]).pending[0].allow_once()
    assert (len(runs), len(set(runs))) == (3, 1)
    assert results(t)[0]["content"] == "ConnectionError: down"


@pytest.mark.parametrize("error", [ToolError("No."), SystemExit(1), KeyError("x")])
def test_a_failing_tool_is_an_error_result_and_the_agent_carries_on(error):
    @tool(read_only=True)
    def fail() -> None:
        raise error

    t = run(agent(fail), "go", model=[call(fail), "done"])
    assert (t.status, results(t)[0]["is_error"]) == ("done", True)


@pytest.mark.parametrize(
    ("decide", "ran", "told"),
    [
        (lambda card: card.allow_once(), 2, "sent"),
        (lambda card: card.answer("it went"), 1, "it went"),
        (lambda card: card.deny("leave it"), 1, "may or may not have taken effect"),
    ],
    ids=["again", "supplied", "given up"],
)
def test_a_time_out_is_an_unknown_outcome_for_a_person_to_settle(runs, decide, ran, told):
    release = threading.Event()

    @tool(ask=False, timeout=0.2)
    def send() -> str:
        runs.append(1)
        if len(runs) == 1:
            release.wait()
        return "sent"

    t = run(agent(send), "go", model=[call(send), "done"])
    release.set()
    assert (t.pending[0].kind, len(runs)) == ("unknown_outcome", 1)
    decide(t.pending[0])
    assert (t.status, len(runs)) == ("done", ran)
    assert told in results(t)[0]["content"]


def test_each_unknown_outcome_needs_its_own_yes(runs):
    @tool
    def send() -> None:
        runs.append(1)
        raise UnknownOutcome("the line dropped")

    t = run(agent(send), "go", model=[call(send)])
    t.pending[0].allow_once().pending[0].allow_once()
    assert (len(runs), t.pending[0].kind) == (2, "unknown_outcome")


def test_the_turn_limit_fails_the_thread_and_a_follow_up_goes_on():
    @tool(read_only=True)
    def look() -> None: ...

    t = run(agent(look, max_turns=2), "go", model=[call(look), call(look), "done"])
    assert (t.status, t.error) == ("failed", "a reached its limit of 2 turns (max_turns).")
    assert t.send("carry on").status == "done"


def test_cancel_gives_abandoned_calls_error_results(push):
    t = run(agent(push), "go", model=[[call(push, service="a"), call(push, service="b")], "ok"])
    t.pending[0].allow_once().cancel()
    assert [r.get("is_error") for r in results(t)] == [None, True]
    assert t.send("again").status == "done"
