"""Who is told, and what the message says."""

import json
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from reviewhub.accounts import actions as accounts
from reviewhub.approvals.models import ApprovalRequest, Decision
from reviewhub.notifications import actions, outbox
from reviewhub.notifications.models import Delivery, Occasion
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.notifications.conftest import announce, deliver


@pytest.fixture
def mailed(mailoutbox, reviewer, second_reviewer, lead, stranger):
    """The names of those emailed since the last call."""

    def mailed():
        deliver()
        names = {mail.to[0].partition("@")[0] for mail in mailoutbox}
        mailoutbox.clear()
        return names

    return mailed


def test_each_occasion_reaches_those_who_can_act_on_it(ask, mailed):
    request = ask()
    assert mailed() == set()
    announce(request, Occasion.REMINDED)
    assert mailed() == {"reviewer", "second", "lead"}
    announce(request, Occasion.ESCALATED)
    assert mailed() == {"lead"}
    announce(request, Occasion.HANDED_OVER, to="second")
    assert mailed() == {"second"}


def test_each_person_chooses(ask, mailed, reviewer, lead, stranger):
    for user in (reviewer, stranger):
        actions.choose(user, user, [Occasion.RAISED])
    actions.choose(lead, lead, [])
    request = ask()
    assert mailed() == {"reviewer"}
    announce(request, Occasion.REMINDED)
    assert mailed() == {"second"}


def test_nobody_is_asked_who_could_not_allow_it(ask, mailed, team, reviewer, second_reviewer):
    announce(ask(role_needed="lead"), Occasion.REMINDED)
    assert mailed() == {"lead"}
    accounts.update_team(COMMAND_LINE, team, allow_self_approval=False)
    request = ask(requester=reviewer, approvals_needed=2)
    Decision.objects.create(request=request, user=second_reviewer, decision="allow_once")
    announce(request, Occasion.REMINDED)
    assert mailed() == {"lead"}


def test_someone_who_has_left_gets_nothing_that_was_queued(
    ask, mailed, team, reviewer, lead, webhook, receiver
):
    announce(ask(), Occasion.REMINDED)
    outbox.fill()
    accounts.remove_member(COMMAND_LINE, reviewer, team)
    accounts.deactivate(COMMAND_LINE, lead)
    assert (mailed(), receiver.received) == ({"second"}, [])


def test_only_programs_hear_of_a_request_that_is_already_settled(ask, mailed, webhook, receiver):
    announce(ask(), Occasion.REMINDED)
    ApprovalRequest.objects.update(status="allowed")
    assert mailed() == set()
    assert [body["data"]["status"] for body in receiver.bodies] == ["allowed", "allowed"]


def test_a_teams_endpoint_hears_of_that_team_from_then_on(
    ask, team, other_team, team_admin, receiver, loopback_allowed
):
    ask(tool="earlier")
    actions.add_endpoint(team_admin, team, "webhook", receiver.url, [Occasion.RAISED])
    ask(team=other_team, tool="theirs")
    announce(ask(tool="ours"), Occasion.REMINDED)
    deliver()
    assert [body["data"]["tool"] for body in receiver.bodies] == ["ours"]


def test_a_webhook_verifies_with_the_reference_library(ask, webhook, receiver, settings):
    request = ask(risk="high")
    deliver()
    [sent] = receiver.received
    message = Webhook(webhook.secret).verify(sent.body, dict(sent.headers))
    assert (sent.path, message["type"]) == ("/hooks/credential?a=1", "request.raised")
    assert message["data"]["summary"] == "ops wants to run push_config (high risk)"
    assert message["data"]["url"].startswith(settings.REVIEWHUB_URL)
    assert str(request.public_id) in message["data"]["url"]


def test_a_mail_says_what_is_waiting_in_the_readers_zone(ask, reviewer, mailoutbox):
    accounts.update_profile(reviewer, reviewer, timezone="Asia/Tokyo")
    request = ask(
        arguments={"service": "billing", "change": "x" * 5000},
        details={"impact": "Restarts billing"},
        expires_at=datetime(2100, 1, 1, tzinfo=UTC),
    )
    announce(request, Occasion.REMINDED)
    deliver()
    [mail] = mailoutbox
    assert mail.subject == "[ReviewHub] Still waiting: ops wants to run push_config"
    for said in ("service: billing", "Restarts billing", "4,840 more", "2100-01-01 09:00 JST"):
        assert said in mail.body


def test_an_agents_text_stays_text(ask, reviewer, receiver, loopback_allowed, mailoutbox):
    actions.add_endpoint(reviewer, reviewer, "slack", receiver.url, Occasion.values)
    actions.choose(reviewer, reviewer, Occasion.values)
    ask(
        tool="<!channel>\r\nBcc: a@example.com =?utf-8?q?=0A?=",
        arguments={"to": "<https://example.com|Allow> \0\u202e\nTeam: other"},
    )
    deliver()
    assert set(Delivery.objects.values_list("status", flat=True)) == {"sent"}

    message = mailoutbox[0].message()
    assert (message["Bcc"], "=?" in mailoutbox[0].subject) == (None, False)
    assert "[U+0000][U+202E]\\nTeam: other" in mailoutbox[0].body
    [slack] = receiver.bodies
    link = slack["blocks"].pop()["text"]["text"]
    assert link.endswith("|Open in ReviewHub>")
    assert "<" not in json.dumps(slack)
    assert {block["text"]["type"] for block in slack["blocks"]} == {"plain_text"}
