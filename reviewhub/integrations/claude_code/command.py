"""`reviewhub hook claude-code`: passes one hook event to the hub, and its decision back.

Claude Code runs the tool after any exit status but 2, so every failure ends in 2. This file uses
the standard library alone: it starts fast, and a copy of it runs without ReviewHub installed.
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

BLOCK = 2
ERROR_HEADER = "X-ReviewHub-Error"
USUAL_WAIT = 300
LONGEST_WAIT = 86_400
_CONNECT_SECONDS = 5
_GRACE_SECONDS = 20


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "reviewhub hook claude-code",
        description="Ask a hub about the hook event on standard input. "
        "REVIEWHUB_TOKEN holds a program's token.",
    )
    url = os.environ.get("REVIEWHUB_URL") or "http://127.0.0.1:8000"
    parser.add_argument("--url", default=url, help="the hub (default: %(default)s)")
    parser.add_argument(
        "--timeout", type=int, default=USUAL_WAIT, help="seconds to wait (default: %(default)s)"
    )
    return parser


def main(argv: list[str] | None = None) -> int:
    options = make_parser().parse_args(argv)  # a mistake here exits with 2 as well
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(_in_time(options.url, options.timeout), flush=True)
    except BaseException as error:
        with suppress(Exception):
            why = str(error) or type(error).__name__
            print(f"Blocked, because ReviewHub gave no decision. {why}", file=sys.stderr)
        return BLOCK
    return 0


def _in_time(url: str, seconds: int) -> str:
    """A socket's time-out covers neither a name look-up nor an answer that trickles."""
    event = sys.stdin.buffer.read()
    ends: list[str | Exception] = []

    def ask() -> None:
        try:
            ends.append(_ask(url, seconds, event))
        except Exception as error:
            ends.append(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(seconds + _GRACE_SECONDS)
    end = ends[0] if ends else TimeoutError("The hub did not answer in time.")
    if isinstance(end, Exception):
        raise end
    return end


def _ask(url: str, seconds: int, event: bytes) -> str:
    token, hub = os.environ.get("REVIEWHUB_TOKEN", "").strip(), urlsplit(url)
    if not token or not (token.isascii() and token.isprintable()):
        raise ValueError("Set REVIEWHUB_TOKEN to a program's token.")
    if hub.scheme not in ("http", "https") or not hub.hostname:
        raise ValueError("The hub's URL must be like https://reviewhub.example.com.")
    path = f"{hub.path.rstrip('/')}/api/hooks/claude-code?timeout={seconds}"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    kind = HTTPSConnection if hub.scheme == "https" else HTTPConnection
    with closing(kind(hub.netloc.rpartition("@")[2], timeout=_CONNECT_SECONDS)) as http:
        try:
            http.connect()
        except OSError as error:
            raise OSError(f"The hub at {hub.hostname} cannot be reached: {error}") from None
        http.sock.settimeout(None)
        http.request("POST", path, event, headers)
        reply = http.getresponse()
        text = reply.read().decode()
    if reply.status != 200:
        raise ValueError(f"The hub answered {reply.status}.")
    try:
        name, output = _event_name(event), json.loads(text).get("hookSpecificOutput", {})
        decision = output.get("permissionDecision")
    except (ValueError, AttributeError):
        raise ValueError("The answer is not a hook's JSON.") from None
    if reply.getheader(ERROR_HEADER):
        raise ValueError(output.get("permissionDecisionReason"))
    if decision not in ("allow", "deny") and name not in ("PostToolUse", "PostToolUseFailure"):
        raise ValueError("The answer holds no decision.")
    return text


def _event_name(event: bytes) -> object:
    with suppress(ValueError, AttributeError):
        return json.loads(event).get("hook_event_name")
    return None  # the hub says what is wrong with it


if __name__ == "__main__":
    sys.exit(main())
