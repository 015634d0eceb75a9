"""The runtime, the real SDK and the strict server together."""

import pytest
from pydantic import BaseModel, Field

from reviewhub import Agent, ToolError, hooks, llm, tool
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


@pytest.mark.parametrize("reason", ["end_turn", "stop_sequence"])
def test_a_call_runs_only_when_the_model_stopped_to_make_it(start, reason):
    t = start(Turn(["Hi", use("look")], reason), "done").send("more")
    assert (t.status, runs(t, "look")) == ("done", 0)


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
