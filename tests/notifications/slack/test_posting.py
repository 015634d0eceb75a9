"""Posting messages, and updating them as their requests end."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from reviewhub.accounts import actions as accounts
from reviewhub.approvals.actions import decide, expire_request
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.notifications import actions, outbox, sending
from reviewhub.notifications.models import (
    Delivery,
    Occasion,
    SlackAccount,
    SlackMessage,
    SlackPause,
)
from reviewhub.notifications.slack import api, posting
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.notifications.conftest import announce, deliver, let_time_pass
from tests.notifications.slack.conftest import link
from tests.notifications.slack_service import CHANNEL


def test_a_teams_admin_finds_a_channels_updates_and_refused_clicks(
    client, posted, press, channel, team_admin
):
    request, message = posted()
    press(message, "U0NOBODY")
    decide(team_admin, request, "deny")
    deliver()
    client.force_login(team_admin)
    listing = "/admin/notifications/delivery/"
    of_channel = client.get(listing, {"endpoint": channel.pk}).text
    assert "Update of: ops" in of_channel and f"Slack channel {CHANNEL}" in of_channel
    answers = client.get(listing, {"occasion": posting.ANSWER}).text
    assert "was not counted" in answers and "wants to run" not in answers
    assert "A request arrives" in answers


def test_someone_who_has_left_learns_of_no_later_decision(slack, ask, team, reviewer, lead):
    member = link(reviewer)
    waiting = ask(approvals_needed=2)
    deliver()
    accounts.remove_member(COMMAND_LINE, reviewer, team)
    decide(lead, ask(), "deny", "Under fraud review")
    decide(lead, waiting, "allow_once")
    deliver()
    [message] = slack.sent_to(member)
    assert slack.calls.count("chat.update") == 1
    assert "fraud" not in message.words
    assert "lead" not in message.words


def test_every_message_is_updated_however_it_ends(slack, posted, team, channel, reviewer, lead):
    member = link(reviewer)
    expiring, _ = posted(expires_at=timezone.now() + timedelta(hours=1))
    announce(expiring, Occasion.REMINDED)
    edited, _ = posted(arguments={"amount": 500}, schema={"type": "object"})
    actions.remove_endpoint(COMMAND_LINE, channel)
    accounts.remove_member(COMMAND_LINE, reviewer, team)
    ApprovalRequest.objects.filter(pk=expiring.pk).update(expires_at=timezone.now())
    expire_request(expiring)
    decide(lead, edited, "allow_once", arguments={"amount": 50})
    deliver()
    verdicts = [message.words.partition(":")[0] for message in slack.sent_to(CHANNEL)]
    assert verdicts == [*["Expired, and so denied"] * 2, "Allowed with edits by lead"]
    assert "amount" not in slack.sent_to(CHANNEL)[-1].words
    assert {message.words.partition(":")[0] for message in slack.sent_to(member)} == {"Settled"}
    deliver()
    assert slack.calls.count("chat.update") == 6


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("method", ["chat.postMessage", "chat.update"])
def test_a_request_that_settles_during_a_call_to_slack_is_updated(
    slack, channel, ask, reviewer, lead, method
):
    request = ask(approvals_needed=2)

    def on_another_runner():
        decide(lead, request, "deny")
        posting.queue_updates()
        connection.close()

    if method == "chat.update":
        deliver()
        decide(reviewer, request, "allow_once")
    slack.before_reply[method] = on_another_runner
    deliver()
    assert slack.messages[0].buttons
    deliver()
    assert slack.messages[0].words.startswith("Denied by lead")


def test_a_message_that_the_hub_lost_track_of_is_updated_after_a_click(posted, press, reviewer):
    _, message = posted()
    SlackMessage.objects.all().delete()
    press(message, link(reviewer))
    assert message.words.startswith("Allowed by reviewer")


def test_a_rate_limit_holds_back_every_message_and_costs_no_attempt(slack, channel, ask, reviewer):
    link(reviewer)
    slack.rate_limited["chat.postMessage"] = "30"
    ask(tool="first"), ask(tool="second")
    deliver()
    assert slack.calls.count("chat.postMessage") == 1
    for delivery in Delivery.objects.all():
        assert delivery.attempts == 0 and delivery.due_at > timezone.now() + timedelta(seconds=20)
    SlackPause.objects.update(until=timezone.now())
    let_time_pass()
    deliver()
    assert [message.text.split()[-1] for message in slack.sent_to(CHANNEL)] == ["first", "second"]


def test_posts_to_one_conversation_are_spaced(slack, channel, ask, reviewer, monkeypatch):
    monkeypatch.setattr(api, "BETWEEN_POSTS", timedelta(minutes=1))
    member = link(reviewer)
    ask(), ask(), ask()
    deliver()
    assert sorted(message.to for message in slack.messages) == [CHANNEL, member]
    assert not sending.due().exists()


def test_slacks_refusal_is_explained_and_tried_again(slack, channel, ask):
    slack.channels[CHANNEL] = False
    ask()
    deliver()
    problem = "Slack answered not_in_channel. Invite the app to the channel."
    assert Delivery.objects.values_list("status", "problem").get() == ("pending", problem)
    slack.channels[CHANNEL] = True
    let_time_pass()
    deliver()
    assert len(slack.messages) == 1


def test_no_direct_message_goes_to_an_id_that_is_not_theirs(slack, ask, reviewer, lead):
    link(reviewer), link(lead)
    ask()
    outbox.fill()
    actions.unlink_slack(lead, SlackAccount.objects.get(user=lead))
    slack.workspace = "T0ELSEWHERE"
    deliver()
    assert slack.messages == []
    assert set(Delivery.objects.values_list("user__username", "status")) == {
        ("lead", "dropped"),
        ("reviewer", "failed"),
    }
