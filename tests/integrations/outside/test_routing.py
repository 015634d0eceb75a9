"""The middleware that is meant for browsers never changes what an outside agent gets."""

import uuid

import httpx
import pytest
from django.db import OperationalError

from reviewhub.integrations.outside import access
from tests.integrations.outside.test_claude_code import event

pytestmark = pytest.mark.sqlite  # test_requests.py has outside calls on PostgreSQL

BODY = {"tool": "refund", "arguments": {}, "timeout": "1m"}


def test_agents_reach_a_https_hub_in_plain_http_under_any_name(make_hub):
    hub = make_hub(env={"REVIEWHUB_URL": "https://review.example.com"}).start(runners=0)
    headers = {
        "Host": "pod.internal",
        "Authorization": f"Bearer {hub.add_user('bot', 'program').token}",
        "Idempotency-Key": str(uuid.uuid4()),
    }
    with httpx.Client(base_url=hub.url, headers=headers, trust_env=False, timeout=40) as http:
        assert http.get("/").status_code == 301
        made = http.post("/api/aap/v1/requests", json=BODY)
        path = f"/api/aap/v1/requests/{made.json()['id']}"
        answers = [made, http.get(path), http.delete(path), http.get(f"{path}?wait=30s")]
        assert [each.status_code for each in answers] == [201, 200, 200, 200]
        assert http.get(f"{path}/").json()["error"]["code"] == "not_found"
        odd = {"Content-Type": "application/json; charset*=nothing''%41"}
        hooked = http.post("/api/hooks/claude-code//?timeout=0", json=event(), headers=odd)
    assert hooked.status_code == 200
    assert hooked.json()["hookSpecificOutput"]["permissionDecision"] == "deny"
    for each in (*answers, hooked):
        assert each.headers["Cache-Control"] == "no-store"
        assert each.headers["Content-Type"] == "application/json"
        assert int(each.headers["Content-Length"]) == len(each.content)


@pytest.mark.parametrize(
    ("error", "status", "code", "retry"),
    [
        (OperationalError("down"), 503, "unavailable", "5"),
        (ZeroDivisionError(), 500, "internal_error", None),
    ],
)
def test_a_failure_gets_the_protocols_error_and_not_the_outage_page(
    client, monkeypatch, error, status, code, retry
):
    def fail(request):
        raise error

    monkeypatch.setattr(access, "program", fail)
    answer = client.post("/api/aap/v1/requests", headers={"Accept": "text/html"})
    assert (answer.status_code, answer.json()["error"]["code"]) == (status, code)
    assert answer.get("Retry-After") == retry
