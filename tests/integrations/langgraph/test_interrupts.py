"""Graphs that call `interrupt` themselves."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic import BaseModel

from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import Rule
from reviewhub.integrations.langgraph.asking import InterruptDesk
from reviewhub.refusals import Invalid
from reviewhub.runner.actions import retry_thread
from tests.integrations.langgraph.graphs import Notes, chain

EVERYTHING = {f"allow_{each}": True for each in ("accept", "edit", "respond", "ignore")}


def asks(value, **options):
    return lambda state: {"log": [interrupt(value, **options)]}


def action(name="Send mail", config=EVERYTHING, **args):
    return {"action_request": {"action": name, "args": args}, "config": config}


def test_agent_inbox_requests_get_a_card_each(inline, start, reviewer):
    thread = start(chain(("review", asks([action(to=to) for to in "abcd"]))), {})
    cards = inline.pending(thread)
    assert [(card.kind, card.tool) for card in cards] == [("approval", "Send mail")] * 4
    inline.decide(reviewer, cards[3], "deny")
    inline.decide(reviewer, cards[2], "answer", answer="Phone them.")
    inline.decide(reviewer, cards[1], arguments={"to": "z"})
    inline.decide(reviewer, cards[0])
    assert inline.state(thread)["log"][0] == [
        {"type": "accept", "args": {"action": "Send mail", "args": {"to": "a"}}},
        {"type": "edit", "args": {"action": "Send mail", "args": {"to": "z"}}},
        {"type": "response", "args": "Phone them."},
        {"type": "ignore", "args": None},
    ]
    actions = [event.action for event in inline.events(thread)]
    assert (actions.count("call.started"), actions.count("call.finished")) == (2, 2)


def test_a_single_agent_inbox_request_offers_what_its_config_allows(inline, start):
    config = {"allow_respond": True, "allow_ignore": True, "allow_accept": False}
    (card,) = inline.pending(start(chain(("review", asks(action(config=config)))), {}))
    assert (card.offers, card.editable) == (["deny", "answer"], False)


def test_a_reviewed_call_that_a_tool_node_then_runs_is_one_entry(inline, start, reviewer, ops):
    def review(state):
        interrupt(action("push", service="a"))
        call = {"id": "1", "name": "push", "args": {"service": "a"}}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    builder = StateGraph(MessagesState).add_sequence([review, ("tools", ToolNode([ops.push]))])
    thread = start(builder.add_edge(START, "review").compile(), "go")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == ("done", ["a"])
    assert list(thread.calls.values_list("name", "status", "attempts")) == [("push", "done", 1)]


def test_a_rule_can_ask_about_a_call_that_follows_an_answer(inline, start, reviewer, ops, team):
    def plan(state):
        call = {"id": "1", "name": "push", "args": {"service": interrupt("Which?")}}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    Rule.objects.create(team=team, name="careful", effect="ask", tool="push")
    builder = StateGraph(MessagesState).add_sequence([plan, ("tools", ToolNode([ops.push]))])
    thread = start(builder.add_edge(START, "plan").compile(), "go")
    inline.decide(reviewer, inline.pending(thread)[0], "answer", answer="a")
    assert (inline.status(thread), ops.ran) == ("waiting", [])
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == ("done", ["a"])
    assert set(thread.calls.values_list("status", flat=True)) == {"done"}


@pytest.mark.parametrize("value", [{"draft": "Hi"}, [1, 2], None, {"action_requests": 3}])
def test_any_other_value_gets_a_general_card(inline, start, reviewer, value):
    thread = start(chain(("review", asks(value))), {})
    (card,) = inline.pending(thread)
    assert (card.kind, card.details, card.offers) == ("question", value, ["answer", "deny"])
    inline.decide(reviewer, card, "answer", answer=False)
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", [False])


def test_an_answer_must_fit_the_response_schema(inline, start, reviewer):
    class Stay(BaseModel):
        nights: int

    def review(state):
        return {"log": [interrupt("How long?", response_schema=Stay).nights]}

    thread = start(chain(review), {})
    (card,) = inline.pending(thread)
    assert card.question == "How long?"
    with pytest.raises(Invalid, match="nights"):
        decide(reviewer, card, "answer", answer={"nights": "two"})
    inline.decide(reviewer, card, "answer", answer={"nights": 2})
    assert inline.state(thread)["log"] == [2]


def test_declining_a_general_card_cancels_the_thread(inline, start, reviewer):
    thread = start(chain(("review", asks("Go on?"))), {})
    inline.decide(reviewer, inline.pending(thread)[0], "deny", reason="Not today.")
    assert (inline.status(thread), inline.state(thread)["log"]) == ("cancelled", [])
    assert "Not today." in thread.error


def test_parallel_branches_each_ask_twice_and_get_their_own_answers(inline, start, reviewer):
    def left(state):
        return {"log": [[interrupt("l1"), interrupt("l2")]]}

    async def right(state):
        await asyncio.sleep(0)
        return {"log": [[interrupt("r1"), interrupt("r2")]]}

    builder = StateGraph(Notes).add_node(left).add_node(right)
    thread = start(builder.add_edge(START, "left").add_edge(START, "right").compile(), {})
    for question in ("r1", "l1", "r2", "l2"):
        (card,) = [card for card in inline.pending(thread) if card.question == question]
        assert card.node == ("left" if question[0] == "l" else "right")
        inline.decide(reviewer, card, "answer", answer=question.upper())
    assert inline.state(thread)["log"] == [["L1", "L2"], ["R1", "R2"]]
    assert (inline.status(thread), thread.requests.count()) == ("done", 4)


@pytest.mark.parametrize("checkpointer", [None, True])
def test_a_subgraph_asks_and_its_steps_are_in_the_history(inline, start, reviewer, checkpointer):
    inner = chain(
        ("draft", lambda s: {"topic": "t"}), ("check", asks("Ok?")), checkpointer=checkpointer
    )
    thread = start(chain(("review", inner), ("send", lambda s: {"log": ["sent"]})), {})
    (card,) = inline.pending(thread)
    assert card.node == "review/check"
    inline.decide(reviewer, card, "answer", answer="yes")
    assert inline.state(thread) == {"topic": "t", "log": ["yes", "sent"]}
    ran = thread.checkpoints.filter(kind="node").order_by("pk").values_list("node", flat=True)
    assert list(ran) == ["review/draft", "review/check", "review", "send"]


def test_an_entrypoint_is_hosted_too(inline, start, reviewer):
    drafts = []

    @task
    def draft(topic):
        drafts.append(topic)
        return f"On {topic}"

    @entrypoint()
    def essay(topic):
        text = draft(topic).result()
        return {"text": text, "verdict": interrupt({"text": text})}

    thread = start(essay, "cats")
    inline.decide(reviewer, inline.pending(thread)[0], "answer", answer="good")
    assert (inline.status(thread), drafts) == ("done", ["cats"])
    assert inline.state(thread) == {"text": "On cats", "verdict": "good"}


def test_a_retry_after_an_answer_asks_before_the_node_runs_again(inline, start, reviewer):
    runs = []

    def send(state):
        runs.append(interrupt("Send?"))
        if len(runs) == 1:
            raise OSError("the line dropped")
        return {"log": [interrupt("Again?")]}

    thread = start(chain(send), {})
    inline.decide(reviewer, inline.pending(thread)[0], "answer", answer="yes")
    assert inline.status(thread) == "failed"
    retry_thread(reviewer, thread)
    inline.run()
    (card,) = inline.pending(thread)
    assert (card.kind, card.offers, runs) == ("unknown_outcome", ["allow_once", "deny"], ["yes"])
    inline.decide(reviewer, card)
    assert [card.question for card in inline.pending(thread)] == ["Again?"]


def pushing(service="a"):
    call = {"id": "1", "name": "push", "args": {"service": service}}
    return {"messages": [AIMessage("", tool_calls=[call])]}


@pytest.mark.parametrize(
    ("effect", "status"), [("deny", "done"), ("ask", "waiting")], ids=["deny", "ask"]
)
def test_a_reviewed_call_meets_a_rule_added_before_its_tool_node_runs(
    inline, start, reviewer, lead, ops, team, effect, status, monkeypatch
):
    def review(state):
        interrupt(action("push", service="a"))
        return pushing()

    adopt = InterruptDesk.adopt_resume

    def add_rule_and_adopt(*arguments):
        terms = {"role": "lead"} if effect == "ask" else {}
        Rule.objects.create(team=team, name="new", effect=effect, tool="push", **terms)
        return adopt(*arguments)

    monkeypatch.setattr(InterruptDesk, "adopt_resume", add_rule_and_adopt)
    builder = StateGraph(MessagesState).add_sequence([review, ("tools", ToolNode([ops.push]))])
    thread = start(builder.add_edge(START, "review").compile(), "go")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == (status, [])
    if effect == "ask":
        inline.decide(lead, inline.pending(thread)[0])
        assert (inline.status(thread), ops.ran) == ("done", ["a"])


def test_a_graph_that_gets_the_config_in_a_plain_thread_meets_the_rules(inline, start, ops, team):
    inner = StateGraph(MessagesState).add_node("tools", ToolNode([ops.push]))
    inner = inner.add_edge(START, "tools").compile()

    def fan_out(state, config):
        with ThreadPoolExecutor() as pool:
            return pool.submit(inner.invoke, pushing(), config).result()

    Rule.objects.create(team=team, name="no", effect="deny", tool="push")
    builder = StateGraph(MessagesState).add_node(fan_out).add_edge(START, "fan_out")
    thread = start(builder.compile(), "go")
    assert (inline.status(thread), ops.ran) == ("done", [])
    assert "call.denied" in [event.action for event in inline.events(thread)]


@pytest.mark.parametrize("ruled", [False, True])
def test_an_answer_to_ones_own_thread_is_no_approval_where_that_is_forbidden(
    inline, start, reviewer, lead, team, ruled
):
    team.allow_self_approval = False
    team.save()
    if ruled:
        Rule.objects.create(team=team, name="careful", effect="ask", tool="review")
    thread = start(chain(("review", asks("Go on?"))), {})
    inline.decide(reviewer, inline.pending(thread)[0], "answer", answer="yes")
    if ruled:
        assert inline.state(thread)["log"] == []
        inline.decide(lead, inline.pending(thread)[0])
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", ["yes"])
