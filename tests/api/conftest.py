import json

import pytest

from tests.runner.conftest import inline, push, runs, waiting  # noqa: F401
from tests.support.people import token_for


@pytest.fixture
def api(client):
    """api(user, "POST /threads", body) -> (status, JSON)."""

    def send(user, route, body=None):
        method, path = route.split(" ")
        response = client.generic(
            method,
            f"/api/v1{path}",
            body if isinstance(body, str) else json.dumps(body) if body is not None else "",
            content_type="application/json",
            headers={"Authorization": f"Bearer {token_for(user)}"} if user else {},
        )
        return response.status_code, response.json() if response.content else None

    return send
