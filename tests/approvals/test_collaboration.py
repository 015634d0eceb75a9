import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from reviewhub import ask_user, tool
from reviewhub.accounts.actions import deactivate
from reviewhub.approvals import actions
from reviewhub.approvals.chores import keep_deadlines
from reviewhub.approvals.models import Claim
from reviewhub.refusals import Conflict, Forbidden, Invalid
from reviewhub.testing import call
from tests.approvals.conftest import ONE_PUSH, add_rule, events, ops


def test_a_claim_is_passed_on_only_by_its_holder_or_a_lead_and_blocks_no_decision(
    inline, waiting, reviewer, second_reviewer, lead, stranger, program
):
    (request,) = inline.pending(waiting)
    for outsider in (stranger, program):
        with pytest.raises(Forbidden):
            actions.claim(outsider, request)
        with pytest.raises(Invalid):
            actions.hand_over(reviewer, request, outsider)
    actions.claim(reviewer, request)
    for act in (actions.claim, actions.release, lambda u, r: actions.hand_over(u, r, u)):
        with pytest.raises(Conflict, match="reviewer has"):
            act(second_reviewer, request)
    actions.hand_over(reviewer, request, second_reviewer)
    assert events("request.handed_over")[0].data == {"to": "second", "from": "reviewer"}
    actions.release(lead, request)
    actions.claim(lead, request)
    inline.decide(reviewer, request)
    with pytest.raises(Conflict, match="already allowed"):
        actions.release(lead, request)


def test_deactivating_someone_releases_their_claims(inline, waiting, second_reviewer, superuser):
    actions.claim(second_reviewer, inline.pending(waiting)[0])
    deactivate(superuser, second_reviewer)
    assert not Claim.objects.exists()
    assert events("request.released")[0].actor == superuser.actor


def test_a_comment_is_masked_and_bad_ones_are_refused(inline, reviewer, stranger, login):
    turns = [call(login, user="ann", password="hunter22")]
    (request,) = inline.pending(inline.start(reviewer, ops(login), "go", model=turns))
    text = actions.comment(reviewer, request, "Is hunter22 right?\0\ud800").text
    assert text.startswith("Is •••••• right?")
    for bad in (" ", None, "x" * 4001):
        with pytest.raises(Invalid):
            actions.comment(reviewer, request, bad)
    with pytest.raises(Forbidden):
        actions.comment(stranger, request, "Hello")
    assert [event.data["text"] for event in events("request.commented")] == [text]


def test_deciding_several_leaves_out_high_risk_and_questions(inline, reviewer, push, runs):
    @tool(risk="high")
    def wipe() -> None:
        runs.append("wipe")

    turn = [call(wipe), call(ask_user, question="Which?"), *(call(push, service=s) for s in "abc")]
    thread = inline.start(reviewer, ops(push, wipe, ask_user), "go", model=[turn])
    requests = inline.pending(thread)
    actions.decide(reviewer, requests[2], "deny")
    with pytest.raises(Invalid):
        actions.decide_many(reviewer, requests, "allow_session")
    outcomes = actions.decide_many(reviewer, requests, "allow_once")
    inline.run()
    assert [each and each.status for each in outcomes.values()] == [422, 422, 409, None, None]
    assert runs == [("b", 1), ("c", 1)]


def test_the_bar_on_self_approval_holds_on_every_path(
    inline, team, superuser, reviewer, second_reviewer, push, runs
):
    team.allow_self_approval = False
    team.save()
    add_rule("ask", "args.service == 'b'", approvals=2)
    turn = [call(push, service=name) for name in "ab"]
    one, two = inline.pending(inline.start(superuser, ops(push), "go", model=[turn]))
    for options in ({"decision": "allow_session"}, {"arguments": {"service": "c"}}):
        with pytest.raises(Forbidden):
            inline.decide(superuser, one, **options)
    inline.decide(reviewer, two)
    outcomes = actions.decide_many(superuser, [one, two], "allow_once")
    assert all(isinstance(each, Forbidden) for each in outcomes.values())
    with pytest.raises(Invalid, match="does not let people approve"):
        actions.hand_over(second_reviewer, one, superuser)
    inline.run()
    assert not runs


def test_a_halt_holds_effects_even_after_a_yes_and_lifting_it_lets_them_run_once(
    inline, reviewer, team, team_admin, push, runs
):
    @tool(read_only=True)
    def look() -> None:
        runs.append("look")

    @tool(ask=False)
    def mail() -> None:
        runs.append("mail")

    halt = actions.halt(team_admin, team, "ops", "Incident.")
    turn = [call(look), call(mail), call(push, service="api")]
    thread = inline.start(reviewer, ops(look, mail, push), "go", model=[turn, "done"])
    inline.decide(reviewer, inline.pending(thread)[0])
    thread.refresh_from_db()
    assert runs == ["look"]
    assert "Incident." in thread.note
    actions.lift_halt(team_admin, halt)
    inline.run()
    assert (runs, inline.status(thread)) == (["look", "mail", ("api", 1)], "done")
    assert [event.action for event in events("halt.")] == ["halt.set", "halt.lifted"]


def test_a_halt_reaches_as_far_as_its_admin_does(
    inline, waiting, reviewer, lead, team, other_team, team_admin, superuser, runs
):
    for user, where in [(lead, team), (team_admin, other_team), (team_admin, None)]:
        with pytest.raises(Forbidden):
            actions.halt(user, where)
    with pytest.raises(Invalid, match="Did you mean 'ops'"):
        actions.halt(team_admin, team, "Opps")
    actions.halt(superuser, other_team)
    actions.halt(team_admin, team, "mail")
    everything = actions.halt(superuser, None)
    with pytest.raises(Conflict):
        actions.halt(superuser, None)
    with pytest.raises(Forbidden):
        actions.lift_halt(team_admin, everything)
    inline.decide(reviewer, inline.pending(waiting)[0])
    assert not runs
    actions.lift_halt(superuser, everything)
    inline.run()
    assert len(runs) == 1


def test_a_deadline_reminds_escalates_and_expires_once_each_with_many_runners(
    transactional_db, inline, reviewer, push, runs, monkeypatch
):
    add_rule("ask", deadline=6000)
    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    start, together = timezone.now(), threading.Barrier(3)

    def runner(_):
        together.wait()
        keep_deadlines()
        connection.close()

    stages = ["request.reminded", "request.escalated", "request.expired"]
    for minutes, reached in [(49, 0), (51, 1), (74, 1), (76, 2), (101, 3), (102, 3)]:
        monkeypatch.setattr(timezone, "now", lambda m=minutes: start + timedelta(minutes=m))
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(runner, range(3)))
        assert [e.action for e in events("request.") if e.actor_kind == "clock"] == stages[:reached]
    inline.run()
    assert (runs, inline.status(thread)) == ([], "done")
