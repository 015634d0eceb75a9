"""A list of large items comes in short pages, and its cursor still leads to all of them."""

import pytest

from reviewhub.api import common
from reviewhub.core import sizes
from reviewhub.threads import history
from tests.dashboard import agents
from tests.support.people import token_for

LARGE = "large " * 500


@pytest.fixture
def threads(inline, reviewer):
    steps = [["note", {"text": LARGE}]]
    return [inline.start(reviewer, agents.worker, {"steps": steps}) for _ in range(4)]


@pytest.mark.parametrize(
    "route",
    [
        *("/threads?limit=100", "/requests?order=oldest", "/requests?order=urgency"),
        *("/audit?order=oldest", "/audit?order=newest", "/audit?search=large"),
    ],
)
def test_the_cursor_leads_through_pages_that_end_early(api, lead, threads, monkeypatch, route):
    whole = api(lead, f"GET {route}")[1]
    assert whole["next"] is None
    monkeypatch.setattr(common, "PAGE_BYTES", 1000)
    monkeypatch.setattr(sizes, "BATCH_BYTES", 1000)
    pages = [api(lead, f"GET {route}")[1]]
    while pages[-1]["next"]:
        pages.append(api(lead, f"GET {route}&cursor={pages[-1]['next']}")[1])
    assert [item for page in pages for item in page["items"]] == whole["items"]
    assert len(pages) >= 4
    assert all(page["items"] for page in pages)


def test_no_state_is_read_for_a_later_page(api, lead, threads, monkeypatch):
    read, state_of = [], history.state_of
    monkeypatch.setattr(history, "state_of", lambda each: read.append(each) or state_of(each))
    monkeypatch.setattr(common, "PAGE_BYTES", 1000)
    api(lead, "GET /threads")
    assert read == threads[-1:]


def test_a_stream_of_large_steps_loses_none(client, inline, reviewer, threads, monkeypatch):
    thread = threads[0]
    inline.decide(reviewer, inline.pending(thread)[0])
    headers = {"Authorization": f"Bearer {token_for(reviewer)}"}
    url = f"/api/v1/threads/{thread.public_id}/events"
    at_once = client.get(url, headers=headers).text
    monkeypatch.setattr(sizes, "BATCH_BYTES", 1)
    assert at_once.count("event: step") == 2
    assert client.get(url, headers=headers).text == at_once
