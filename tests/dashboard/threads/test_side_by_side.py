"""Branches, waits, server tools, context, cost and tracebacks, as the thread pages show them."""

import logging
import re
import threading
from typing import TypedDict

import pytest

from reviewhub import Agent, ask, parallel, sleep, tool, wait_for
from reviewhub.runner import actions, tool_logs
from reviewhub.runtime.basics.usage import money
from reviewhub.runtime.models.interface import Reply
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.dashboard.threads.conftest import words
from tests.runtime.conftest import line


class State(TypedDict, total=False):
    found: list


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text)


@tool(read_only=True)
def look(city: str) -> str:
    return f"sunny in {city}"


@pytest.fixture
def in_threads(transactional_db):
    """Branches run on threads of their own, which see only what is committed."""


def test_branches_read_in_the_order_of_their_items(in_threads, as_lead, lead, inline):
    rome_is_done = threading.Event()
    inner = line(State, name="inner", step=lambda state: {"found": [f"mild {state['found'][0]}"]})

    def visit(city):
        assert city == "Rome" or rome_is_done.wait(20)
        look(city)
        inner.invoke({"found": [city]})
        rome_is_done.set()

    def work(state):
        parallel(visit, ["Oslo", "Rome"])
        look("home")

    thread = inline.start(lead, line(State, work=work), {})
    said = words(as_lead.get(f"/threads/{thread}/"))
    assert in_order(said, "branch 1", "mild Oslo", "branch 2", "mild Rome", "Ran work")
    assert in_order(said, "Ran work", "branch 1", "in Oslo", "branch 2", "in Rome", "in home")
    timeline = words(as_lead.get(f"/threads/{thread}/timeline/"))
    assert in_order(timeline, "Entered inner", "Side by side: branch 1", "Side by side: branch 2")


def test_calls_that_overlapped_share_a_heading(in_threads, as_lead, lead, inline):
    inner = line(State, name="inner", step=lambda state: None)

    @tool(read_only=True)
    def delegate():
        inner.invoke({})

    agent = Agent("scout", instructions="Look.", tools=[look, delegate], concurrency=2)
    thread = inline.start(lead, agent, "go", [[call(look, city="Oslo"), call(delegate)], "done"])
    said = words(as_lead.get(f"/threads/{thread}/"))
    assert in_order(said, "call 2, delegate", "Entered inner", "Side by side look", "delegate")
    assert said.count("Side by side") == 2


def test_waits_say_what_they_are_for(as_lead, lead, inline):
    def work(state):
        sleep(0)
        with pytest.raises(TimeoutError):
            wait_for("late", 0)
        wait_for("paid")
        ask("Which size?", to="starter")

    thread = inline.start(lead, line(State, work=work), {})
    said = words(as_lead.get(f"/threads/{thread}/"))
    assert in_order(said, "Sleep until", "Signal late", "Timed out", "It waits for the signal paid")
    assert "Waiting for a person" not in said
    actions.send_signal(lead, thread, "paid", {"amount": 40})
    actions.send_signal(lead, thread, "shipped", "early")
    inline.run()
    said = words(as_lead.get(f"/threads/{thread}/"))
    assert in_order(said, "Sent by", "amount: 40", "Question to the starter", "from its starter")
    assert b'"value": "early"' in as_lead.get(f"/threads/{thread}/export/").getvalue()


def test_only_a_lead_sees_a_traceback_and_log_lines(client, lead, reviewer, inline):
    @tool(read_only=True)
    def lookup():
        logging.getLogger("shop").warning("Trying the mirror with hunter2")
        raise KeyError("sku")

    agent = Agent("shop", instructions="Look.", tools=[lookup])
    with tool_logs.kept():
        thread = inline.start(lead, agent, "go", [call(lookup), "done"], secrets={"key": "hunter2"})
    client.force_login(lead)
    said = words(client.get(f"/threads/{thread}/"))
    assert in_order(said, "Traceback", 'raise KeyError("sku")', "the mirror with ••••••")
    client.force_login(reviewer)
    step = thread.checkpoints.get(node="tools").pk
    for page in ("", f"timeline/{step}/", "export/", "search/?search=with"):
        seen = client.get(f"/threads/{thread}/{page}").getvalue().decode()
        assert not re.search("Traceback|mirror", seen), page


def test_a_server_tool_shows_as_a_call_that_was_not_gated(as_lead, lead, inline):
    found = {"type": "web_search_result", "title": "Oslo today", "encrypted_content": "OPAQUE"}
    turn = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "Oslo"}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [found]},
        {"type": "text", "text": "Sunny."},
    ]
    agent = Agent("scout", instructions="Look.", model=lambda *_: Reply(turn, "end_turn"))
    thread = inline.start(lead, agent, "go")
    said = words(as_lead.get(f"/threads/{thread}/"))
    assert in_order(said, "web_search", "query: Oslo", "not gated", "Oslo today")
    assert ("OPAQUE" in said, "Does not ask" in said, said.count("not gated")) == (False, False, 1)


def test_context_and_cost_are_shown_and_secrets_are_not(as_lead, lead, reviewer, inline):
    given = {"context": {"customer": "c-7 hunter2"}, "secrets": {"key": "hunter2"}}
    graph = line(State, work=lambda state: None)
    thread = inline.start(lead, graph, {}, on_behalf_of=reviewer.username, **given)
    pages = ["/threads/", f"/threads/{thread}/", f"/threads/{thread}/export/"]

    def shown():
        return [as_lead.get(page).getvalue().decode() for page in pages]

    Thread.objects.update(input_tokens=900, priced_tokens=900, priced_cost=1.5)
    listed, page, export = shown()
    assert ("$1.50" in listed, "$1.50" in page, '"cost": 1.5' in export) == (True, True, True)
    assert all("c-7 ••••••" in each and "hunter2" not in each for each in (page, export))
    assert f"on behalf of {reviewer.username}" in page
    Thread.objects.update(output_tokens=5)  # which have no price
    assert not any("$1.5" in each or '"cost": 1' in each for each in shown())


def test_small_amounts_keep_their_digits():
    shown = [money(each) for each in (0.00001, 0.0042, 0.5, 1234.5)]
    assert shown == ["< $0.0001", "$0.0042", "$0.50", "$1,234.50"]
