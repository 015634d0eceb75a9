"""A strict stand-in for Slack's Web API and Socket Mode, written from Slack's documentation.

A call that Slack would refuse, or a message in which text could mention or link, fails the test.
"""

import hashlib
import hmac
import json
import re
import secrets
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.loopback import serving
from tests.support.waiting import wait_until

BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-dummy", "xapp-dummy", "dummy-signing-secret"
WORKSPACE, CHANNEL = "T0HOME0001", "C0REVIEWS1"


class SlackError(Exception):
    pass


@dataclass
class Message:
    channel: str
    ts: str
    to: str
    text: str
    blocks: list

    @property
    def words(self):
        return words_in(self.blocks)

    @property
    def buttons(self):
        rows = [block["elements"] for block in self.blocks if block["type"] == "actions"]
        return {button["text"]["text"]: button for row in rows for button in row}


class Slack:
    def __init__(self):
        self.api_url = self.socket_url = ""
        self.workspace = WORKSPACE
        self.scopes = ["channels:read", "chat:write", "commands", "groups:read"]
        self.channels = {CHANNEL: True}  # whether the app is in each
        self.messages, self.private_answers, self.calls, self.mistakes = [], [], [], []
        self.rate_limited = {}  # by method: the Retry-After of its next call
        self.before_reply = {}  # by method: a function to run once, while the caller waits
        self.sockets, self.acknowledgements, self._tickets = [], {}, set()

    def sent_to(self, address):
        return [message for message in self.messages if message.to == address]

    def __call__(self, request):
        method = request.path.removeprefix("/api/")
        self.calls.append(method)
        headers = {"Content-Type": "application/json", "x-oauth-scopes": ",".join(self.scopes)}
        if seconds := self.rate_limited.pop(method, None):
            return 429, {**headers, "Retry-After": seconds}, b'{"ok":false,"error":"ratelimited"}'
        as_json = request.body and request.headers.get_content_type() == "application/json"
        given = json.loads(request.body) if as_json else dict(parse_qsl(request.body.decode()))
        token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        try:
            if request.headers["Authorization"] != f"Bearer {token}":
                raise SlackError("invalid_auth")
            reply = {"ok": True, **getattr(self, "_" + method.replace(".", "_"))(given)}
        except SlackError as error:
            reply = {"ok": False, "error": str(error)}
        except (AssertionError, AttributeError, KeyError) as mistake:
            self.mistakes.append(f"{method}: {mistake!r}")
            reply = {"ok": False, "error": "invalid_blocks"}
        self.before_reply.pop(method, lambda: None)()
        return 200, headers, json.dumps(reply).encode()

    def _auth_test(self, given):
        return {"team_id": self.workspace, "user_id": "U0BOT00001"}

    def _conversations_info(self, given):
        if given["channel"] not in self.channels:
            raise SlackError("channel_not_found")
        return {"channel": {"is_member": self.channels[given["channel"]], "is_archived": False}}

    def _chat_postMessage(self, given):
        to = given["channel"]
        if not to.startswith("U") and not self._conversations_info(given)["channel"]["is_member"]:
            raise SlackError("not_in_channel")
        check_message(given)
        assert given["unfurl_links"] is given["unfurl_media"] is False
        # A post to a member's id lands in a conversation with an id of its own.
        channel, ts = re.sub("^U", "D", to), f"1700000000.{len(self.messages):06}"
        self.messages.append(Message(channel, ts, to, given["text"], given["blocks"]))
        return {"channel": channel, "ts": ts}

    def _chat_update(self, given):
        check_message(given)
        for message in self.messages:
            if (message.channel, message.ts) == (given["channel"], given["ts"]):
                message.text, message.blocks = given["text"], given["blocks"]
                return {"channel": message.channel, "ts": message.ts}
        raise SlackError("message_not_found")

    def _chat_postEphemeral(self, given):
        check_message(given)
        assert given["channel"] in {message.channel for message in self.messages}
        self.private_answers.append((given["user"], words_in(given["blocks"])))
        return {"message_ts": "1700000001.000000"}

    def _apps_connections_open(self, given):
        self._tickets.add(ticket := secrets.token_hex(8))
        return {"url": f"{self.socket_url}/link/?ticket={ticket}"}

    def serve_socket(self, socket):
        self._tickets.remove(socket.request.path.rpartition("=")[2])  # each address works once
        socket.send(json.dumps({"type": "hello", "num_connections": len(self.sockets) + 1}))
        self.sockets.append(socket)
        try:
            for frame in map(json.loads, socket):
                self.acknowledgements[frame["envelope_id"]] = frame
        except ConnectionClosed:
            pass
        finally:
            self.sockets.remove(socket)

    def send_down(self, socket, payload):
        """Returns what came back with the acknowledgement."""
        kind = "slash_commands" if "command" in payload else "interactive"
        envelope = {"envelope_id": secrets.token_hex(8), "type": kind, "payload": payload}
        socket.send(json.dumps({**envelope, "accepts_response_payload": "command" in payload}))
        return wait_until(lambda: self.acknowledgements.get(envelope["envelope_id"])).get("payload")


def click(message, member, button="Allow once", *, workspace=WORKSPACE, reason=None):
    """A block_actions payload. `button` is a label on the message, or a made-up element."""
    pressed = message.buttons[button] if isinstance(button, str) else button
    typed = {"type": "plain_text_input", "value": reason}
    fields = [block for block in message.blocks if block["type"] == "input"]
    return {
        "type": "block_actions",
        "team": {"id": WORKSPACE},
        "user": {"id": member, "username": member.lower(), "team_id": workspace},
        "trigger_id": secrets.token_hex(8),
        "container": {"type": "message", "message_ts": message.ts, "channel_id": message.channel},
        "channel": {"id": message.channel},
        "state": {"values": {f["block_id"]: {f["element"]["action_id"]: typed} for f in fields}},
        "actions": [{**pressed, "block_id": "decide", "action_ts": f"{time.time():.6f}"}],
    }


def command(member, text, workspace=WORKSPACE):
    who = {"team_id": workspace, "user_id": member, "user_name": member.lower()}
    return {"command": "/reviewhub", "text": text, "trigger_id": secrets.token_hex(8), **who}


def signed(payload, secret=SIGNING_SECRET, age=0):
    """The body and headers of Slack's HTTP request."""
    body = urlencode(payload if "command" in payload else {"payload": json.dumps(payload)})
    at = str(int(time.time()) - age)
    mac = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
    return body, {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={mac}"}


def words_in(value):
    if isinstance(value, dict):
        text = value.get("text")
        return text if isinstance(text, str) else words_in(list(value.values()))
    return "\n".join(filter(None, map(words_in, value))) if isinstance(value, list) else ""


def check_message(given):
    assert given["parse"] == "none" and not given["link_names"]
    assert 0 < len(given["text"]) <= 4000 and "<" not in given["text"]
    assert 0 < len(given["blocks"]) <= 50
    for block in given["blocks"]:
        match block:
            case {"type": "rich_text", "elements": [_, *_] as parts}:
                for part in parts:
                    assert re.fullmatch("rich_text_(section|quote|preformatted)", part["type"])
                    for each in part["elements"]:
                        assert each[{"text": "text", "link": "url"}[each["type"]]]
                        assert each["type"] == "text" or each["url"].startswith("http://127.0.0.1:")
                    words_in(part).encode()  # no lone surrogate
                assert len(words_in(block)) <= 3000
            case {"type": "section", "text": {"type": "mrkdwn", "verbatim": True, "text": text}}:
                hubs_own = r"<!date\^\d+\^[^<>]+>|<http://127\.0\.0\.1:\d+/[\w/-]+\|[\w ]+>"
                assert re.fullmatch(r"[A-Za-z ,.]*", re.sub(hubs_own, "", text)), text
            case {"type": "actions", "elements": buttons}:
                assert len({button["action_id"] for button in buttons}) == len(buttons)
                for button in buttons:
                    assert button["text"]["type"] == "plain_text" and len(button["value"]) <= 2000
                    assert button["style"] in ("primary", "danger")
            case {"type": "input", "label": {"type": "plain_text"}, "element": element}:
                assert element["type"] == "plain_text_input" and element["max_length"] <= 3000
            case _:
                raise AssertionError(f"Unknown block {block}")


@contextmanager
def running():
    slack = Slack()
    with (
        serving(slack) as url,
        serve(slack.serve_socket, "127.0.0.1", 0, close_timeout=0) as server,
    ):
        slack.api_url = f"{url}/api/"
        slack.socket_url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield slack
    assert slack.mistakes == []
