from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from reviewhub import Toolbox, tool
from reviewhub.integrations.toolboxes import calls
from reviewhub.integrations.toolboxes.models import ToolboxCall
from reviewhub.refusals import Conflict
from reviewhub.runner import actions
from reviewhub.runtime.basics.actors import CLOCK
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.definitions.loader import TOOLBOX, Offered
from reviewhub.threads.models import Thread
from tests.support.people import member


@tool(secret=["pin"])
def pay(to: str, pin: str = "") -> str:
    return "paid"


@pytest.fixture
def begin(inline, team):
    offered = Offered("shop", TOOLBOX, Toolbox("shop", tools=[pay]), "shop.py", "v1", "")
    inline.catalog.toolboxes["shop"] = offered
    bots = {name: member(name, team, "program") for name in ("bot", "other")}

    def begin(program="bot", session="", id=None, cancelled_first=False, **arguments):
        client = calls.Client(bots[program], offered, session)
        if cancelled_first:
            calls.cancel(client, id)
        request, _ = calls.begin(client, "pay", arguments, id)
        inline.run()
        request.cancel = lambda: calls.cancel(client, id)
        return request

    return begin


def test_a_card_stays_while_any_request_waits_for_it(inline, begin):
    first, second = begin(to="bo"), begin(session="other", id=1, to="bo")
    assert first.call == second.call != begin("other", to="bo").call
    second.cancel()
    calls.hang_up(second, CLOCK)
    assert inline.status(first.call.thread) == "waiting"
    calls.hang_up(first, CLOCK)
    assert inline.status(first.call.thread) == "cancelled"
    assert begin(to="bo").call != first.call


def test_a_cancel_that_overtakes_its_call_still_counts(begin):
    with pytest.raises(Conflict, match="was cancelled"):
        begin(session="a", id=1, cancelled_first=True, to="bo")
    assert not Thread.objects.exists()


def test_a_result_stays_owed_to_each_session_and_each_request(inline, begin, reviewer):
    away, other = begin(session="a", id=1, to="bo"), begin(session="b", id=1, to="bo")
    calls.come_back_later(away)
    inline.decide(reviewer, inline.pending(away.call.thread)[0])
    calls.collect(other)
    for id in (2, 1):
        again = begin(session="a", id=id, to="bo")
        assert again.call == away.call
        calls.collect(again)
    assert begin(session="a", id=3, to="bo").call != away.call


def test_a_call_that_nobody_comes_back_for_is_withdrawn_unless_it_ran(inline, begin, reviewer):
    waiting, ran = begin(to="bo").call, begin(to="cy").call
    inline.decide(reviewer, inline.pending(ran.thread)[0])
    calls.give_up_forgotten()
    assert inline.status(waiting.thread) == "waiting"
    ToolboxCall.objects.update(wanted_until=timezone.now())
    calls.give_up_forgotten()
    assert (inline.status(waiting.thread), begin(to="cy").call) == ("cancelled", ran)
    assert inline.events(waiting.thread)[-1].actor == CLOCK
    Thread.objects.update(updated_at=timezone.now() - timedelta(days=2))
    assert begin(to="cy").call != ran


def test_its_pages_hide_its_secrets_and_only_its_client_can_repeat_it(inline, begin, lead, client):
    inline.decide(lead, inline.pending(begin(to="the earlier one").call.thread)[0])
    thread = begin(to="bo", pin="s3cr3t-pin").call.thread
    client.force_login(lead)
    page = client.get(reverse("thread", args=[thread.public_id])).text
    assert "bot calls pay" in page and "s3cr3t" not in page and "follow-up/" not in page
    card = client.get(reverse("request", args=[inline.pending(thread)[0].public_id])).text
    assert "in this session only" in card and "It made none before this" not in card
    assert "/mcp/shop?wait=50" in client.get(reverse("connect")).text
    inline.decide(lead, inline.pending(thread)[0])
    with pytest.raises(Conflict, match="one call to a toolbox"):
        actions.fork_thread(lead, thread, thread.head)
    with pytest.raises(Conflict, match="one call to a toolbox"):
        actions.continue_thread(lead, thread, {"tool": "pay", "arguments": {"to": "bo"}})


def test_a_name_must_fit_in_an_address():
    with pytest.raises(DefinitionError, match="part of its address"):
        Toolbox("my shop", tools=[pay])
