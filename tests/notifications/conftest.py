import json
from dataclasses import dataclass, field
from datetime import timedelta

import pytest
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.core.environment import SlackApp
from reviewhub.notifications import actions, dispatcher, outbox, sending
from reviewhub.notifications.models import AllowedNetwork, Delivery, Occasion
from reviewhub.notifications.slack import api, posting
from reviewhub.runtime.basics.actors import CLOCK
from tests.notifications import push_service, slack_service
from tests.support.loopback import serving


@dataclass
class Receiver:
    """Answers with `answers` in turn, and then with 200."""

    url: str = ""
    received: list = field(default_factory=list)
    answers: list = field(default_factory=list)

    def __call__(self, request):
        self.received.append(request)
        return self.answers.pop(0) if self.answers else (200, {}, b"ok")

    @property
    def bodies(self):
        return [json.loads(request.body) for request in self.received]


@pytest.fixture
def receiver():
    with serving(receiver := Receiver()) as receiver.url:
        yield receiver


@pytest.fixture
def loopback_allowed(db):
    AllowedNetwork.objects.create(network="127.0.0.1")


@pytest.fixture
def webhook(reviewer, receiver, loopback_allowed):
    url = f"{receiver.url}/hooks/credential?a=1"
    return actions.add_endpoint(reviewer, reviewer, "webhook", url, Occasion.values)


@pytest.fixture
def slack(db, settings, monkeypatch):
    """The stand-in for Slack, set as this process's Slack app."""
    monkeypatch.setattr(api, "BETWEEN_POSTS", timedelta(0))
    api._workspace_of.cache_clear()
    with slack_service.running() as slack:
        settings.REVIEWHUB_SLACK = SlackApp(
            slack.api_url, slack_service.BOT_TOKEN, signing_secret=slack_service.SIGNING_SECRET
        )
        yield slack


@pytest.fixture
def push():
    with push_service.running() as service:
        yield service


@pytest.fixture
def ask(team, program):
    def ask(**fields):
        usual = {"team": team, "requester": program, "agent": "ops", "tool": "push_config"}
        usual |= {"kind": "approval", "source": "gate", "offers": ["allow_once", "deny"]}
        request = ApprovalRequest.objects.create(**{**usual, **fields})
        announce(request, Occasion.RAISED)
        return request

    return ask


def announce(request, occasion, **detail):
    with trail.action():
        trail.record(CLOCK, occasion.value, detail=detail, **request.about)


def deliver():
    """What a runner does, on this thread."""
    outbox.fill()
    posting.queue_updates()
    for destination in sorted(set(sending.due().values_list("destination", flat=True))):
        dispatcher.drain(destination)


def let_time_pass():
    Delivery.objects.filter(status="pending").update(due_at=timezone.now())
