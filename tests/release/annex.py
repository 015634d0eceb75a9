"""The team `annex`, which has the kinds of data that 0.2.0 added.

They have a team of their own so that the team `default` is alike in every stored hub.
"""

from tests.support.pictures import picture
from tests.support.toolbox import call_tool

# These keys guard only made-up data. A stored hub's record holds the ones that it was made with.
KEYS = {
    f"REVIEWHUB_{name}_KEY": f"the-{name.lower()}-key-of-the-stored-hubs-which-anyone-may-know"
    for name in ("ENCRYPTION", "SECRET", "SIGNING")
}
PIN = "pin-4711-0815"
PHOTO = picture("teal")
ERASED_NAME = "Quixley"
TOTP_SECRET = "A" * 32


def refund_at_the_counter(hub, token, id, wait=30):
    """The toolbox's client refunds one order for each id of a request."""
    url, arguments = f"{hub.url}/mcp/counter?wait={wait}", {"order": f"box{id}", "amount": 2}
    return call_tool(hub.api(token), url, token, "till", id, "refund", arguments)


def ask_to_run(hub, token, command):
    """An outside agent's request, whose effects the hub can read."""
    body = {"tool": "Bash", "arguments": {"command": command}, "timeout": "1h"}
    body["context"] = {"session_id": "coding", "cwd": "/srv/shop"}
    url, headers = f"{hub.url}/api/aap/v1/requests", {"Idempotency-Key": command}
    return hub.api(token).post(url, json=body, headers=headers).raise_for_status().json()
