import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.claude import Claude
from reviewhub.runtime.models.interface import DEFAULT_MODEL, ModelBusy, ModelError, Prompt
from tests.support.anthropic_server import (
    KEY,
    Failure,
    Turn,
    overloaded,
    rate_limited,
    raw_use,
    spend_cap,
    summary,
    think,
    use,
)

HELLO = {"role": "user", "content": "Hello"}


def ask(model, *messages, on_text=lambda text: None, **options):
    return model(Prompt("test", DEFAULT_MODEL, messages or [HELLO], **options), on_text)


def said(reply):
    return {"role": "assistant", "content": reply.content}


def test_text_streams_and_blocks_come_back_without_nulls(server, claude):
    server.reset([["你好, this arrives in pieces", use("pay", amount=12, to={"name": "é"})]])
    pieces = []
    reply = ask(claude, on_text=pieces.append)
    assert len(pieces) > 1
    assert reply.content[0] == {"type": "text", "text": "".join(pieces)}
    assert reply.content[1]["input"] == {"amount": 12, "to": {"name": "é"}}
    assert reply.stop_reason == "tool_use"


def test_input_tokens_are_the_sum_of_three_fields_and_output_is_not_counted_twice(server, claude):
    counts = {"input_tokens": 5, "cache_read_input_tokens": 70, "output_tokens": 9}
    server.reset([Turn("Hi", usage=counts | {"cache_creation_input_tokens": None})])
    assert ask(claude).usage == Usage(75, 9, 70, 0, 84, (5 * 2 + 70 * 0.1 + 9 * 10) / 1e6)


@pytest.mark.parametrize("fault", ["end", "cut", "garbage", "overloaded_error", "api_error"])
@pytest.mark.parametrize("at", [0, 4, -1])
def test_a_stream_that_ends_early_is_never_a_reply(server, claude, fault, at):
    server.reset([Turn(use("pay", amount=1200), fault=fault, at=at)])
    with pytest.raises(ModelBusy):
        ask(claude)


@pytest.mark.parametrize("text", ['{"amount":12', '{"amount": NaN}', '{"a": 1e999}', "[1]", "{]"])
def test_broken_arguments_are_never_a_call(server, claude, text):
    server.reset([raw_use("pay", text), Turn(raw_use("pay", text), "max_tokens")])
    with pytest.raises(ModelBusy, match="pay"):
        ask(claude)
    assert ask(claude).content == []


def test_a_stalled_stream_is_given_up(server):
    server.reset([Turn("Hi", fault="stall")])
    with pytest.raises(ModelBusy, match="stopped answering"):
        ask(Claude(KEY, server.url, stall_timeout=0.2))


@pytest.mark.parametrize(
    ("failure", "retry_after"),
    [
        (rate_limited(3600), 3600),
        (rate_limited("soon"), None),
        (rate_limited("nan"), None),
        (rate_limited("Wed, 21 Oct 2015 07:28:00 GMT"), 0),
        (Failure(429, headers={"retry-after-ms": 250}), 0.25),
        (overloaded(), None),
        *[(Failure(status), None) for status in (408, 409, 500, 503)],
    ],
)
def test_a_passing_failure_is_left_to_the_runtime_to_retry(server, claude, failure, retry_after):
    server.reset([failure, "Hi"])
    with pytest.raises(ModelBusy) as caught:
        ask(claude)
    assert caught.value.retry_after == retry_after
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (spend_cap(), "spend limit"),
        (spend_cap("contract_spend_limit_reached"), "spend limit"),
        (Failure(400, "invalid_request_error", "prompt is too long"), "prompt is too long"),
        (Failure(402, "billing_error"), "billing_error"),
        (Failure(500, headers={"x-should-retry": "false"}), "req_test"),
        (Turn("Hi", fault="invalid_request_error"), "invalid_request_error"),
    ],
)
def test_a_lasting_failure_names_its_cause(server, claude, failure, words):
    server.reset([failure])
    with pytest.raises(ModelError, match=words) as caught:
        ask(claude)
    assert not isinstance(caught.value, ModelBusy)


@pytest.mark.parametrize("key", ["wrong-key", "wrong\nkey", "wrong-këy"])
def test_a_bad_key_is_named_but_not_shown(server, key):
    with pytest.raises(ModelError, match="ANTHROPIC_API_KEY") as caught:
        ask(Claude(key, server.url))
    assert "wrong" not in str(caught.value)


def test_a_missing_key_does_not_fall_back_to_other_credentials(server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    with pytest.raises(ModelError, match="ANTHROPIC_API_KEY is not set"):
        ask(Claude())
    assert server.requests == []


def test_an_error_from_on_text_is_not_disguised(server, claude):
    server.reset(["Hi"])
    with pytest.raises(ZeroDivisionError):
        ask(claude, on_text=lambda text: 1 / 0)


def test_210_calls_are_in_flight_at_once(server, claude):
    everyone = threading.Barrier(210, timeout=60)
    server.reset(lambda body: str(everyone.wait()))
    with ThreadPoolExecutor(210) as pool:
        replies = list(pool.map(lambda _: ask(claude), range(210)))
    assert len({reply.content[0]["text"] for reply in replies}) == 210


def test_a_schema_is_enforced_by_the_api_when_it_can_be(server, claude):
    server.reset(['{"n": 1}', '{"a": 1}'])
    ask(claude, schema={"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}})
    mapping = {"type": "object", "additionalProperties": {"type": "integer"}}
    ask(claude, schema=mapping)
    closed, open_ended = server.requests
    assert closed["output_config"]["format"]["schema"]["properties"]["n"]["type"] == "integer"
    assert "output_config" not in open_ended
    assert json.dumps(mapping) in open_ended["system"]


def test_only_the_part_from_the_last_summary_on_is_sent(server, claude):
    server.reset([summary("First"), [think("hm"), "One"], "Two", summary("Second"), "Three"])
    compacted = ask(claude, compact=True)
    assert (compacted.stop_reason, compacted.usage.output_tokens) == ("compaction", 10)
    history = [HELLO, said(compacted)]
    history += [said(ask(claude, *history)), HELLO]
    history += [said(ask(claude, *history)), HELLO]
    history += [said(ask(claude, *history, compact=True)), {"role": "user", "content": "More"}]
    ask(claude, *history)
    first, second = server.requests[-1]["messages"]
    assert first["content"][0]["content"] == "Second"
    assert second["content"] == [{"type": "text", "text": "More"}]


@pytest.mark.parametrize("change", ["thought", "prefix", "system"])
def test_the_server_refuses_thinking_whose_context_changed(server, claude, change):
    server.reset([[think("hm"), "Hi"], "Hi"])
    answer = said(ask(claude))
    if change == "thought":
        answer["content"][0]["thinking"] = "other"
    first = {"role": "user", "content": "Edited"} if change == "prefix" else HELLO
    with pytest.raises(ModelError, match="thinking block"):
        ask(claude, first, answer, HELLO, system="New" if change == "system" else None)


def respond(body):
    return Turn(f"{len(body['messages'])} message")


def test_the_server_runs_as_a_process_of_its_own():
    command = [sys.executable, "-m", "tests.support.anthropic_server", f"{__name__}:respond"]
    root = Path(__file__).parents[3]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) as process:
        try:
            reply = ask(Claude(KEY, process.stdout.readline().strip()))
        finally:
            process.terminate()
    assert reply.content[0]["text"] == "1 message"
