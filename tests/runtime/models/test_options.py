"""`model_options`, `client`, server tools and prices, on the real SDK's clients."""

from typing import TypedDict

import anthropic
import pytest

from reviewhub import Agent, hooks, llm, tool
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.models.claude import Claude
from reviewhub.testing import call, run
from tests.agents.helpers import last_words
from tests.runtime.conftest import line
from tests.support.anthropic_server import (
    KEY,
    Turn,
    overloaded,
    rate_limited,
    search,
    summary,
    think,
    use,
)

WEB = {"type": "web_search_20260318", "name": "web_search", "max_uses": 3}
# As the API counts them: 1,000 fresh, 10,000 read from the cache, 2,000 written to it.
COUNTS = {
    "input_tokens": 1000,
    "cache_read_input_tokens": 10_000,
    "cache_creation_input_tokens": 2000,
    "output_tokens": 500,
}
SONNET = (1000 * 2 + 10_000 * 0.1 + 2000 * 2.5 + 500 * 10) / 1e6


class State(TypedDict, total=False):
    answer: object


@tool(read_only=True)
def look() -> str:
    return "seen"


@tool
def pay() -> str:
    return "paid"


def agent(**options):
    return Agent("a", instructions="Help.", tools=[look, pay], **options)


def client_for(platform, url):
    match platform:
        case "bedrock":
            return anthropic.AnthropicBedrock(api_key=KEY, aws_region="us-east-1", base_url=url)
        case "vertex":
            where = {"region": "global", "project_id": "test", "base_url": url}
            return anthropic.AnthropicVertex(access_token=KEY, **where)
    return anthropic.Anthropic(api_key=KEY, base_url=url)


def ungated(thread):
    return [(e.tool, e.detail["arguments"]) for e in thread.events if e.action == "call.ungated"]


def test_options_reach_every_request_beside_the_loops_own_fields(play, server):
    plain = {
        "max_tokens": 2000,
        "thinking": {"type": "adaptive"},
        "tool_choice": {"type": "auto", "disable_parallel_tool_use": True},
        "metadata": {"user_id": "7"},
    }
    helper = agent(model_options=plain | {"effort": "low", "betas": ["new"], "tools": [WEB]})
    hooks.compaction(helper, 1)
    assert play(helper, use("look"), summary("So far"), "done").status == "done"
    for request in server.requests:
        assert {name: request[name] for name in plain} == plain
        assert request["output_config"] == {"effort": "low"}
        assert [each["name"] for each in request["tools"]] == ["look", "pay", "web_search"]
    assert server.betas == ["new", "compact-2026-09-04"]


def test_llm_takes_a_model_options_and_a_client(server):
    options = {"effort": "low", "thinking": {"type": "enabled", "budget_tokens": 40_000}}
    own = client_for("anthropic", server.url)
    given = {"model": "claude-haiku-5-5", "model_options": options | {"tools": [WEB]}}
    node = lambda _: {"answer": llm("Count", schema=list[int], client=own, **given)}  # noqa: E731
    server.reset([["Let me look.", *search("primes"), "[2, 3]"]])
    t = run(line(State, count=node), {}, model=Claude())
    assert (t.state["answer"], ungated(t)) == ([2, 3], [("web_search", {"query": "primes"})])
    assert server.requests[0]["model"] == "claude-haiku-5-5"
    assert server.requests[0]["output_config"].keys() == {"effort", "format"}


@pytest.mark.parametrize(
    ("platform", "model", "cost"),
    [
        ("anthropic", "claude-sonnet-5-6", SONNET),
        ("bedrock", "global.anthropic.claude-sonnet-5-6", SONNET),
        ("bedrock", "us.anthropic.claude-sonnet-5-6", SONNET * 1.1),
        ("vertex", "claude-sonnet-5-6", SONNET),
    ],
)
def test_each_platforms_client_runs_the_loop_at_its_own_price(server, platform, model, cost):
    server.reset(
        [rate_limited(), Turn([think("hm"), use("look")], usage=COUNTS), Turn("done", usage=COUNTS)]
    )
    own = agent(
        model=model, client=client_for(platform, server.url), model_options={"betas": ["b"]}
    )
    t = run(own, "go", model=Claude())
    assert (last_words(t), server.refused, server.betas) == ("done", [], ["b"])
    assert len(t.prompts) == len(server.requests) == 3  # the client itself retried nothing
    assert "cache_control" in str(server.requests[-1])
    assert t.usage.cost == pytest.approx(2 * cost)


def test_bedrocks_errors_in_a_stream_are_waited_out(server):
    server.reset(
        [
            *[Turn("x", fault="throttlingException")] * 11,
            Turn("x", fault="internalServerException"),
            "done",
        ]
    )
    own = agent(model="anthropic.claude-sonnet-5-6", client=client_for("bedrock", server.url))
    assert run(own, "go", model=Claude()).status == "done"


def test_a_tests_script_takes_the_place_of_the_client(server):
    t = run(agent(client=client_for("vertex", server.url)), "go", model=["scripted"])
    assert "0 turns" in run(agent(client=client_for("vertex", server.url)), "go").error
    assert (last_words(t), server.requests) == ("scripted", [])


def test_a_clients_bad_credentials_are_not_blamed_on_the_hubs_key(server):
    t = run(
        agent(client=anthropic.Anthropic(api_key="wrong", base_url=server.url)),
        "go",
        model=Claude(),
    )
    assert "credentials of the agent's client" in t.error


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stream": False}, "always streamed"),
        ({"system": "x"}, "instructions="),
        ({"extra_body": {"messages": []}}, "through extra_body"),
        ({"max_token": 5}, "max_tokens"),
        ({"temperature": 0}, "extra_body"),
        ({"max_tokens": "5"}, "type int"),
        ({"betas": "one"}, "type list"),
        ({"tool_choice": {"type": "any"}}, "never answer"),
        ({"tools": [{"name": "x", "input_schema": {}}]}, "@tool"),
        ({"tools": [{"type": "bash_20250124", "name": "bash"}]}, "@tool"),
        ({"tools": [look]}, "tools="),
        ({"tools": [WEB | {"name": "look"}]}, "two tools"),
        ([], "a dict"),
    ],
)
def test_an_option_that_would_break_the_loop_is_refused_at_load(options, words):
    with pytest.raises(DefinitionError, match=f"In a: .*{words}"):
        agent(model_options=options)


def test_a_client_must_be_a_synchronous_one_from_the_sdk(server):
    with pytest.raises(DefinitionError, match=r"Use Anthropic\."):
        agent(client=anthropic.AsyncAnthropic(api_key=KEY, base_url=server.url))
    with pytest.raises(DefinitionError, match="not a str"):
        agent(client="bedrock")


def test_a_thread_freezes_its_server_tools_and_no_other_option(play, server):
    assert list(agent(model_options={"max_tokens": 9})._definition("m")) == [
        "model",
        "system",
        "tools",
    ]
    t = play(agent(model_options={"tools": [WEB]}), [think("hm"), use("pay")], "done")
    t._graph = agent(model_options={"max_tokens": 50_000})
    assert t.pending[0].allow_once().status == "done"
    assert (server.requests[1]["tools"][-1], server.requests[1]["max_tokens"]) == (WEB, 50_000)


def test_every_run_of_a_server_tool_is_recorded_once_even_if_its_reply_is_lost(play, server):
    asked, found = search("paused")
    t = play(
        agent(model_options={"tools": [WEB]}),
        Turn(search("cut off"), "max_tokens"),
        Turn(search("broken"), fault="cut"),
        Turn([think("hm"), asked], "pause_turn"),
        overloaded(),
        [found, *search("kept"), use("pay")],
        "done",
    )
    assert t.pending[0].allow_once().status == "done"
    assert [given["query"] for _, given in ungated(t)] == ["cut off", "broken", "paused", "kept"]
    stored = [
        b["input"] for b in t.state["messages"][1]["content"] if b["type"] == "server_tool_use"
    ]
    assert stored == [{"query": "paused"}, {"query": "kept"}]
    (page,) = [e for e in t.events if e.action == "call.ungated"][-1].detail["result"]
    assert (page["title"], "encrypted_content" in page) == ("A page", False)


def test_a_server_call_that_never_got_its_result_does_not_block_the_next_message(play):
    t = play(agent(model_options={"tools": [WEB]}), ["Hm", search("lost")[0]], "done")
    assert t.send("Well?").status == "done"


def test_searches_and_the_longer_cache_are_in_the_cost(play):
    extra = {
        "server_tool_use": {"web_search_requests": 2},
        "cache_creation": {"ephemeral_1h_input_tokens": 2000},
    }
    t = play(agent(), Turn("done", usage=COUNTS | extra))
    assert t.usage.cost == pytest.approx(SONNET + 2 * 0.01 + 2000 * (4 - 2.5) / 1e6)


def test_a_cost_budget_asks_for_as_much_again(play, server):
    helper = agent()
    hooks.cost_budget(helper, 0.02)
    t = play(helper, *[Turn(use("look"), usage=COUNTS)] * 5)
    assert (len(server.requests), t.pending[0].details["asks for"]) == (2, "$0.0200 more.")
    t.pending[0].allow_once()
    assert (len(server.requests), t.pending[0].deny("Enough").status) == (4, "cancelled")


def test_an_unknown_model_has_no_cost_and_does_not_slip_past_a_budget():
    turns = [call(look), "done"]
    for then, status in (("ask", "waiting"), ("stop", "cancelled")):
        helper = agent(model="our-own-model")
        hooks.cost_budget(helper, 100, then=then)
        t = run(helper, "go", model=turns)
        assert (t.status, t.usage.cost, len(t.prompts)) == (status, None, 1)
    assert "no known price" in t.error
