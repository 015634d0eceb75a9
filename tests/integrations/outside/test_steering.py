"""Notes, stops and routing for agents that run elsewhere."""

import json

import pytest

from reviewhub.runtime.gate.steering import DO_NOT_REPEAT, as_reviewers_words
from tests.integrations.outside.test_claude_code import command, decided, event
from tests.support.waiting import wait_until

pytestmark = pytest.mark.sqlite  # test_requests.py has outside calls on PostgreSQL


def test_claude_reads_a_note_and_not_a_reason(desk):
    said = decided(desk, event(), reason="Only once.", note="Only once.")
    assert said["additionalContext"] == as_reviewers_words("Only once.")
    assert "additionalContext" not in decided(desk, event(), reason="For the record.")
    assert decided(desk, event(), "deny")["permissionDecisionReason"].endswith(DO_NOT_REPEAT)


def test_deny_and_stop_ends_claudes_turn(desk):
    hook = desk.threads.submit(command, desk.hub.url, desk.program.token, event())
    card = desk.api.wait_for_request()
    assert (card["takes_note"], card["can_stop"]) == (True, True)
    assert desk.api.decide(card, "deny", reason="Wrong branch.", stop=True)["stopped"]
    said = json.loads(hook.result().stdout)
    assert (said["continue"], said["hookSpecificOutput"]["permissionDecision"]) == (False, "deny")
    assert said["stopReason"].endswith("stopped Claude. Wrong branch.")


def test_a_rule_routes_an_outside_call_by_its_requester(desk):
    routed = {"assign": desk.admin.name, "priority": "high", "risk": "high", "escalate_after": 1}
    desk.rule("ask", condition=f'requester == "{desk.program.name}"', **routed)
    desk.ask()
    wait_until(lambda: desk.api.pending()[0]["escalated"])
    (card,) = desk.api.pending()
    assert (card["assigned"], card["priority"], card["risk"]) == ([desk.admin.name], "high", "high")


def test_the_protocol_carries_a_note_and_has_no_stop(desk):
    allowed, denied = desk.ask(), desk.ask()
    desk.decide(allowed, reason="Only once.", note="Only once.")
    assert desk.client.get(allowed.id).decision.note == "Only once."
    route = f"{desk.hub.url}/api/v1/requests/{denied.id}/decision"
    headers = {"Authorization": f"Bearer {desk.admin.token}"}
    refused = desk.http.post(route, json={"decision": "deny", "stop": True}, headers=headers)
    assert (refused.status_code, "no way to stop" in refused.text) == (422, True)
    desk.decide(denied, "deny")
    assert desk.client.get(denied.id).decision.note == DO_NOT_REPEAT
