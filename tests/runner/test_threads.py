import random
from typing import TypedDict

import pytest
from django.db import connection
from django.db.models import Sum
from django.db.models.functions import Length
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from reviewhub import END, START, Agent, Graph, Retry, confirm, tool
from reviewhub.approvals.actions import decide
from reviewhub.refusals import Conflict, Forbidden, Invalid, NotFound, TooMany
from reviewhub.runner.actions import (
    cancel_thread,
    continue_thread,
    edit_state,
    fork_thread,
    pause_thread,
    retry_thread,
    start_thread,
)
from reviewhub.runner.chores import wake_due_threads
from reviewhub.runtime.basics import limits
from reviewhub.runtime.models.interface import ModelBusy
from reviewhub.testing import call
from reviewhub.threads import history
from reviewhub.threads.models import Call, Checkpoint, Thread
from reviewhub.threads.store import ThreadStore
from tests.runner.conftest import ONE_PUSH, ops, told
from tests.runtime.conftest import line
from tests.runtime.execution.test_graphs import State, note
from tests.runtime.execution.test_subgraphs import Inner


def test_the_same_request_and_id_returns_the_same_thread(inline, reviewer, second_reviewer):
    name, id = inline.offer(ops()), "user-7:chat:2026-06-19"
    first = start_thread(reviewer, name, "hi", public_id=id)
    assert start_thread(reviewer, name, "hi", public_id=id) == first
    for user, input in ((reviewer, "other"), (second_reviewer, "hi")):
        with pytest.raises(Conflict):
            start_thread(user, name, input, public_id=id)


@pytest.mark.parametrize(
    ("change", "refusal", "named"),
    [
        ({"agent": "opz"}, Invalid, "Did you mean 'ops'"),
        ({"input": " "}, Invalid, "not blank"),
        ({"input": {}}, Invalid, "must be text"),
        ({"input": "\ud800"}, Invalid, "surrogate"),
        ({"public_id": "a/b"}, Invalid, "id"),
        ({"team": "other"}, Forbidden, "not in the team"),
    ],
)
def test_a_bad_start_is_refused_and_leaves_nothing(inline, reviewer, change, refusal, named):
    with pytest.raises(refusal, match=named):
        start_thread(reviewer, **{"agent": inline.offer(ops()), "input": "hi", **change})
    assert not Thread.objects.exists()


def test_starts_past_the_limit_are_refused(inline, reviewer, settings):
    settings.REVIEWHUB_THREADS_PER_MINUTE = 2
    for _ in range(2):
        start_thread(reviewer, inline.offer(ops()), "hi")
    with pytest.raises(TooMany):
        start_thread(reviewer, "ops", "hi")


def test_cancel_withdraws_the_card_and_a_follow_up_goes_on(inline, waiting, reviewer, runs):
    (request,) = inline.pending(waiting)
    with pytest.raises(Conflict):
        continue_thread(reviewer, waiting, "more")
    cancel_thread(reviewer, waiting)
    with pytest.raises(Conflict, match="cancelled"):
        decide(reviewer, request, "allow_once")
    assert told(inline, waiting) == ["The thread was cancelled. This call was not carried out."]
    continue_thread(reviewer, waiting, "more")
    inline.run()
    assert (inline.status(waiting), runs) == ("done", [])


def test_a_program_acts_only_on_its_own_threads(waiting, program):
    with pytest.raises(Forbidden):
        cancel_thread(program, waiting)


def test_the_prompt_and_tools_stay_as_they_were_at_the_start(inline, waiting, reviewer, push):
    inline.offer(Agent("ops", instructions="Changed.", tools=[push], model="another"))
    inline.decide(reviewer, inline.pending(waiting)[0])
    first, second = inline.prompts
    assert (second.system, second.model, second.tools) == ("Help.", first.model, first.tools)


@pytest.mark.parametrize("gone", ["tool", "agent"])
def test_a_deploy_that_drops_something_names_it_and_a_retry_goes_on(
    inline, waiting, reviewer, push, runs, gone
):
    inline.offer(ops()) if gone == "tool" else inline.catalog.agents.clear()
    inline.decide(reviewer, inline.pending(waiting)[0])
    assert inline.status(waiting) == "failed"
    assert ("tool 'push'" if gone == "tool" else "agent 'ops'") in waiting.error
    inline.offer(ops(push))
    retry_thread(reviewer, waiting)
    inline.run()
    assert (inline.status(waiting), len(runs)) == ("done", 1)


def test_a_deploy_that_drops_a_node_names_it(inline, reviewer):
    thread = inline.start(reviewer, line(State, old=lambda s: confirm("ok?")), {})
    inline.offer(line(State, new=note("")))
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), "node 'old' is no longer" in thread.error) == ("failed", True)


def test_a_rate_limit_parks_the_thread_until_its_time(inline, reviewer):
    thread = inline.start(reviewer, ops(), "hi", model=[ModelBusy("429", retry_after=3600)])
    wake_due_threads()
    assert (inline.status(thread), "tried again" in thread.note) == ("queued", True)
    assert 3500 < (thread.wake_at - timezone.now()).total_seconds() <= 3600


def test_retry_attempts_are_stored(inline, reviewer, runs, monkeypatch):
    graph = line(State, retry=Retry(attempts=3, delay=100), a=lambda s: runs.append(1) or 1 / 0)
    thread = inline.start(reviewer, graph, {})
    for expected in (2, 3):
        monkeypatch.setattr(ThreadStore, "now", lambda _, at=expected: 4e9 + 1000 * at)
        Thread.objects.update(wake_at=timezone.now())
        wake_due_threads()
        inline.run()
        assert len(runs) == expected
    assert inline.status(thread) == "failed"


def test_pause_stops_before_the_next_node_where_a_lead_changes_state(inline, reviewer, lead):
    inner = line(
        Inner,
        name="inner",
        a=lambda s: pause_thread(reviewer, Thread.objects.get()) and None,
        b=lambda s: {"log": [s["text"]]},
    )
    thread = inline.start(reviewer, line(State, sub=inner, z=note("z")), {"text": "old"})
    (hold,) = inline.pending(thread)
    assert (hold.kind, hold.note) == ("breakpoint", "Paused before sub/b.")
    with pytest.raises(Forbidden):
        edit_state(reviewer, thread, {"text": "new"})
    edit_state(lead, thread, {"text": "new"})
    inline.decide(reviewer, hold)
    assert inline.state(thread)["log"] == ["new", "z"]
    assert "thread.edited" in [event.action for event in inline.events(thread)]
    with pytest.raises(Conflict):
        edit_state(lead, thread, {"text": "late"})


def test_a_fork_asks_anew_and_leaves_the_first_branch_and_its_trail_alone(
    inline, waiting, reviewer, lead, runs
):
    at = waiting.tip
    inline.decide(reviewer, inline.pending(waiting)[0])
    before = (inline.state(waiting), inline.events(waiting))
    with pytest.raises(Forbidden):
        fork_thread(reviewer, waiting, at)
    with pytest.raises(NotFound):
        fork_thread(lead, waiting, at + 1000)
    fork, again = fork_thread(lead, waiting, at), fork_thread(lead, waiting, at)
    inline.run()
    inline.decide(lead, inline.pending(fork)[0], "deny")
    inline.decide(lead, inline.pending(again)[0], "answer")
    assert (len(runs), told(inline, again)) == (1, ["pushed api"])
    assert (inline.state(waiting), inline.events(waiting)) == before
    kinds = [each.kind for each in history.checkpoints_of(fork, limit=10)]
    assert kinds == ["node", "node", "fork", "node", "input"]


def test_a_fork_of_a_fork_inside_a_subgraph_runs_only_what_is_left(inline, lead, runs):
    inner = line(Inner, name="inner", **{n: lambda s, n=n: runs.append(n) for n in "abc"})
    thread = inline.start(lead, line(State, sub=inner), {})
    at = Checkpoint.objects.get(node="sub/b").pk
    fork_thread(lead, fork_thread(lead, thread, at), at)
    inline.run()
    assert runs == ["a", "b", "c", "c", "c"]


def prose(size):
    return random.Random().randbytes(size // 2).hex()


def reader(turns):
    @tool(read_only=True)
    def read() -> dict:
        return {"text": prose(1000)}

    def script(prompt):
        return [prose(1000), call(read)] if len(prompt.messages) < 2 * turns else "done"

    return ops(read, max_turns=turns + 5), [script] * (turns + 5)


def stored(thread):
    sizes = thread.checkpoints.aggregate(a=Sum(Length("change")), b=Sum(Length("snapshot")))
    sizes |= thread.calls.aggregate(c=Sum(Length("result")), d=Sum(Length("notes")))
    return sum(size or 0 for size in sizes.values())


def test_each_text_is_stored_once_and_reads_back(inline, reviewer):
    agent, model = reader(50)
    thread = inline.start(reviewer, agent, "go", model=model)
    assert 100_000 < stored(thread) < 130_000
    messages = inline.state(thread)["messages"]
    first = history.checkpoints_of(thread, limit=200)[-3:-1]
    tool_call, model_call = (history.calls_behind(thread, first)[c.pk][0] for c in first)
    assert model_call.result == messages[1]["content"]
    assert tool_call.result["text"] in messages[2]["content"][0]["content"]


class Counted(TypedDict):
    n: int
    text: str


def test_twice_the_steps_take_twice_the_storage_and_no_longer_to_load(inline, reviewer):
    graph = Graph("g", Counted, max_steps=400).add_edge(START, "a")
    graph.add_node("a", lambda s: {"n": s["n"] - 1, "text": prose(2000)})
    graph.add_conditional_edges("a", lambda s: "a" if s["n"] else END)
    short, long = (inline.start(reviewer, graph, {"n": n}) for n in (200, 400))
    assert 1.9 < stored(long) / stored(short) < 2.1
    assert len(ThreadStore(long).chain(long.head)[1]) < 70
    assert inline.state(long)["n"] == 0


def test_state_past_the_limit_fails_the_node_and_names_the_field(inline, reviewer, monkeypatch):
    monkeypatch.setattr(limits, "STATE_BYTES", limits.MB)
    thread = inline.start(reviewer, line(State, a=lambda s: {"text": "x" * limits.MB}), {})
    assert "larger than 1 MB. Its largest field is 'text'" in thread.error


@pytest.mark.parametrize("update", [None, {"messages": [{"role": "user", "content": "instead"}]}])
def test_forking_never_loads_the_history(inline, lead, update):
    agent, model = reader(10)
    thread = inline.start(lead, agent, "go", model=model)
    with CaptureQueriesContext(connection) as queries:
        fork_thread(lead, thread, history.checkpoints_of(thread, limit=3)[-1].pk, update)
    assert not any("RECURSIVE" in query["sql"] for query in queries)


def test_a_resume_starts_the_allowed_call_before_it_loads_the_history(inline, reviewer):
    loaded = []

    @tool
    def push(service: str) -> None:
        loaded.append(any("RECURSIVE" in query["sql"] for query in queries))

    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    with CaptureQueriesContext(connection) as queries:
        inline.decide(reviewer, inline.pending(thread)[0])
    assert loaded == [False]


def test_the_admin_shows_records_masked_and_read_only(inline, reviewer, superuser, client):
    @tool(secret=["service"], ask=False)
    def push(service: str) -> str:
        return service

    inline.start(reviewer, ops(push), "go", model=[call(push, service="hunter2"), "ok"])
    client.force_login(superuser)
    for model in (Thread, Checkpoint, Call):
        base = f"/admin/threads/{model._meta.model_name}/"
        for url in (base, *(f"{base}{row.pk}/change/" for row in model.objects.all())):
            page = client.get(url)
            assert (page.status_code, "hunter2" in page.text) == (200, False)
        assert client.post(url, {}).status_code == 403
