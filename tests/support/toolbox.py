"""Calls a toolbox by hand, since the MCP SDK cannot send a request again under the same id."""

import json

SEND_AGAIN = "Send the call again"


def call_tool(http, url, token, session, id, tool, arguments):
    """The text of the result, or None if the call is to be sent again."""
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/json, text/event-stream",
        "Mcp-Protocol-Version": "2025-06-18",
        "Mcp-Session-Id": session,
    }
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
    reply = http.post(url, json=message, headers=headers)
    assert not reply.is_client_error, reply.text
    for line in reply.text.splitlines():
        if line.startswith("data: {"):
            answer = json.loads(line.removeprefix("data: "))
            assert "result" in answer, f"The toolbox answered {message} with {answer}"
            text = " ".join(block["text"] for block in answer["result"]["content"])
            return None if SEND_AGAIN in text else text
    return None
