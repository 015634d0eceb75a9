from pathlib import Path

import pytest
from django.test import Client

from tests.dashboard import agents

AGENTS = {"agents.py": Path(agents.__file__).read_text()}


@pytest.fixture
def as_():
    """`as_(user)` is a signed-in client; with `script=True` it asks as the page's scripts do."""

    def signed_in(user, script=False):
        client = Client(headers={"HX-Request": "true"} if script else {})
        client.force_login(user)
        return client

    return signed_in


@pytest.fixture
def asked(inline, reviewer):
    """`asked("push", service="web")` runs a thread until it asks, and returns the request."""

    def ask(step, **arguments):
        thread = inline.start(reviewer, agents.worker, {"steps": [[step, arguments]]})
        return inline.pending(thread)[0]

    return ask


@pytest.fixture
def click(as_, inline, second_reviewer):
    """Posts a card's form as a script would, and lets the thread go on."""

    def post(request, decision=None, *, by=second_reviewer, to="decide", **fields):
        fields |= {"decision": decision} if decision is not None else {}
        id = getattr(request, "public_id", request)
        response = as_(by, script=True).post(f"/requests/{id}/{to}/", fields)
        inline.run()
        return response

    return post
