"""Takeovers and cancels in the middle of a run, and a real runner that is killed."""

from concurrent.futures import ThreadPoolExecutor

from django.db.models import F
from langgraph.types import interrupt

from reviewhub.integrations.langgraph.models import SavedCheckpoint, SavedWrite
from reviewhub.integrations.langgraph.tool_node import _interceptor
from reviewhub.runner.actions import cancel_thread
from reviewhub.threads.models import Thread
from tests.integrations.langgraph.graphs import chain
from tests.support.hub import Hub
from tests.support.processes import ROOT
from tests.support.waiting import wait_until

A = ("push", {"service": "a"})


def meanwhile(work):
    """From a node: act on the test's own connection, as another process would on its own."""
    return _interceptor.get()(None, {}).runner_thread.call(work)


def take_over():
    meanwhile(lambda: Thread.objects.update(epoch=F("epoch") + 1, status="queued"))


def test_a_cancelled_run_stores_nothing_more(start, reviewer):
    stored, ran = [], []

    def count():
        return SavedCheckpoint.objects.count(), SavedWrite.objects.count()

    def first(state):
        meanwhile(lambda: cancel_thread(reviewer, Thread.objects.get()))
        stored.append(meanwhile(count))
        return {"log": ["too late"]}

    thread = start(chain(first, ("second", ran.append)), {})
    assert (thread.status, ran, [count()]) == ("cancelled", [], stored)


def test_a_tool_that_ends_after_a_takeover_is_not_run_again(inline, start, ops, reviewer, mode):
    ops.during = lambda service: take_over()
    thread = start(ops.agent([A], "Done.", mode=mode), "deploy")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran, ops.told) == ("done", ["a"], ["pushed a"])


def test_a_takeover_in_the_node_after_an_approval_is_an_unknown_outcome(inline, start, reviewer):
    sent = []
    request = {"action_request": {"action": "send", "args": {}}, "config": {"allow_accept": True}}

    def send(state):
        sent.append(1)
        take_over()

    thread = start(chain(("review", lambda state: {"log": interrupt(request)}), send), {})
    inline.decide(reviewer, inline.pending(thread)[0])
    (card,) = inline.pending(thread)
    assert (card.kind, card.tool, sent) == ("unknown_outcome", "send", [1])
    inline.decide(reviewer, card, "deny")
    assert (inline.status(thread), sent) == ("cancelled", [1])


OPS = '''
import threading

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from tests.integrations.langgraph.graphs import Scripted

def push(service: str) -> str:
    """Deploy a service."""
    with open(LOG, "a") as log:
        log.write(service)
    if service == "!":
        threading.Event().wait()
    return "pushed"

turns = [[("push", {"service": each}) for each in "ab"], [("push", {"service": "!"})], "Done."]
review = HumanInTheLoopMiddleware({"push": True})
ops = create_agent(Scripted(turns=turns), [push], middleware=[review])
'''


def test_on_a_real_hub_racing_decisions_resume_once_and_a_kill_asks(tmp_path):
    log = tmp_path / "log"
    example = (ROOT / "examples/langgraph/refunds.py").read_text()
    with Hub(agents={"ops.py": f"LOG = {str(log)!r}\n{OPS}", "refunds.py": example}) as hub:
        api = hub.start().add_user("ann").api
        thread = api.start("ops", "deploy")
        api.wait_for_status(thread, "waiting", timeout=90)

        def allow(request):
            path = f"/requests/{request['id']}/decision"
            return api.post(path, json={"decision": "allow_once"}).status_code

        with ThreadPoolExecutor(6) as pool:
            assert sorted(pool.map(allow, api.pending(thread) * 3)) == [200] * 2 + [409] * 4
        api.decide(api.wait_for_request(thread))
        wait_until(lambda: "!" in log.read_text(), "the last call to start")
        hub.runner.kill()
        hub.start()
        unknown = api.wait_for_request(thread, timeout=90)
        assert (unknown["kind"], unknown["arguments"]) == ("unknown_outcome", {"service": "!"})
        api.decide(unknown, "answer", answer="It went out.")
        messages = api.wait_for_status(thread)["state"]["messages"]
        assert messages[-2]["content"][0]["content"] == "It went out."
        assert sorted(log.read_text()) == ["!", "a", "b"]

        refund = api.start("refunds", {"order": "A-1001"})
        api.decide(api.wait_for_request(refund), arguments={"order": "A-1001", "amount": 60})
        api.decide(api.wait_for_request(refund), "answer", answer={"text": "Sorry."})
        said = api.wait_for_status(refund)["state"]["log"]
        assert said == ["Refunded 60 on A-1001.", "Wrote: Sorry."]
