"""Notes, stops and denials, as a hosted graph's model reads them."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.types import Command

from reviewhub.approvals.models import Rule
from reviewhub.runtime.gate.steering import DO_NOT_REPEAT, as_reviewers_words
from tests.integrations.langgraph.graphs import Scripted

A, B = ("push", {"service": "a"}), ("push", {"service": "b"})
SAID = as_reviewers_words("Only once.")


def test_a_note_and_a_bare_denial(inline, start, ops, reviewer, mode):
    thread = start(ops.agent([A, B], "Done.", mode=mode), "deploy")
    first, second = inline.pending(thread)
    inline.decide(reviewer, first, note="Only once.")
    inline.decide(reviewer, second, "deny")
    allowed, denied = ops.told
    assert (allowed, denied.count(DO_NOT_REPEAT)) == (f"pushed a\n\n{SAID}", 1)


def test_a_rule_routes_a_hosted_call(inline, start, ops, team, mode):
    routed = {"condition": 'requester == "reviewer"', "assign": "reviewer", "risk": "high"}
    Rule.objects.create(team=team, name="ask", effect="ask", **routed)
    (card,) = inline.pending(start(ops.agent([A], "Done.", mode=mode), "deploy"))
    assert (card.assigned, card.risk) == (["reviewer"], "high")


def test_deny_and_stop(inline, start, ops, reviewer, mode):
    thread = start(ops.agent([A], "Done.", mode=mode), "deploy")
    inline.decide(reviewer, inline.pending(thread)[0], "deny", stop=True)
    assert (inline.status(thread), ops.ran, ops.told) == ("cancelled", [], [])


@pytest.fixture
def asked_by_a_rule(inline, start, team):
    def asked(body):
        Rule.objects.create(team=team, name="ask", effect="ask")
        model = Scripted(turns=[[("push", {})], "Done."])
        thread = start(create_agent(model, [tool("push", description="Push.")(body)]), "go")
        return model, thread, inline.pending(thread)[0]

    return asked


@pytest.mark.parametrize(
    "result",
    [
        [{"type": "text", "text": "pushed"}],
        Command(update={"messages": [ToolMessage("pushed", tool_call_id="c00")]}),
        Command(
            update={"messages": [{"role": "tool", "content": "pushed", "tool_call_id": "c00"}]}
        ),
    ],
)
def test_a_note_joins_any_form_of_result(inline, reviewer, asked_by_a_rule, result):
    model, _, card = asked_by_a_rule(lambda: result)
    inline.decide(reviewer, card, note="Only once.")
    assert model.seen[-1].text.replace("\n", "") == f"pushed{SAID}"


def test_a_bare_denial_at_the_tool_node(inline, reviewer, asked_by_a_rule):
    model, _, card = asked_by_a_rule(lambda: "pushed")
    inline.decide(reviewer, card, "deny")
    assert model.seen[-1].text == f"Denied by reviewer.\n\n{DO_NOT_REPEAT}"


def test_a_note_with_no_message_to_join_is_reported(inline, reviewer, asked_by_a_rule):
    _, thread, card = asked_by_a_rule(lambda: 1 / 0)
    inline.decide(reviewer, card, note="Only once.")
    assert "note.undelivered" in [event.action for event in inline.events(thread)]
