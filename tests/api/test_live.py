"""`?wait=` and the event stream, on a real hub with the real SDK and a real SSE client."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from reviewhub.runtime.basics.secrets import MASK
from tests.support.anthropic_server import AnthropicServer, Turn, use
from tests.support.waiting import wait_until

AGENTS = """
    from reviewhub import Agent, tool

    @tool
    def push(service: str) -> str:
        return "pushed"

    ops = Agent("ops", instructions="Help.", tools=[push])
"""
REPLY = "The key hunter2-key is fine, and so is everything else that I looked at."


@pytest.fixture(scope="module")
def server():
    with AnthropicServer() as server:
        yield server


@pytest.fixture(scope="module")
def hub(make_module_hub, server):
    hub = make_module_hub({"ops.py": AGENTS}, env=server.env).start()
    hub.app, hub.ann = hub.add_user("app", "program").api, hub.add_user("ann").api
    return hub


def read_until(events, name, **wanted):
    """The events up to the first that fits."""
    seen = []
    for event in events:
        seen.append(event)
        if event.event == name and wanted.items() <= event.json().items():
            return seen
    raise AssertionError(f"The stream closed after {seen}")


def text_of(events):
    return "".join(event.json()["text"] for event in events if event.event == "text")


def test_a_reply_streams_masked_across_a_reconnect_and_an_approval(hub, server):
    server.reset([Turn([REPLY, use("push", service="api")], fault="stall", at=8), "Done."])
    thread = hub.app.start("ops", "go", secrets={"key": "hunter2-key"})
    assert server.stalled.wait(30)
    path = f"/threads/{thread}/events"
    with hub.app.sse(path) as source:
        first = read_until(source, "text")
    assert hub.app.thread(thread)["status"] == "running"
    with hub.app.sse(path, headers={"Last-Event-ID": first[-1].id}) as source:
        events = iter(source)
        server.release()
        second = read_until(events, "status", status="waiting")
        (request,) = [event.json() for event in second if event.event == "request"]
        hub.ann.decide(request)
        third = list(events)
    assert text_of(first + second) == REPLY.replace("hunter2-key", MASK)
    assert text_of(third) == "Done."
    assert third[-1].json() == {"status": "done", "note": None, "error": None}
    steps = [event.json()["node"] for event in first + second + third if event.event == "step"]
    assert steps == ["__start__", "model", "tools", "model"]


def test_wait_answers_when_the_time_is_up_or_the_thread_waits_or_ends(hub, server):
    server.reset([Turn(use("push", service="api"), fault="stall"), "Done."])
    thread = hub.app.start("ops", "go")

    def wait(seconds):
        return hub.app.ok("GET", f"/threads/{thread}", wait=seconds)["status"]

    assert server.stalled.wait(30)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wait, 25)
        assert (wait(0.2), waiting.done()) == ("running", False)
        server.release()
        assert waiting.result() == "waiting"
    hub.ann.decide(hub.app.pending(thread)[0])
    assert wait(25) == "done"
    refused = [hub.app.get(f"/threads/{thread}?wait={bad}") for bad in ("-1", "301", "nan", "x")]
    assert {(r.status_code, r.json()["message"][:4]) for r in refused} == {(422, "wait")}


def test_waiting_clients_hold_no_thread_or_connection(hub, server):
    """More of them wait than the pool has connections, and other requests are still answered."""
    server.reset([Turn("Slow.", fault="stall")])
    thread = hub.app.start("ops", "go")
    assert server.stalled.wait(30)
    token = hub.app.headers["Authorization"]
    with ExitStack() as stack:
        replies = []
        for ending in ("?wait=60", "/events") * 30:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", hub.port), 30))
            lines = [f"GET /api/v1/threads/{thread}{ending} HTTP/1.0", "Host: 127.0.0.1"]
            client.sendall("\r\n".join([*lines, f"Authorization: {token}", "", ""]).encode())
            replies.append(stack.enter_context(client.makefile("rb")))
        for stream in replies[1::2]:
            assert b"200" in stream.readline()
        tasks = Path(f"/proc/{hub.web.pid}/task")
        wait_until(lambda: len(list(tasks.iterdir())) < 25, "the requests' threads to end")
        assert hub.app.thread(thread)["status"] == "running"
        server.release()
        for reply in replies:
            assert b'"status":"done"' in reply.read().replace(b" ", b"")


def test_a_stream_needs_the_right_to_its_thread_for_as_long_as_it_lasts(hub, server):
    server.reset([use("push", service="api"), "Private."])
    thread = hub.app.start("ops", "go")
    path, bob = f"/threads/{thread}/events", hub.add_user("bob").api
    assert hub.add_user("other", "program").api.get(path).status_code == 404
    with bob.sse(path) as source:
        events = iter(source)
        read_until(events, "status", status="waiting")
        hub.call(revoke_tokens, "bob")
        hub.ann.decide(hub.ann.pending(thread)[0])
        assert "Private" not in json.dumps([event.data for event in events])
    assert bob.get(path).status_code == 401
    hub.app.wait_for_status(thread)


def revoke_tokens(username):
    from reviewhub.accounts.models import Token

    Token.objects.filter(user__username=username).delete()
