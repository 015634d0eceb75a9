"""These tests use slack_sdk against the stand-in in `slack_service`."""

import pytest
from django.test import Client

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.notifications import actions
from reviewhub.notifications.models import (
    Occasion,
    SlackAccount,
)
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.notifications.conftest import deliver
from tests.notifications.slack_service import CHANNEL, WORKSPACE, click, signed

PAGE = "/accounts/notifications/"


def post(body, headers):
    form = "application/x-www-form-urlencoded"
    return Client(enforce_csrf_checks=True).post("/slack/events/", body, form, headers=headers)


def link(user):
    member = f"U0{user.username.upper()}"
    SlackAccount.objects.create(user=user, workspace=WORKSPACE, member=member)
    return member


def status(request):
    return ApprovalRequest.objects.get(pk=request.pk).status


@pytest.fixture
def channel(slack, team):
    return actions.add_endpoint(
        COMMAND_LINE, team, "slack_app", "", Occasion.values, slack_channel=CHANNEL
    )


@pytest.fixture
def posted(slack, channel, ask):
    """Raises a request, and returns it with its message in the channel."""

    def posted(**fields):
        request = ask(**fields)
        deliver()
        return request, slack.sent_to(CHANNEL)[-1]

    return posted


@pytest.fixture
def press(slack):
    """Clicks a button, and returns the private answer, if there is one."""

    def press(message, member, *button, **options):
        assert post(*signed(click(message, member, *button, **options))).status_code == 200
        deliver()
        answers, slack.private_answers = slack.private_answers, []
        assert {to for to, _ in answers} <= {member}
        return "".join(text for _, text in answers)

    return press
