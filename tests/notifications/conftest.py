import json
from dataclasses import dataclass, field

import pytest
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit import trail
from reviewhub.notifications import actions, dispatcher, outbox, sending
from reviewhub.notifications.models import AllowedNetwork, Delivery, Occasion
from reviewhub.runtime.basics.actors import CLOCK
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
def ask(team, program):
    def ask(**fields):
        usual = {"team": team, "requester": program, "agent": "ops", "tool": "push_config"}
        request = ApprovalRequest.objects.create(kind="approval", **{**usual, **fields})
        announce(request, Occasion.RAISED)
        return request

    return ask


def announce(request, occasion, **detail):
    with trail.action():
        trail.record(CLOCK, occasion.value, detail=detail, **request.about)


def deliver():
    """What a runner does, on this thread."""
    outbox.fill()
    for endpoint in set(sending.due().values_list("endpoint", flat=True)):
        dispatcher.drain(endpoint)


def let_time_pass():
    Delivery.objects.filter(status="pending").update(due_at=timezone.now())
