"""The runtime, the real SDK and the strict server together."""

import pytest
from pydantic import BaseModel, Field

from reviewhub import Agent, Document, Image, ToolError, hooks, llm, tool
from reviewhub.runtime.models.interface import DEFAULT_MODEL, Prompt
from reviewhub.testing import run
from tests.agents.helpers import last_words, results, runs
from tests.support.anthropic_server import (
    Turn,
    overloaded,
    rate_limited,
    raw_use,
    spend_cap,
    summary,
    think,
    use,
)
from tests.support.pictures import PDF, api_block, picture

ODD = {"surrogate": "a\ud800b", "nan": {"x": float("nan")}, "blank": " ", "none": None, "nul": "\0"}


class Score(BaseModel):
    points: int = Field(le=5)


@tool
def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


@tool(read_only=True)
def look(what: str = "none") -> object:
    if what == "error":
        raise ToolError("")
    return llm("Score it", schema=Score).points if what == "score" else ODD[what]


@pytest.fixture
def agent():
    return Agent("a", instructions="Help.", tools=[pay, look])


@pytest.fixture
def start(server, claude, agent):
    def start(*script):
        server.reset(script)
        return run(agent, "go", model=claude)

    yield start
    assert server.refused == []


def test_thinking_and_mixed_verdicts_make_a_transcript_that_is_accepted_and_cached(start, server):
    turn = [think(), think("hm"), " ", use("pay", amount=1), use("pay", amount=2), use("look")]
    t = start(turn, [think("so"), "done"], "again")
    t.pending[1].deny("Too much")
    t.pending[0].allow_once({"amount": 3})
    assert t.send("more").status == "done"
    request = server.requests[1]
    assert request["model"] == "claude-sonnet-5-6"
    assert [block["type"] for block in request["messages"][1]["content"][:2]] == ["thinking"] * 2
    assert [b.get("is_error") for b in request["messages"][2]["content"]] == [None, True, None]
    assert t.usage.output_tokens == 30
    assert t.usage.input_tokens > t.usage.cache_read_tokens > t.usage.cache_write_tokens > 0


def test_odd_results_bad_arguments_and_unknown_tools_are_all_sendable(start):
    calls = [use("look", what=what) for what in (*ODD, "error")]
    t = start([*calls, use("pay", amount="lots"), use("nope")], "done \ud800", "done")
    assert t.send("more").status == "done"
    assert [bool(r.get("is_error")) for r in results(t)] == [False] * 5 + [True] * 3


@pytest.mark.parametrize("empty", [[], [" "], [think("hm")]])
def test_an_empty_turn_is_not_sent_back(start, server, empty):
    assert start(empty, "done").send("Well?").status == "done"
    assert [message["role"] for message in server.requests[1]["messages"]] == ["user"]


@pytest.mark.parametrize(
    "reason", ["max_tokens", "model_context_window_exceeded", "schema_enforcement_failed", None]
)
def test_a_cut_reply_is_discarded_and_tried_a_bounded_number_of_times(start, server, reason):
    cut = Turn([use("pay", amount=1), raw_use("pay", '{"amount":12')], reason)
    t = start(cut, "done")
    assert (t.status, t.pending, len(t.state["messages"])) == ("done", [], 2)
    t = start(*[cut] * 9)
    assert (t.status, t.pending, len(server.requests)) == ("failed", [], 3)


@pytest.mark.parametrize(("reason", "words"), [("refusal", "Not that"), ("novel", "novel")])
def test_a_refusal_or_an_unknown_reason_runs_nothing_and_says_why(start, reason, words):
    t = start(Turn(use("look"), reason, explanation="Not that"))
    assert (t.status, runs(t, "look")) == ("failed", 0)
    assert words in t.error


@pytest.mark.parametrize("reason", ["end_turn", "stop_sequence", "pause_turn"])
def test_a_whole_call_goes_to_the_gate_whatever_the_model_stopped_for(start, reason):
    broken = Turn(raw_use("pay", '{"amount":1'), reason)
    t = start(broken, Turn(["Hi", use("pay", amount=12)], reason), "done")
    assert t.pending[0].arguments == {"amount": 12}
    assert (t.pending[0].allow_once().status, runs(t, "pay")) == ("done", 1)


def test_a_stop_for_a_call_that_is_not_there_does_not_end_the_thread_as_done(start):
    promise = Turn("I will pay now.", "tool_use")
    assert last_words(start(promise, "done")) == "done"
    assert "called none" in start(*[promise] * 3).error


@pytest.mark.parametrize("id", ["call_0", "functions.pay:0", ""])
def test_calls_with_one_id_each_get_their_own_result(start, server, id):
    first, second, third = (use("pay", amount=n) | {"id": id} for n in (1, 2, 3))
    t = start([first, second], third, "done")
    t.pending[1].allow_once()
    t.pending[0].deny("No")
    assert t.pending[0].allow_once().status == "done"
    blocks = [block for message in server.requests[-1]["messages"] for block in message["content"]]
    told = {b["tool_use_id"]: b["content"] for b in blocks if b["type"] == "tool_result"}
    paid = [told[b["id"]] for b in blocks if b["type"] == "tool_use"]
    assert paid == ["Denied by reviewer: No", "paid 2", "paid 3"]


def test_a_stored_turn_with_one_id_twice_is_sent_with_both_results(claude, server):
    server.reset(["done"])
    calls = [use("pay", amount=n) | {"id": "same"} for n in (1, 2)]
    paid = [{"type": "tool_result", "tool_use_id": "same", "content": n} for n in "12"]
    old = [{"role": "assistant", "content": calls}, {"role": "user", "content": paid}]
    claude(Prompt("a", DEFAULT_MODEL, old), print)
    assert [b["content"] for b in server.requests[-1]["messages"][-1]["content"]] == ["1", "2"]


def test_rate_limits_never_use_up_the_attempts_that_an_outage_does(start, server):
    assert start(*[rate_limited(2)] * 30, "done").status == "done"
    assert "not available in 10 attempts" in start(*[overloaded(), rate_limited()] * 10).error
    assert "for 99 hours" in start(*[rate_limited(3600)] * 100).error


def test_the_tokens_of_a_stream_that_broke_off_are_counted(start):
    t = start(Turn("x" * 1000, fault="cut", usage={"input_tokens": 5000}), "done")
    assert (t.usage.input_tokens > 5000, t.usage.output_tokens) == (True, 400 + 10)


def test_pictures_and_documents_are_sent_in_input_and_results(server, claude):
    @tool(read_only=True)
    def scan() -> list:
        return ["Page 1", Document(PDF, "application/pdf", "Bill"), Document(b"Hi", "text/plain")]

    server.reset([[think("hm"), use("scan")], "done"])
    given = ["What is this?", Image(picture(), "image/png")]
    t = run(Agent("a", instructions="", tools=[scan]), given, model=claude)
    assert (t.status, server.refused) == ("done", [])
    asked, _, answered = server.requests[1]["messages"]
    assert asked["content"][1] == api_block(picture())
    assert answered["content"][0]["content"][1] == api_block(PDF, "application/pdf", title="Bill")


def test_a_paused_turn_is_sent_back_a_bounded_number_of_times(start, server):
    paused = Turn([think("hm"), "First"], "pause_turn")
    assert start(paused, [think("so"), "Second"], "done").send("more").status == "done"
    assert server.requests[1]["messages"][-1]["role"] == "assistant"
    assert "paused its turn" in start(*[paused] * 20).error


def test_passing_failures_are_waited_out_and_nothing_of_them_is_kept(start):
    broken = [Turn(use("look"), fault=fault) for fault in ("cut", "end", "overloaded_error")]
    t = start(rate_limited(3600), overloaded(), *broken, raw_use("look", "{]"), "done")
    assert (t.status, last_words(t), runs(t, "look")) == ("done", "done", 0)


def test_a_spend_cap_fails_at_once_and_the_thread_can_be_retried(start, server):
    t = start(spend_cap(), "done")
    assert (t.status, len(server.requests)) == ("failed", 1)
    assert t.retry().status == "done"


def test_a_thread_keeps_its_prompt_and_tools_through_a_deploy(start, server):
    t = start([think("hm"), use("pay", amount=1)], "done")
    t._graph = Agent("a", instructions="Changed.", tools=[pay])
    assert t.pending[0].allow_once().status == "done"
    assert server.requests[1]["system"] == "Help."


def test_a_cancelled_call_gets_a_result_before_the_next_message(start):
    t = start([think("hm"), use("pay", amount=1)], "done")
    assert t.cancel().send("Never mind").status == "done"


def test_a_fork_that_edits_the_past_drops_the_thinking_after_it(start, server):
    t = start([think("hm"), use("look")], "done", "forked")
    point = t.checkpoints[-2]
    edited = [{"role": "user", "content": "other"}, *point.state["messages"][1:]]
    assert last_words(t.fork(point, replace={"messages": edited})) == "forked"
    assert "thinking" not in str(server.requests[-1]["messages"])


def test_compaction_and_a_reminder_keep_later_thinking_valid(start, server, agent):
    hooks.compaction(agent, 5000)
    hooks.turn_limit(agent, 3)
    long = Turn([think("a"), use("look")], usage={"input_tokens": 5000})
    t = start(long, summary("So far"), [think("b"), use("look")], [think("c"), "done"], "again")
    assert t.send("more").status == "done"
    assert server.requests[-1]["messages"][0]["content"][0]["content"] == "So far"


def test_a_structured_reply_is_checked_against_the_whole_schema(start, server):
    t = start(use("look", what="score"), '{"points": 9}', '{"points": 4}', "done")
    assert results(t)[0]["content"] == "4"
    assert server.requests[1]["output_config"]["format"]["type"] == "json_schema"
