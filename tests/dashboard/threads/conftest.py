import html

import pytest
from django.utils.html import strip_tags

from reviewhub.testing import call
from tests.dashboard.threads import agents

HTMX = {"HX-Request": "true"}


def filled(form, **values):
    """What a browser would post, with some fields changed."""
    data = {f.name: values.get(f.label, f.value() or "") for f in form.by_key}
    return {**data, "json": values.get("json", "")}


def words(response):
    """What a page says, without its markup."""
    assert response.status_code == 200, response.content[:2000]
    return " ".join(html.unescape(strip_tags(response.content.decode().replace("<", " <"))).split())


@pytest.fixture
def as_lead(client, lead):
    client.force_login(lead)
    return client


@pytest.fixture
def deployed(inline, reviewer):
    """Looks, announces, and pushes with a secret once a reviewer has allowed it."""
    script = [
        ["Looking first.", call("look", service="web"), call("announce", text="soon")],
        call("push", service="web", token="hunter2-secret"),
        lambda prompt: f"Outcome: {prompt.messages[-1]['content'][0]['content']}",
        "Anything else?",
    ]
    thread = inline.start(reviewer, agents.deployer, "Deploy web", script, public_id="new")
    inline.decide(reviewer, inline.pending(thread)[0], reason="Looks fine")
    thread.refresh_from_db()
    return thread


@pytest.fixture
def held(inline, reviewer):
    """A graph that has been through its subgraph and stands at a breakpoint."""
    return inline.start(reviewer, agents.letter, {"draft": "Dear all", "copies": 1}, ["In short"])
