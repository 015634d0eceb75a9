import pytest

from reviewhub.accounts.models import Token
from reviewhub.integrations.claude_code.hook import PATH


def _make_read_only(team):
    Token.objects.filter(user__memberships__team__slug=team).update(scope="read")


@pytest.mark.sqlite
def test_a_read_token_makes_no_call_by_any_protocol(desk):
    asked = desk.ask()
    desk.decide(asked)
    desk.hub.call(_make_read_only, desk.team)
    before, own = desk.told(), f"/v1/requests/{asked.id}"
    for query in ("", "?wait=1s"):
        assert desk.send("GET", own + query).status_code == 200
    bearer = {"Authorization": f"Bearer {desk.program.token}"}
    refused = [
        desk.send("POST", "/v1/requests", json={}),
        desk.send("POST", f"{own}/consume"),
        desk.send("POST", f"{own}/outcome", json={"status": "failed"}),
        desk.send("DELETE", own),
        desk.send("POST", "/v1/instances", desk.admin.token, json={}),
        desk.http.post(f"{desk.hub.url}/mcp/box", headers=bearer, json={}),
    ]
    assert [(each.status_code, "read scope" in each.text) for each in refused] == [(403, True)] * 6
    event = {"hook_event_name": "PreToolUse"}
    hook = desk.http.post(desk.hub.url + PATH, headers=bearer, json=event)
    assert hook.json()["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert ("read scope" in hook.text, desk.told()) == (True, before)
