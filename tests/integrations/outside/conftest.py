"""One hub for the whole folder. Each test gets a team of its own, so none sees another's rows."""

import itertools
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from agentapprovalprotocol import Client

from reviewhub.accounts.models import Team, User
from reviewhub.approvals import actions
from reviewhub.approvals.models import Halt
from reviewhub.notifications.models import AllowedNetwork
from reviewhub.runtime.gate.rules.spec import Spec
from tests.support.hub import Hub

_numbers = itertools.count()


@pytest.fixture(scope="package")
def hub():
    with Hub(agents=Path(__file__).with_name("agents")) as hub:
        hub.start()
        hub.call(_allow_loopback)
        yield hub


@pytest.fixture
def desk(hub):
    desk = Desk(hub)
    with desk.http, desk.threads:
        yield desk


class Desk:
    """A team with an admin, who also reviews, and a program."""

    def __init__(self, hub):
        self.hub, self.team = hub, f"team{next(_numbers)}"
        self.admin, self.program = self.add("ann", "admin"), self.add("bot", "program")
        self.api = self.admin.api
        self.url = f"{hub.url}/api/aap"
        self.http = httpx.Client(timeout=40, trust_env=False, verify=False)
        self.threads = ThreadPoolExecutor(8)
        self.client = self.sdk(self.program.token)

    def add(self, name, role):
        return self.hub.add_user(f"{name}-{self.team}", role, self.team)

    def sdk(self, token):
        return Client(self.url, token, http=self.http, retry_budget=0)

    def send(self, method, path, token=None, key=None, **body):
        headers = {
            "Authorization": f"Bearer {token or self.program.token}",
            "Idempotency-Key": str(uuid.uuid4()) if key is None else key,
        }
        return self.http.request(method, f"{self.url}{path}", headers=headers, **body)

    def ask(self, session="one", client=None, **fields):
        body = {"tool": "refund", "arguments": {"amount": 49}, "timeout": "10m"}
        body |= {"context": {"session_id": session}} if session else {}
        return (client or self.client).create(body | fields, str(uuid.uuid4()))

    def decide(self, request, decision="allow_once", **fields):
        return self.api.decide({"id": request.id}, decision, **fields)

    def rule(self, effect, **fields):
        spec = Spec(f"rule {next(_numbers)}", self.team, effect, outside=True, **fields)
        self.hub.call(_save_rule, self.admin.name, spec)

    def halt(self, on=True):
        self.hub.call(_halt, self.admin.name, self.team, on)

    def story(self, call=None):
        """The team's events about calls, oldest first."""
        events = sorted(self.api.items("/audit"), key=lambda event: event["seq"])
        return [e for e in events if e["call"] and call in (None, e["call"])]

    def told(self, call=None):
        return [(event["action"], event["actor"]["kind"]) for event in self.story(call)]


def _allow_loopback():
    AllowedNetwork.objects.create(network="127.0.0.1")


def _save_rule(name, spec):
    actions.save_rule(User.objects.get(username=name), spec)


def _halt(name, slug, on):
    user, team = User.objects.get(username=name), Team.objects.get(slug=slug)
    if on:
        actions.halt(user, team, reason="Incident.")
    else:
        actions.lift_halt(user, Halt.objects.get(team=team))
