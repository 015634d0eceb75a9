"""A note with an allow, Deny and stop, and what a model is told after a denial."""

from typing import TypedDict

import pytest

from reviewhub import Agent, Preview, ToolError, confirm, tool
from reviewhub.approvals.actions import decide, decide_many
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.audit.lines import Line
from reviewhub.refusals import Invalid
from reviewhub.runner.actions import continue_thread, ending
from reviewhub.runtime.gate.steering import DO_NOT_REPEAT
from reviewhub.testing import call, run
from reviewhub.threads.models import Call
from tests.approvals.conftest import add_rule, events
from tests.runner.conftest import ONE_PUSH, ops, told
from tests.runtime.conftest import line, results

NOTE = "Do not refund again."
SAID = f"A reviewer allowed this call, and left you this note: {NOTE}"


class State(TypedDict):
    text: str


def test_a_note_follows_the_result_and_a_reason_does_not(inline, reviewer, push):
    turns = [[call("push", service="a"), call("push", service="b")], "done"]
    thread = inline.start(reviewer, ops(push), "go", model=turns)
    first, second = inline.pending(thread)
    inline.decide(reviewer, first, note=NOTE)  # its result waits in the ledger for the second
    inline.decide(reviewer, second, reason="For the record.")
    assert told(inline, thread) == [f"pushed a\n\n{SAID}", "pushed b"]
    assert inline.prompts[-1].messages[-1]["content"][0]["content"].endswith(NOTE)
    allowed = Line(events("request.allowed")[0])
    assert "with a note for" in allowed.sentence and allowed.remark == NOTE


@pytest.mark.parametrize(
    ("ending", "text"), [({"n": 1}, '{"n":1}'), (None, "null"), (ToolError("No."), "No.")]
)
def test_a_note_follows_any_ending(ending, text):
    @tool
    def refund():
        if isinstance(ending, Exception):
            raise ending
        return ending

    thread = run(ops(refund), "go", model=[call("refund"), "done"])
    thread.pending[0].allow_session(note=NOTE)
    assert results(thread)[0]["content"] == f"{text}\n\n{SAID}"


def test_each_approvers_note_arrives_and_an_edit_loses_none(inline, reviewer, lead, push):
    add_rule("ask", approvals=2)
    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    inline.decide(lead, inline.pending(thread)[0], arguments={"service": "b"}, note="Not api.")
    (card,) = inline.pending(thread)
    inline.decide(reviewer, card, note="Watch it.")
    assert (
        inline.decide(lead, card, note=NOTE).note_to_agent == f"reviewer: Watch it.\nlead: {NOTE}"
    )
    (result,) = told(inline, thread)
    assert [result.count(words) for words in ("Not api.", "Watch it.", NOTE)] == [1, 1, 1]


def test_a_note_outlives_a_crash(inline, reviewer, waiting):
    decide(reviewer, inline.pending(waiting)[0], "allow_once", note=NOTE)
    Call.objects.filter(kind="tool").update(status="running", attempts=1)
    inline.run()
    (card,) = inline.pending(waiting)
    assert card.kind == "unknown_outcome"
    inline.decide(reviewer, card, note="It had not run.")
    (result,) = told(inline, waiting)
    assert result.startswith(f"pushed api\n\n{SAID}") and result.endswith("It had not run.")


def test_notes_from_inside_a_tool_reach_the_model_that_called_it(inline, reviewer, push):
    inner = line(State, name="inner", check=lambda state: confirm("In a subgraph"))

    @tool(ask=False, idempotent=True)
    def release():
        confirm("In the body")
        push(service="api")
        inner.invoke({"text": ""})
        return "released"

    thread = inline.start(reviewer, ops(release), "go", model=[call("release"), "done"])
    for note in ("One.", "Two.", "Three."):
        inline.decide(reviewer, inline.pending(thread)[0], note=note)
    result, *notes = told(inline, thread)[0].split("\n\n")
    assert (result, [note.split()[-1] for note in notes]) == (
        "released",
        ["One.", "Two.", "Three."],
    )
    assert "a step of this call (push)" in notes[1]


def test_a_note_that_no_model_would_read_is_refused(inline, reviewer, push, runs):
    graph = line(State, deploy=lambda state: {"text": push(service="api")})
    (card,) = inline.pending(inline.start(reviewer, graph, {"text": ""}))
    assert (card.takes_note, card.can_stop) == (False, True)
    with pytest.raises(Invalid, match="No model would read"):
        decide(reviewer, card, "allow_once", note=NOTE)
    assert "No model" in decide_many(reviewer, [card], "allow_once", note=NOTE)[card].message
    inline.decide(reviewer, card, note=" \u200b")
    assert runs == [("api", 1)]


@pytest.mark.parametrize(
    ("decision", "more", "problem"),
    [
        ("deny", {"note": NOTE}, "A note goes with an allow"),
        ("allow_once", {"stop": True}, "Stop goes with the decision deny"),
        ("allow_once", {"note": "x" * 10_001}, "at most 10,000"),
        ("allow_once", {"note": 5}, "must be text"),
        ("deny", {"stop": "no"}, "true or false"),
    ],
)
def test_steering_that_does_not_fit_is_refused(inline, reviewer, waiting, decision, more, problem):
    with pytest.raises(Invalid, match=problem):
        decide(reviewer, inline.pending(waiting)[0], decision, **more)


def test_a_secret_in_a_note_is_masked(inline, reviewer, login):
    turns = [call("login", user="a", password="hunter22"), "done"]
    thread = inline.start(reviewer, ops(login), "go", model=turns)
    decided = inline.decide(reviewer, inline.pending(thread)[0], note="Forget hunter22\0")
    assert decided.note_to_agent == "Forget ••••••\\x00"
    assert "hunter22" not in str([event.data for event in inline.events(thread)])


@pytest.mark.parametrize(
    ("reason", "text"),
    [("", f"Denied by reviewer.\n\n{DO_NOT_REPEAT}"), ("Later.", "Denied by reviewer: Later.")],
)
def test_a_bare_denial_tells_the_model_not_to_repeat(inline, reviewer, waiting, reason, text):
    inline.decide(reviewer, inline.pending(waiting)[0], "deny", reason=reason, note=reason)
    assert told(inline, waiting) == [text]


def test_deny_and_stop_cancels_the_thread_at_once(inline, reviewer, lead, push, runs):
    turns = [[call("push", service="a"), call("push", service="b")], "understood"]
    thread = inline.start(reviewer, ops(push), "go", model=turns)
    first, second = inline.pending(thread)
    denied = decide(lead, first, "deny", "Wrong cluster.", stop=True)
    assert (denied.status, denied.stopped, inline.status(thread)) == ("denied", True, "cancelled")
    assert thread.error == "lead denied push and stopped the thread. Wrong cluster."
    last = inline.events(thread)[-3:]
    assert [(event.action, event.actor_name) for event in last] == [
        (action, "lead") for action in ("request.denied", "request.cancelled", "thread.cancelled")
    ]
    assert "and stopped" in Line(last[0]).sentence
    assert [Call.objects.get(pk=r.call_id).status for r in (first, second)] == [
        "denied",
        "cancelled",
    ]
    continue_thread(reviewer, thread, "Why?")
    inline.run()
    assert (inline.status(thread), runs) == ("done", [])
    assert "Wrong cluster." in told(inline, thread)[0]


def test_a_turn_that_is_stopped_midway_keeps_the_notes_on_its_finished_calls(
    inline, reviewer, lead, push
):
    turns = [[call("push", service="a"), call("push", service="b")], "understood"]
    thread = inline.start(reviewer, ops(push), "go", model=turns)
    first, second = inline.pending(thread)
    inline.decide(lead, first, note="Only this one.")
    decide(lead, second, "deny", stop=True)
    continue_thread(reviewer, thread, "Why?")
    inline.run()
    assert "Only this one." in told(inline, thread)[0]


def test_a_stop_that_fails_takes_its_denial_with_it(inline, reviewer, waiting, monkeypatch):
    monkeypatch.setattr(ending, "abandon_calls", lambda thread: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        decide(reviewer, inline.pending(waiting)[0], "deny", stop=True)
    assert (ApprovalRequest.objects.get().status, events("request.denied")) == ("pending", [])


def test_a_test_can_deny_and_stop(push, runs):
    thread = run(Agent("ops", instructions="Help.", tools=[push]), "go", model=ONE_PUSH)
    thread.pending[0].deny(stop=True)
    assert (thread.status, len(thread.prompts), runs) == ("cancelled", 1, [])
    assert DO_NOT_REPEAT in results(thread)[0]["content"]


def test_the_start_of_an_edited_call_carries_its_own_preview(inline, reviewer):
    @tool(preview=lambda amount: Preview(f"Refund {amount}"))
    def refund(amount: int):
        return "refunded"

    thread = inline.start(reviewer, ops(refund), "go", model=[call("refund", amount=500), "done"])
    card = inline.decide(reviewer, inline.pending(thread)[0], arguments={"amount": 50})
    (started,) = events("call.started")
    assert (card.details, started.call) == ({"impact": "Refund 500"}, card.story)
    assert started.data["preview"] == {"impact": "Refund 50"}
    assert started.data["request"] == str(card.public_id)
