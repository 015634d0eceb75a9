import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from reviewhub import tool
from reviewhub.accounts.actions import deactivate
from reviewhub.approvals.actions import decide, revoke_grant
from reviewhub.approvals.models import ApprovalRequest, Grant
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.runner.actions import continue_thread, fork_thread
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.testing import call
from reviewhub.threads import history
from tests.runner.conftest import ONE_PUSH, ops, told


def test_an_allowed_call_runs_once_and_the_trail_tells_who_allowed_it(
    inline, waiting, second_reviewer, runs
):
    (request,) = inline.pending(waiting)
    assert (waiting.status, request.arguments) == ("waiting", {"service": "api", "replicas": 1})
    inline.decide(second_reviewer, request)
    assert (inline.status(waiting), runs) == ("done", [("api", 1)])
    assert [(e.action, e.actor_name) for e in inline.events(waiting)][1:] == [
        ("request.raised", "the runner"),
        ("request.allowed", second_reviewer.username),
        ("call.started", second_reviewer.username),
        ("call.finished", "push"),
        ("thread.done", "the runner"),
    ]


@pytest.mark.parametrize("decision", [None, "", "false", 1, {}, "allow", "answer"])
def test_anything_but_a_known_decision_is_refused(inline, waiting, reviewer, runs, decision):
    with pytest.raises(Invalid):
        inline.decide(reviewer, inline.pending(waiting)[0], decision)
    assert (len(inline.pending(waiting)), runs) == (1, [])


def test_only_the_teams_people_decide(inline, waiting, stranger, program):
    for outsider in (stranger, program):
        with pytest.raises(Forbidden):
            decide(outsider, inline.pending(waiting)[0], "allow_once")


def test_a_team_can_bar_self_approval_but_not_self_denial(inline, waiting, reviewer, team):
    team.allow_self_approval = False
    team.save()
    with pytest.raises(Forbidden, match="started or changed"):
        decide(reviewer, inline.pending(waiting)[0], "allow_once")
    assert decide(reviewer, inline.pending(waiting)[0], "deny").status == "denied"


def test_a_denial_stands_after_a_deploy_in_which_the_tool_no_longer_asks(
    inline, waiting, reviewer, runs
):
    decide(reviewer, inline.pending(waiting)[0], "deny", "not\0 today")

    @tool(ask=False)
    def push(service: str, replicas: int = 1) -> None:
        runs.append(service)

    inline.offer(ops(push))
    inline.run()
    assert runs == []
    assert told(inline, waiting) == [f"Denied by {reviewer.username}: not\\x00 today"]


def test_the_old_yes_does_not_cover_a_new_default(inline, waiting, reviewer, runs):
    decide(reviewer, inline.pending(waiting)[0], "allow_once")

    @tool(ask=False)
    def push(service: str, replicas: int = 50) -> None:
        runs.append(service)

    inline.offer(ops(push))
    inline.run()
    assert (runs, inline.pending(waiting)[0].arguments["replicas"]) == ([], 50)


def test_an_edit_is_checked_at_once_and_then_is_what_runs(inline, waiting, reviewer, runs):
    (request,) = inline.pending(waiting)
    for bad in ({"replicas": 2}, {"service": 5}, {"service": "a", "x": 1}, {"service": "\ud800"}):
        with pytest.raises(Invalid):
            decide(reviewer, request, "allow_once", arguments=bad)
    inline.decide(reviewer, request, arguments={"service": "web"})
    started = next(e for e in inline.events(waiting) if e.action == "call.started")
    assert (runs, started.data["arguments"]["service"]) == ([("web", 1)], "web")


def test_a_click_after_the_deadline_is_the_clocks_denial(inline, waiting, reviewer, runs):
    ApprovalRequest.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    with pytest.raises(Conflict, match="expired by the clock"):
        decide(reviewer, inline.pending(waiting)[0], "allow_once")
    inline.run()
    assert (inline.status(waiting), runs) == ("done", [])


@pytest.mark.parametrize("other", ["allow_once", "deny"])
def test_of_two_clicks_at_one_instant_one_wins_and_the_other_is_told_who(
    transactional_db, inline, waiting, reviewer, second_reviewer, runs, other
):
    (request,) = inline.pending(waiting)
    together = threading.Barrier(2)

    def click(user, decision):
        try:
            together.wait()
            return decide(user, request, decision)
        except Conflict as conflict:
            return conflict
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(click, [reviewer, second_reviewer], ["allow_once", other]))
    (lost,) = [each for each in outcomes if isinstance(each, Conflict)]
    (won,) = [each for each in outcomes if each is not lost]
    inline.run()
    assert won.author.name in lost.message
    assert len(runs) == (won.status == "allowed")
    assert AuditEvent.objects.filter(action__in=["request.allowed", "request.denied"]).count() == 1


def test_a_grant_passes_until_it_is_revoked_and_never_in_another_thread_or_a_fork(
    inline, lead, push, runs
):
    turns = [turn for n in "abc" for turn in (call(push, service=n), "done")]
    thread = inline.start(lead, ops(push), "go", model=turns)
    inline.decide(lead, inline.pending(thread)[0], "allow_session")
    assert inline.pending(inline.start(lead, ops(push), "go"))
    before_revoking = continue_thread(lead, thread, "more").tip
    inline.run()
    assert len(runs) == 2
    started = [e for e in inline.events(thread) if e.action == "call.started"]
    assert started[1].actor == Grant.objects.get().actor
    revoke_grant(lead, Grant.objects.get())
    continue_thread(lead, thread, "more")
    fork = fork_thread(lead, thread, before_revoking)
    inline.run()
    assert (len(runs), len(inline.pending(thread)), len(inline.pending(fork))) == (2, 1, 1)


@pytest.mark.parametrize("end", ["revoked", "expired", "deactivated"])
def test_a_grant_that_ends_before_a_covered_call_starts_makes_it_ask_again(
    inline, reviewer, second_reviewer, push, runs, end
):
    turn = [call(push, service="a"), call(push, service="b")]
    thread = inline.start(reviewer, ops(push), "go", model=[turn])
    first, second = inline.pending(thread)
    decide(second_reviewer, first, "allow_session")
    second.refresh_from_db()
    assert (second.status, second.author.kind) == ("allowed", "grant")
    if end == "revoked":
        revoke_grant(reviewer, Grant.objects.get())
    elif end == "expired":
        Grant.objects.update(expires_at=timezone.now())
    else:
        deactivate(COMMAND_LINE, second_reviewer)
        assert Grant.objects.get().revoked_at
    inline.run()
    assert (runs, inline.pending(thread)[0].supersedes) == ([("a", 1)], second.public_id)


def test_a_grant_keeps_no_secret_and_a_star_is_no_wildcard(inline, reviewer, runs, caplog):
    @tool(secret=["token"], session_scope=["path", "token"])
    def fetch(path: str, token: str) -> str:
        runs.append(token)
        raise RuntimeError(f"refused {token}")

    turns = [call(fetch, path="*", token="hunter2"), call(fetch, path="x", token="hunter2"), "ok"]
    thread = inline.start(reviewer, ops(fetch), "use hunter2", model=turns)
    inline.decide(reviewer, inline.pending(thread)[0], "allow_session")
    assert Grant.objects.get().scope_values == {"path": "*", "token": MASK}
    edit = {"path": "x", "token": "swordfish"}
    inline.decide(reviewer, inline.pending(thread)[0], arguments=edit)
    thread.refresh_from_db()
    shown = [
        thread.title,
        inline.state(thread),
        [history.writes_of(thread, each) for each in history.checkpoints_of(thread, limit=20)],
        list(AuditEvent.objects.values_list("detail")),
        list(ApprovalRequest.objects.values("arguments", "details", "agent_reason")),
        caplog.text,
    ]
    assert runs == ["hunter2", "swordfish"]
    assert "hunter2" not in repr(shown)
    assert "swordfish" not in repr(shown)


def test_an_ungated_read_is_recorded_without_its_result(inline, reviewer):
    @tool(read_only=True)
    def push(service: str) -> None: ...

    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    started, finished = (event for event in inline.events(thread) if event.call)
    assert (started.action, started.actor_kind) == ("call.started", "tool")
    assert (finished.action, finished.data) == ("call.finished", {})
