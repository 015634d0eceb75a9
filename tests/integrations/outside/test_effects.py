"""Effects and scopes through the hook and the REST API."""

import pytest

from reviewhub.approvals.models import Grant
from tests.integrations.outside.test_claude_code import (
    CWD,
    add_starter_rules,
    asks,
    decided,
    event,
    post,
)
from tests.support.waiting import wait_until

pytestmark = pytest.mark.sqlite  # test_requests.py has outside calls on PostgreSQL


def edit(path, tool="Edit"):
    return event(tool, file_path=path)


def test_a_request_lists_effects_and_scopes_and_its_grant_says_what_it_covers(desk):
    desk.hub.call(add_starter_rules, desk.admin.name, desk.team)
    waiting = desk.threads.submit(post, desk, event(command="pytest -q | tail"))
    request = desk.api.wait_for_request()
    assert request["effects"] == [
        {"kind": "run", "target": "pytest"},
        {"kind": "read", "target": CWD},
    ]
    assert (request["risk"], request["scopes"][0]) == (
        "medium",
        {"id": "effects", "label": "run pytest"},
    )
    desk.api.decide(request, "allow_session", scope="effects")
    assert waiting.result()["permissionDecision"] == "allow"
    [grant] = desk.api.items("/grants")
    assert (grant["label"], grant["effects"]) == ("run pytest", request["effects"][:1])
    assert not asks(desk, event(command="cd web && uv run pytest -x 2>&1 | head"))
    assert asks(desk, event(command="pytest && git push"))
    assert asks(desk, event(command="pytest", session="s2"))


def test_a_grant_on_edits_stays_in_the_project_and_off_its_workflows(desk):
    decided(desk, edit("a.py"), "allow_session")
    assert not asks(desk, edit(f"{CWD}/web/b.py"))
    assert asks(desk, edit("b.py", "Write"))  # with no scope, it is no wider than the tool
    decided(desk, edit("b.py", "Write"), "allow_session", scope="effects")
    assert not asks(desk, edit("c.py", "MultiEdit"))
    for path in ("../other/a.py", ".github/workflows/ci.yml", "/tmp/a"):
        assert asks(desk, edit(path))
    assert asks(desk, edit("a.py") | {"cwd": "/home/ann/other"})


def test_a_grant_on_a_fetch_covers_one_host(desk):
    decided(desk, event("WebFetch", url="https://a.com/1"), "allow_session")
    assert not asks(desk, event("WebFetch", url="https://a.com/2"))
    assert asks(desk, event("WebFetch", url="https://a.com.evil.com/"))


def test_allow_session_is_taken_on_a_push_and_leaves_no_grant(desk):
    assert (
        decided(desk, event(command="git push"), "allow_session")["permissionDecision"] == "allow"
    )
    assert desk.api.items("/grants") == []
    assert asks(desk, event(command="git push"))


def test_the_recommended_grant_on_one_cancellation_does_not_pass_the_next(desk):
    waiting = desk.threads.submit(post, desk, event("mcp__shop__cancel_order", order="1", why="x"))
    request = desk.api.wait_for_request()
    assert [each["id"] for each in request["scopes"]] == ["call", "same:order", "same:why"]
    desk.api.decide(request, "allow_session", scope="call")
    waiting.result()
    assert asks(desk, event("mcp__shop__cancel_order", order="2", why="x"))


def test_a_grant_settles_only_the_waiting_cards_that_it_covers(desk):
    sent = [edit("a.py"), edit("b.py", "Write"), edit("../c.py")]
    waiting = [desk.threads.submit(post, desk, each) for each in sent]
    wait_until(lambda: len(desk.api.pending()) == 3)
    first = next(r for r in desk.api.pending() if r["arguments"]["file_path"] == "a.py")
    desk.api.decide(first, "allow_session", scope="effects")
    assert [each.result()["permissionDecision"] for each in waiting[:2]] == ["allow", "allow"]
    [left] = desk.api.pending()
    assert left["arguments"] == {"file_path": "../c.py"}
    desk.api.decide(left, "deny")


def as_version_0_1_stored_them(slug):
    Grant.objects.filter(team__slug=slug).update(keys=[], effects=None, label="")


def test_a_grant_from_0_1_still_covers_its_tool_but_nothing_risky(desk):
    decided(desk, edit("a.py"), "allow_session")
    desk.hub.call(as_version_0_1_stored_them, desk.team)
    assert desk.api.items("/grants")[0]["label"] == "any call of Edit"
    assert not asks(desk, edit("b.py"))
    assert asks(desk, edit("../other/b.py"))
