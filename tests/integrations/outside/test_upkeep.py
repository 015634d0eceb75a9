"""Limits, clocks, failures, clean-up and pages: what needs no server."""

import asyncio
import html
import json
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from reviewhub.accounts import tokens
from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import ApprovalRequest, Rule
from reviewhub.integrations.claude_code import hook, setup
from reviewhub.integrations.outside import access, actions, chores
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.integrations.outside.refusals import Clash
from reviewhub.notifications import outbox, sending
from reviewhub.notifications.models import Endpoint
from reviewhub.operations.pruning import prune
from reviewhub.refusals import TooMany
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.support.processes import ROOT

SENT = actions.Submission("aap", "k", "", "s", "login", {"password": "hunter2-hunter2"}, 60)


def allowed(program, reviewer):
    call, _ = actions.propose(program, SENT)
    decide(reviewer, call.request, "allow_once")
    chores.pass_on_decisions()
    return OutsideCall.objects.get()


@pytest.mark.parametrize("limit", ["CALLS_PER_MINUTE", "MOST_PENDING"])
def test_a_limit_refuses_new_calls_but_not_a_retry(program, monkeypatch, limit):
    monkeypatch.setattr(actions, limit, 1)
    call, _ = actions.propose(program, SENT)
    with pytest.raises(TooMany):
        actions.propose(program, replace(SENT, key="another"))
    assert actions.propose(program, SENT) == (call, False)


def test_an_approval_that_is_not_used_expires(program, reviewer):
    call = allowed(program, reviewer)
    OutsideCall.objects.update(decided_at=call.decided_at - timedelta(hours=1))
    with pytest.raises(Clash) as caught:
        actions.start(call, "1")
    assert caught.value.code == "approval_expired"


def test_a_call_outlives_its_pruned_card_until_retries_are_over(program, reviewer):
    call = allowed(program, reviewer)
    assert prune(COMMAND_LINE, timezone.now()).requests == 1
    assert not ApprovalRequest.objects.exists()
    chores.forget_old_calls()
    assert actions.start(call, "1").started_at
    OutsideCall.objects.update(decided_at=timezone.now() - chores.KEPT_FOR)
    chores.forget_old_calls()
    assert not OutsideCall.objects.exists()


@pytest.mark.parametrize(("days", "status"), [(6, "pending"), (7, "failed")])
def test_a_webhook_is_tried_for_seven_days(program, monkeypatch, days, status):
    def unreachable(delivery):
        raise OSError("No answer.")

    monkeypatch.setattr(sending, "_send", unreachable)
    delivery = outbox.enqueue(Endpoint.objects.create(user=program), sending.RESOLVED, {})
    delivery.attempts, delivery.created_at = 12, timezone.now() - timedelta(days=days)
    delivery.save()
    sending.attempt(delivery)
    delivery.refresh_from_db()
    assert delivery.status == status


@pytest.mark.parametrize("error", [OperationalError("down"), ZeroDivisionError()])
def test_the_hook_denies_when_the_hub_itself_fails(monkeypatch, rf, error):
    def fail(request):
        raise error

    monkeypatch.setattr(access, "program", fail)
    answer = asyncio.run(hook.answer(rf.post(hook.PATH), None))
    assert answer.status_code == 200
    assert json.loads(answer.content)["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_the_admin_shows_a_call_without_its_secret(client, program, team_admin):
    path = f"/admin/outside/outsidecall/{allowed(program, team_admin).pk}/change/"
    client.force_login(team_admin)
    assert "login" in client.get(path).text and "hunter2" not in client.get(path).text
    assert client.post(path).status_code == 403


def test_the_page_gives_settings_a_token_and_the_starter_rules(client, team_admin, settings):
    settings.REVIEWHUB_URL = "http://127.0.0.1:8000"
    client.force_login(team_admin)
    example = (ROOT / "examples/claude-code/settings.json").read_text()
    assert json.loads(example) == setup.command_settings(settings.REVIEWHUB_URL)
    assert example.strip() in html.unescape(client.get("/connect/").text)

    page = client.post("/connect/token/", {"team": "default", "name": "laptop"}).text
    program = tokens.authenticate(re.search(r"REVIEWHUB_TOKEN=(rh_[\w-]+)", page)[1])
    assert (program.username, program.is_program) == ("laptop", True)
    for name in (team_admin.username, "", "a b", "\0", "x" * 200):
        assert client.post("/connect/token/", {"team": "default", "name": name}).status_code == 422

    for told in ("Added 2 of", "already has"):
        assert told in client.post("/connect/rules/", {"team": "default"}, follow=True).text
    assert Rule.objects.filter(team__slug="default").count() == 2
