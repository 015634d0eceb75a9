"""A small client for the REST API."""

import httpx2

from tests.support.waiting import wait_until


class Api(httpx2.Client):
    """An httpx client rooted at /api/v1, with shortcuts that insist on success."""

    def __init__(self, url, token):
        super().__init__(
            base_url=f"{url}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            limits=httpx2.Limits(max_keepalive_connections=0),  # servers here get restarted
            timeout=30,
            trust_env=False,
            verify=False,  # plain HTTP on loopback: loading certificates would only cost time
        )

    def ok(self, method, path, body=None, **params):
        response = self.request(method, path, json=body, params=params or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def items(self, path, **params):
        """Every item of a list, across its pages."""
        page = self.ok("GET", path, **params)
        items = page["items"]
        while page["next"]:
            page = self.ok("GET", path, **params, cursor=page["next"])
            items += page["items"]
        return items

    def start(self, agent, input, **fields):
        """Start a thread and return its id."""
        return self.ok("POST", "/threads", {"agent": agent, "input": input, **fields})["id"]

    def thread(self, thread):
        return self.ok("GET", f"/threads/{thread}")

    def pending(self, thread=None):
        return self.items("/requests", status="pending", **({"thread": thread} if thread else {}))

    def decide(self, request, decision="allow_once", **fields):
        path = f"/requests/{request['id']}/decision"
        return self.ok("POST", path, {"decision": decision, **fields})

    def wait_for_request(self, thread=None, timeout=30):
        return wait_until(lambda: self.pending(thread), "a pending request", timeout)[0]

    def wait_for_status(self, thread, status="done", timeout=30):
        def arrived():
            now = self.thread(thread)
            assert status == "failed" or now["status"] != "failed", now["error"]
            return now if now["status"] == status else None

        return wait_until(arrived, f"thread {thread} to be {status}", timeout)
