"""What a thread's event stream holds. test_live.py has it arriving from a real hub."""

import json

import pytest

from reviewhub import Agent, llm, wait_for
from reviewhub.api.live import feed
from reviewhub.api.live.feed import Feed, before_latest_input
from reviewhub.api.live.position import Position
from reviewhub.core.bus import Hint
from reviewhub.runner.actions import cancel_thread, continue_thread, fork_thread, start_thread
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.testing import call
from tests.api.test_context import Text
from tests.runner.conftest import ops
from tests.runtime.conftest import line
from tests.support.people import token_for

TURNS = [["One moment.", call("push", service="api")], "Pushed\u2028it.", "Again."]


def parse(text):
    blocks = [dict(row.split(": ", 1) for row in b.splitlines()) for b in text.split("\n\n") if b]
    return [(each["event"], json.loads(each["data"]), each["id"]) for each in blocks]


def gist(events):
    return [
        (name, data.get("text") or data.get("status") or data["node"]) for name, data, _ in events
    ]


@pytest.fixture
def get(client, lead):
    def get(thread, last=None):
        headers = {"Authorization": f"Bearer {token_for(lead)}"}
        headers |= {"Last-Event-ID": last} if last else {}
        return client.get(f"/api/v1/threads/{thread.public_id}/events", headers=headers)

    return get


@pytest.fixture
def events(get):
    return lambda *args: parse(get(*args).text)


@pytest.fixture
def done(inline, lead, push):
    thread = inline.start(lead, ops(push), "deploy", TURNS)
    inline.decide(lead, inline.pending(thread)[0])
    return thread


def test_a_client_that_comes_after_the_end_gets_it_all(events, done):
    assert gist(events(done)) == [
        ("step", "__start__"),
        ("text", "One moment."),
        ("step", "model"),
        ("request", "pending"),
        ("request", "allowed"),
        ("step", "tools"),
        ("text", "Pushed\u2028it."),
        ("step", "model"),
        ("status", "done"),
    ]


@pytest.mark.parametrize("steps_at_once", [100, 2])
def test_resuming_at_any_event_gives_exactly_the_rest(
    events, done, inline, lead, monkeypatch, steps_at_once
):
    continue_thread(lead, done, "once more")
    inline.run()
    whole = events(done, "0")
    assert gist(whole).count(("status", "done")) == 2
    monkeypatch.setattr(feed, "_STEPS_AT_ONCE", steps_at_once)
    for index, (_, _, id) in enumerate(whole):
        assert events(done, id) == whole[index + 1 :]


def test_a_client_that_has_had_the_last_event_is_told_to_stop(get, events, done):
    *_, (_, _, before), (_, _, last) = events(done)
    assert (get(done, before).status_code, get(done, last).status_code) == (200, 204)


def test_a_follow_up_or_fork_streams_only_what_is_new(events, done, inline, lead):
    *_, (_, _, last) = events(done)
    continue_thread(lead, done, "once more")
    inline.run()
    new = [("step", "__start__"), ("text", "Again."), ("step", "model"), ("status", "done")]
    assert gist(events(done)) == gist(events(done, last)) == new
    done.refresh_from_db()
    fork = fork_thread(lead, done, done.head)
    inline.run()
    assert [name for name, *_ in events(fork)] == ["step", "status"]


def test_a_waiting_thread_says_so_once_and_a_cancel_ends_it(events, waiting, reviewer):
    *_, (_, status, last) = events(waiting)
    assert (status["status"], events(waiting, last)) == ("waiting", [])
    cancel_thread(reviewer, waiting)
    assert gist(events(waiting, last))[-2:] == [("request", "cancelled"), ("status", "cancelled")]


def test_a_graphs_model_calls_are_messages_of_their_own_and_masked(events, inline, lead):
    def write(state):
        llm("Pick", schema={"type": "object", "properties": {"text": {"type": "string"}}})
        return {"text": llm("First") + llm("Second")}

    replies = iter(['{"text": "no prose"}', "The key is hunter2.", "Bye."])
    script = [lambda _: next(replies)]
    thread = inline.start(lead, line(Text, write=write), {}, script, secrets={"key": "hunter2"})
    texts = [data for name, data, _ in events(thread) if name == "text"]
    assert [(t["node"], t["text"]) for t in texts] == [
        ("write", f"The key is {MASK}."),
        ("write", "Bye."),
    ]
    assert texts[0]["message"] != texts[1]["message"]
    assert "hunter2" not in repr(events(thread))


def test_what_a_hook_asks_the_model_is_no_part_of_the_reply(transactional_db, events, inline, lead):
    agent = Agent("guarded", instructions="")
    agent.add_hook("before_model", lambda state, ctx: llm("Is it rude?") and None)
    replies = iter(["Not rude.", "Hello."])
    thread = inline.start(lead, agent, "hi", [lambda _: next(replies)])
    assert [text for name, text in gist(events(thread)) if name == "text"] == ["Hello."]


@pytest.mark.parametrize(
    ("streamed", "sent"),
    [
        (["Hel", "Hello, w"], [(0, "Hel"), (3, "lo, w"), (8, "orld")]),
        (["Hello, world"], [(0, "Hello, world")]),
        (["Hello", "He", "Hello, "], [(0, "Hello"), (5, ", "), (7, "world")]),
        (["Hi the", "Hello, "], [(0, "Hi the"), (0, "Hello, "), (7, "world")]),
        (["Hello, world and more"], [(0, "Hello, world and more"), (0, "Hello, world")]),
    ],
)
def test_streamed_text_joins_up_with_the_stored_reply(inline, lead, streamed, sent):
    """Each piece is read by a client that has just reconnected."""
    thread = start_thread(lead, inline.offer(ops(), ["Hello, world"]), "hi")
    told, position = [], before_latest_input(thread)

    def reconnect(so_far):
        nonlocal position
        client = Feed(thread, position)
        news = parse(client.read() + client.streamed(so_far))
        told.extend(data for name, data, _ in news if name == "text")
        position = Position.read(news[-1][2]) if news else position

    for text in streamed:
        reconnect(hint := Hint("", "text", text, 0, "model", thread.tip, f"{thread.tip}/0"))
    inline.run()
    reconnect(hint)  # which is late by now
    assert [(each["offset"], each["text"]) for each in told] == sent
    assert len({each["message"] for each in told}) == 1


def test_a_signal_ends_a_wait_that_has_a_note_and_no_request(api, events, inline, program):
    graph = line(Text, a=lambda s: {"text": wait_for("paid")["by"]})
    thread = inline.start(program, graph, {}, public_id="t")
    *earlier, (_, status, last) = events(thread)
    assert (status["status"], "paid" in status["note"]) == ("waiting", True)
    assert [name for name, *_ in earlier] == ["step"]
    assert api(program, "POST /threads/t/signals/no%20good", {})[0] == 422
    assert api(program, "POST /threads/t/signals/paid", {"value": {"by": "card"}})[0] == 200
    inline.run()
    assert events(thread, last)[0][1]["writes"] == {"text": "card"}
    assert api(program, "POST /threads/t/signals/paid")[0] == 409


def test_an_id_that_is_none_is_refused(get, done):
    assert "Last-Event-ID" in get(done, "7; DROP").json()["message"]
    assert get(done, "-".join(["9" * 18] * 6)).status_code == 200
