"""A hub with one of everything, for tests that walk the whole product."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.db import transaction

from reviewhub import Document, tool
from reviewhub.accounts.actions import set_group
from reviewhub.accounts.models import Token
from reviewhub.approvals import actions
from reviewhub.approvals.models import Grant, Halt
from reviewhub.audit.models import AuditEvent
from reviewhub.notifications.actions import add_endpoint
from reviewhub.runtime.basics import codec
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from reviewhub.threads.files import ThreadFiles
from tests.runner.conftest import ops
from tests.runtime.conftest import line
from tests.runtime.execution.test_graphs import State
from tests.support.people import member, token_for

PRIVATE = "only-for-this-team"  # in every text of the team's, so that a leak shows


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@pytest.fixture
def world(inline, team, team_admin, second_reviewer):
    @tool(session_scope=["service"])
    def push(service: str) -> str:
        return service

    owner = member("owner", team)
    turns = [call(push, service=PRIVATE), call(push, service=f"{PRIVATE}-2")]
    thread = inline.start(owner, ops(push), PRIVATE, model=turns)
    inline.decide(owner, inline.pending(thread)[0], "allow_session")
    (request,) = inline.pending(thread)
    held = line(State, name="held", options={"interrupt_before": ["a"]}, a=lambda s: None)
    actions.halt(team_admin, team, "held", PRIVATE)
    actions.comment(owner, request, PRIVATE)
    token_for(owner)
    document = Document(PRIVATE.encode(), "text/plain")
    with ThreadFiles(thread).saving():
        codec.clean(document)
    return SimpleNamespace(
        team=team,
        owner=owner,
        colleague=second_reviewer,
        thread=thread,
        held=inline.start(owner, held, {"text": PRIVATE}),
        failed=inline.start(owner, line(State, a=lambda s: 1 / 0), {"text": PRIVATE}),
        file=document["source"]["digest"],
        request=request,
        group=set_group(team_admin, team, "on-call", [second_reviewer.username]),
        grant=Grant.objects.get(),
        halt=Halt.objects.get(),
        rule=actions.save_rule(team_admin, Spec(PRIVATE, team.slug, "deny", "x", outside=True)),
        token=Token.objects.get(),
        endpoint=add_endpoint(
            owner, owner, "webhook", f"https://{PRIVATE}.example/", ["request.raised"]
        ),
        event=AuditEvent.objects.filter(action="request.raised").first(),
    )
