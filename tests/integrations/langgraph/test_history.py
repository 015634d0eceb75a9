"""Forks, follow-ups, cancelling, pausing and breakpoints."""

from typing import Annotated, Literal, TypedDict

import pytest
from django.utils import timezone
from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from reviewhub.integrations.langgraph.models import SavedCheckpoint, SavedValue, SavedWrite
from reviewhub.operations.pruning import prune
from reviewhub.refusals import Invalid
from reviewhub.runner import actions
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.threads import history
from reviewhub.threads.models import Thread
from tests.integrations.langgraph.graphs import Notes, chain

A = ("push", {"service": "a"})


def step(name):
    return name, lambda state: {"log": [f"{name}:{state.get('topic')}"]}


def after(thread, node):
    return thread.checkpoints.filter(node=node).earliest("pk").pk


def fork(inline, user, thread, node, **change):
    forked = actions.fork_thread(user, thread, after(thread, node), **change)
    inline.run()
    return Thread.objects.get(pk=forked.pk)


@pytest.mark.parametrize("input", ["text", {"topics": "x"}, {"log": "x"}])
def test_input_that_does_not_fit_the_state_is_refused(start, input):
    with pytest.raises(Invalid):
        start(chain(step("a")), input)
    assert not Thread.objects.exists()


def test_a_fork_goes_on_from_a_checkpoint_with_its_change(inline, start, lead):
    thread = start(chain(step("a"), step("b")), {"topic": "x"})
    forked = fork(inline, lead, thread, "a", update={"topic": "y", "log": ["note"]})
    assert inline.state(forked) == {"topic": "y", "log": ["a:x", "note", "b:y"]}
    assert inline.state(fork(inline, lead, forked, "b", replace={"log": ["only"]}))["log"] == [
        "only"
    ]
    assert inline.state(fork(inline, lead, thread, START, update={"topic": "z"}))["log"] == [
        "a:z",
        "b:z",
    ]
    assert inline.state(thread)["log"] == ["a:x", "b:x"]


def test_a_fork_can_start_inside_a_subgraph(inline, start, lead):
    thread = start(chain(("in", chain(step("a"), step("b"))), step("c")), {"topic": "x"})
    forked = fork(inline, lead, thread, "in/a", update={"topic": "y"})
    assert (forked.status, inline.state(forked)["log"]) == ("done", ["a:x", "b:y", "c:y"])


def test_a_change_keeps_the_route_that_a_command_chose(inline, start, lead):
    def pick(state) -> Command[Literal["b"]]:
        return Command(goto="b")

    builder = StateGraph(Notes).add_node(pick).add_node(*step("b")).add_edge(START, "pick")
    forked = fork(inline, lead, start(builder.compile(), {}), "pick", update={"topic": "y"})
    assert inline.state(forked)["log"] == ["b:y"]


def test_models_and_delta_channels_in_the_state_survive_a_fork(inline, start, lead):
    def extend(log, writes):
        return [*log, *(item for write in writes for item in write)]

    class State(TypedDict):
        order: Order
        log: Annotated[list, DeltaChannel(extend)]

    nodes = [("a", lambda s: {"order": Order(size=1), "log": [0]})]
    nodes += [(name, lambda s: {"log": [s["order"].size]}) for name in "bc"]
    thread = start(StateGraph(State).add_sequence(nodes).add_edge(START, "a").compile(), {})
    forked = fork(inline, lead, thread, "b", update={"order": {"size": 5}})
    assert inline.state(forked) == {"order": {"size": 5}, "log": [0, 1, 5]}


class Order(BaseModel):
    size: int


@pytest.mark.parametrize("node", ["model", "HumanInTheLoopMiddleware.after_model"])
def test_a_fork_inherits_no_approval_and_offers_the_earlier_result(
    inline, start, ops, lead, mode, node
):
    thread = start(ops.agent([A], "Done.", mode=mode), "deploy")
    inline.decide(lead, inline.pending(thread)[0], "allow_session")
    forked = fork(inline, lead, thread, node)
    (card,) = inline.pending(forked)
    assert (card.source, card.details["earlier"]["result"]) == ("repeat", "pushed a")
    inline.decide(lead, card, "answer")
    assert (inline.status(forked), ops.ran, ops.told) == ("done", ["a"], ["pushed a"])


def test_a_fork_past_the_interrupt_asks_about_a_call_that_never_started(inline, start, ops, lead):
    thread = start(ops.agent([A], "Done."), "deploy")
    actions.pause_thread(lead, thread)
    inline.decide(lead, inline.pending(thread)[0])
    assert [card.kind for card in inline.pending(thread)] == ["breakpoint"]
    forked = fork(inline, lead, thread, "HumanInTheLoopMiddleware.after_model")
    assert ([card.source for card in inline.pending(forked)], ops.ran) == (["gate"], [])
    inline.decide(lead, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == ("done", ["a"])


def test_a_fork_with_a_message_closes_the_calls_that_it_talks_past(inline, start, ops, lead):
    thread = start(ops.agent([A], "Left alone."), "deploy")
    update = {"messages": [{"role": "user", "content": "Do not."}]}
    forked = fork(inline, lead, thread, "model", update=update)
    assert (forked.status, ops.ran) == ("done", [])
    assert [message.type for message in ops.model.seen] == ["human", "ai", "tool", "human"]


def test_a_cancelled_thread_takes_a_follow_up(inline, start, ops, reviewer, mode):
    thread = start(ops.agent([A], "Understood.", "Bye.", mode=mode), "deploy")
    actions.cancel_thread(reviewer, thread)
    assert inline.pending(thread) == []
    for words in ("never mind", "thanks"):
        actions.continue_thread(reviewer, thread, words)
        shown = inline.state(thread)["messages"]
        inline.run()
        assert (inline.status(thread), inline.state(thread)["messages"][:-1]) == ("done", shown)
    assert [m.type for m in ops.model.seen] == ["human", "ai", "tool", "human", "ai", "human"]
    assert (ops.ran, ops.told) == ([], ["The thread was cancelled. This call was not carried out."])


def test_static_breakpoints_hold_and_the_state_can_be_changed_there(inline, start, lead):
    graph = chain(step("a"), step("b"), step("c"), interrupt_before=["a"], interrupt_after=["b"])
    thread = start(graph, {"topic": "x"})
    (card,) = inline.pending(thread)
    assert (card.kind, card.note) == ("breakpoint", "Stopped before a.")
    inline.decide(lead, card)
    (card,) = inline.pending(thread)
    assert card.note == "Stopped after b."
    for topic in "yz":
        actions.edit_state(lead, thread, {"topic": topic, "log": [topic]})
    assert inline.state(thread)["log"] == ["a:x", "b:x", "y", "z"]
    inline.decide(lead, card)
    assert inline.state(thread)["log"] == ["a:x", "b:x", "y", "z", "c:z"]
    assert [card.kind for card in inline.pending(fork(inline, lead, thread, "b"))] == ["breakpoint"]


@pytest.mark.parametrize("mounted", [True, False])
def test_a_breakpoint_in_a_subgraph_holds(inline, start, lead, mounted):
    inner = chain(step("a"), step("b"), interrupt_before=["b"])
    thread = start(chain(("in", inner if mounted else lambda s: inner.invoke(s))), {"topic": "x"})
    (card,) = inline.pending(thread)
    assert (card.kind, card.node) == ("breakpoint", "in/b")
    inline.decide(lead, card)
    assert (inline.status(thread), inline.state(thread)["log"]) == ("done", ["a:x", "b:x"])


def test_a_long_transcript_is_mirrored_as_changes(start, ops):
    look = [("look", {"service": "a"})]
    thread = start(ops.agent(look, look, look, "Done."), "x" * 5000)
    sizes = [len(each.change) for each in history.checkpoints_of(thread, limit=50)]
    assert (thread.status, sum(size > 1000 for size in sizes)) == ("done", 1)


def test_pruning_a_thread_takes_its_saved_rows(start):
    start(chain(step("a")), {})
    tables = (SavedCheckpoint, SavedValue, SavedWrite)
    assert all(table.objects.exists() for table in tables)
    prune(COMMAND_LINE, timezone.now())
    assert not any(table.objects.exists() for table in tables)
