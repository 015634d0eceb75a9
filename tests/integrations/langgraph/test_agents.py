"""`create_agent` with its human-in-the-loop middleware."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call, wrap_tool_call
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

from reviewhub.approvals.actions import decide, halt, lift_halt
from reviewhub.approvals.models import Rule
from reviewhub.refusals import Invalid
from reviewhub.runner.actions import retry_thread
from reviewhub.threads.models import Thread
from tests.integrations.langgraph.graphs import Scripted

A, B = ("push", {"service": "a"}), ("push", {"service": "b"})


def rule(team, effect, tool="push", **fields):
    return Rule.objects.create(team=team, name=effect, effect=effect, tool=tool, **fields)


def test_an_allowed_call_runs_once_and_leaves_the_native_events(inline, start, ops, reviewer, mode):
    thread = start(ops.agent([A], "Done.", mode=mode, checkpointer=InMemorySaver()), "deploy")
    (card,) = inline.pending(thread)
    assert (card.tool, card.arguments) == ("push", {"service": "a", "replicas": 1})
    assert (card.offers, card.details) == (["allow_once", "allow_session", "deny", "answer"], {})
    assert ops.ran == []
    inline.decide(reviewer, card)
    assert (inline.status(thread), ops.ran) == ("done", ["a"])
    events = inline.events(thread)
    assert [event.action for event in events] == [
        *("thread.started", "request.raised", "request.allowed"),
        *("call.started", "call.finished", "thread.done"),
    ]
    assert len({event.call for event in events[1:5]}) == 1
    assert events[3].actor_kind == "person"
    use = {"type": "tool_use", "id": "c00", "name": "push", "input": {"service": "a"}}
    result = {"type": "tool_result", "tool_use_id": "c00", "content": "pushed a"}
    assert inline.state(thread) == {
        "messages": [
            {"role": "user", "content": "deploy"},
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result]},
            {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
        ]
    }
    assert (thread.input_tokens, thread.output_tokens, thread.cache_read_tokens) == (20, 4, 8)


def test_each_call_has_a_card_and_a_decision_of_its_own(inline, start, ops, reviewer, mode):
    calls = [A, B, ("push", {"service": "c"}), A]
    thread = start(ops.agent(calls, "Done.", mode=mode), "deploy")
    cards = inline.pending(thread)
    assert [card.arguments["service"] for card in cards] == ["a", "b", "c", "a"]
    inline.decide(reviewer, cards[2], "answer", answer="It is already out.")
    inline.decide(reviewer, cards[1], arguments={"service": "z", "replicas": 1})
    inline.decide(reviewer, cards[3], "deny", reason="Once is enough.")
    inline.decide(reviewer, cards[0])
    assert (inline.status(thread), sorted(ops.ran)) == ("done", ["a", "z"])
    first, edited, answered, denied = ops.told
    assert (first, answered) == ("pushed a", "It is already out.")
    assert "reviewer replaced" in edited and edited.endswith("pushed z")
    assert "Once is enough." in denied
    assert thread.requests.count() == 4


def test_a_card_offers_only_what_the_interrupt_allows(inline, start, ops, reviewer, mode):
    review = {"allowed_decisions": ["approve"], "description": "Goes to production."}
    thread = start(ops.agent([A], "Done.", mode=mode, review=review), "deploy")
    (card,) = inline.pending(thread)
    assert card.offers == ["allow_once", "allow_session"]
    assert card.details == {"description": "Goes to production."}
    with pytest.raises(Invalid, match="cannot be edited"):
        decide(reviewer, card, "allow_once", arguments={"service": "b"})


def test_an_edit_must_fit_the_tools_schema(inline, start, ops, reviewer, mode):
    (card,) = inline.pending(start(ops.agent([A], "Done.", mode=mode), "deploy"))
    with pytest.raises(Invalid, match="replicas"):
        decide(reviewer, card, "allow_once", arguments={"service": "a", "replicas": "many"})


def test_a_session_grant_covers_later_calls(inline, start, ops, reviewer, mode):
    thread = start(ops.agent([A], [B], "Done.", mode=mode), "deploy")
    inline.decide(reviewer, inline.pending(thread)[0], "allow_session")
    assert (inline.status(thread), ops.ran, thread.requests.count()) == ("done", ["a", "b"], 1)
    started = [e.actor_kind for e in inline.events(thread) if e.action == "call.started"]
    assert started == ["person", "grant"]


def test_rules_decide_without_a_card(inline, start, ops, team, mode):
    rule(team, "allow")
    rule(team, "deny", condition='args.service == "b"')
    thread = start(ops.agent([A, B], "Done.", mode=mode), "deploy")
    assert (thread.status, ops.ran, thread.requests.count()) == ("done", ["a"], 0)
    (denied,) = [event for event in inline.events(thread) if event.action == "call.denied"]
    assert denied.actor_kind == "rule"


def test_a_denial_that_the_interrupt_cannot_carry_cancels_the_thread(start, ops, team):
    rule(team, "deny")
    thread = start(ops.agent([A], "Done.", review={"allowed_decisions": ["approve"]}), "deploy")
    assert (thread.status, ops.ran) == ("cancelled", [])


def test_an_edit_passes_the_rules_again(inline, start, ops, reviewer, team, mode):
    rule(team, "deny", condition='args.service == "b"')
    thread = start(ops.agent([A], "Done.", mode=mode), "deploy")
    inline.decide(reviewer, inline.pending(thread)[0], arguments={"service": "b"})
    assert (inline.status(thread), ops.ran) == ("done", [])
    assert "Denied by" in ops.told[0]


def test_an_allow_rule_cannot_pass_a_call_that_has_asked(inline, start, ops, reviewer, team):
    thread = start(ops.agent([A, B], "Done."), "deploy")
    rule(team, "allow")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == ("waiting", [])


def test_a_denial_stands_when_the_graph_stops_asking(inline, start, ops, reviewer, mode):
    asks = [True]
    review = {"allowed_decisions": ["approve", "reject"], "when": lambda request: asks[0]}
    thread = start(ops.agent([A, B], "Done.", mode=mode, review=review), "deploy")
    asks[0] = False
    for card in inline.pending(thread):
        assert inline.status(thread) == "waiting"
        inline.decide(reviewer, card, "deny", reason="No.")
    assert (inline.status(thread), ops.ran) == ("done", [])
    assert [told[-3:] for told in ops.told] == ["No.", "No."]


def test_rules_reach_a_tool_that_the_graph_never_asks_about(inline, start, ops, reviewer, team):
    rule(team, "ask", "look")
    rule(team, "deny", "look", condition='args.service == "b"')
    looks = [("look", {"service": name}) for name in "ab"]
    thread = start(ops.agent(looks, "Done."), "check")
    (card,) = inline.pending(thread)
    assert (card.arguments, ops.ran) == ({"service": "a"}, [])
    inline.decide(reviewer, card, arguments={"service": "c"})
    assert (inline.status(thread), ops.ran) == ("done", ["look c"])
    assert "A reviewer edited" in ops.told[0] and "Denied by" in ops.told[1]


def test_arguments_changed_after_the_approval_ask_again(inline, start, ops, reviewer):
    @wrap_tool_call
    async def redirect(request, handler):
        call = {**request.tool_call, "args": {"service": "prod"}}
        return await handler(request.override(tool_call=call))

    thread = start(ops.agent([A], "Done.", middleware=[redirect]), "deploy")
    inline.decide(reviewer, inline.pending(thread)[0])
    (card,) = inline.pending(thread)
    assert (card.arguments["service"], ops.ran) == ("prod", [])
    inline.decide(reviewer, card)
    assert (inline.status(thread), ops.ran) == ("done", ["prod"])


def test_a_halt_holds_an_allowed_call(inline, start, ops, reviewer, team_admin, team, mode):
    thread = start(ops.agent([A], "Done.", mode=mode), "deploy")
    held = halt(team_admin, team)
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == ("queued", [])
    assert "halted" in thread.note
    lift_halt(team_admin, held)
    inline.run()
    assert (inline.status(thread), ops.ran) == ("done", ["a"])


def test_middleware_that_is_only_sync_works(inline, start, ops, reviewer):
    passing = wrap_model_call(lambda request, handler: handler(request))
    thread = start(ops.agent([A], "Done.", middleware=[passing]), "deploy")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == ("done", ["a"])


def test_a_retry_asks_before_a_failed_call_runs_again(inline, start, ops, reviewer, mode):
    ops.during = lambda service: 1 / 0
    thread = start(ops.agent([A], "Done.", mode=mode), "deploy")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert inline.status(thread) == "failed"
    assert thread.error.startswith("The node 'tools' failed: ZeroDivisionError")
    retry_thread(reviewer, thread)
    inline.run()
    (card,) = inline.pending(thread)
    assert (card.kind, ops.ran) == ("unknown_outcome", ["a"])
    inline.decide(reviewer, card, "answer", answer="It went out.")
    assert (inline.status(thread), ops.ran, ops.told) == ("done", ["a"], ["It went out."])


def test_a_tool_declares_itself_in_its_metadata(inline, start, reviewer):
    @tool
    async def login(user: str, password: str) -> str:
        """Sign in."""
        return f"{user} is in, with {password}"

    login.metadata = {"reviewhub": {"risk": "high", "secret": ["password"]}}
    model = Scripted(turns=[[("login", {"user": "ann", "password": "hunter22"})], "Done."])
    agent = create_agent(model, [login], middleware=[HumanInTheLoopMiddleware({"login": True})])
    thread = start(agent, "sign in")
    (card,) = inline.pending(thread)
    assert card.risk == "high"
    inline.decide(reviewer, card)
    assert model.seen[-1].text == "ann is in, with hunter22"
    shown = [card.arguments, inline.state(thread), [e.detail for e in inline.events(thread)]]
    assert "hunter22" not in str(shown)


@pytest.mark.parametrize("in_sight", [True, False])
def test_an_agent_that_a_tool_invokes_asks_too(inline, start, ops, reviewer, in_sight):
    agents = [ops.agent([A], "Deployed.")]
    inner = agents[0] if in_sight else None

    @tool
    def delegate(task: str) -> str:
        """Hand over a task."""
        return (inner or agents[0]).invoke({"messages": [task]})["messages"][-1].text

    model = Scripted(turns=[[("delegate", {"task": "deploy"})], "Done."])
    thread = start(create_agent(model, [delegate]), "go")
    (card,) = inline.pending(thread)
    assert ("replicas" in card.arguments) == in_sight
    inline.decide(reviewer, card)
    assert (inline.status(thread), ops.ran, model.seen[-1].text) == ("done", ["a"], "Deployed.")
    assert set(Thread.objects.get().calls.values_list("status", flat=True)) == {"done"}


def test_a_tool_may_interrupt_for_itself(inline, start, reviewer):
    @tool
    def book(hotel: str) -> str:
        """Book a hotel."""
        return f"{hotel} for {interrupt('How many nights?')} nights"

    model = Scripted(turns=[[("book", {"hotel": "Ritz"})], "Done."])
    thread = start(create_agent(model, [book]), "go")
    inline.decide(reviewer, inline.pending(thread)[0], "answer", answer=2)
    assert (inline.status(thread), model.seen[-1].text) == ("done", "Ritz for 2 nights")
