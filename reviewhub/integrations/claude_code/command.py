"""`reviewhub hook claude-code`: passes one hook event to the hub, and its decision back.

Claude Code runs the tool after any exit status but 2, so every failure before a call ends in 2.
After a call, a 2 would tell Claude that it was blocked, and Claude might repeat it. There a failure
ends in 0, since settings may turn any other status into 2.

This file uses the standard library alone: it starts fast, and a copy of it runs without ReviewHub
installed.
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
from urllib.parse import quote, urlsplit

BLOCK = 2
ERROR_HEADER = "X-ReviewHub-Error"
PROJECT_HEADER = "X-ReviewHub-Project"  # percent-encoded, since a header cannot hold all text
AFTER_THE_CALL = ("PostToolUse", "PostToolUseFailure")
USUAL_WAIT = 300
LONGEST_WAIT = 86_400
_CONNECT_SECONDS = 5
_GRACE_SECONDS = 20
_REPORT_SECONDS = 10  # Claude waits for a report too, and no person is involved in one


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
    event = b""
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            options = make_parser().parse_args(argv)
        except SystemExit as stop:
            if not stop.code:  # --help
                return 0
            event = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
            raise ValueError("The hook's command line is wrong.") from None
        event = sys.stdin.buffer.read()
        print(_in_time(options.url, options.timeout, event), flush=True)
    except BaseException as error:
        why, ran = str(error) or type(error).__name__, is_after_the_call(event)
        with suppress(Exception):
            if ran:
                print(not_recorded(why), flush=True)
            else:
                print(f"Blocked, because ReviewHub gave no decision. {why}", file=sys.stderr)
        return 0 if ran else BLOCK
    return 0


def is_after_the_call(event: bytes) -> bool:
    """False for an event that cannot be read, which may be about a call that has yet to run."""
    with suppress(ValueError, AttributeError, RecursionError):
        return json.loads(event.decode(errors="replace")).get("hook_event_name") in AFTER_THE_CALL
    return False


def not_recorded(why: str) -> str:
    """Claude Code shows this to its user, and not to the model."""
    return json.dumps({"systemMessage": f"The call ran, but ReviewHub has no outcome of it. {why}"})


def _in_time(url: str, seconds: int, event: bytes) -> str:
    """A socket's time-out covers neither a name look-up nor an answer that trickles."""
    ran = is_after_the_call(event)
    ends: list[str | Exception] = []

    def ask() -> None:
        try:
            ends.append(_ask(url, seconds, event, ran))
        except Exception as error:
            ends.append(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_REPORT_SECONDS if ran else seconds + _GRACE_SECONDS)
    end = ends[0] if ends else TimeoutError("The hub did not answer in time.")
    if isinstance(end, Exception):
        raise end
    return end


def _ask(url: str, seconds: int, event: bytes, ran: bool) -> str:
    token, hub = os.environ.get("REVIEWHUB_TOKEN", "").strip(), urlsplit(url)
    if not token or not (token.isascii() and token.isprintable()):
        raise ValueError("Set REVIEWHUB_TOKEN to a program's token.")
    if hub.scheme not in ("http", "https") or not hub.hostname:
        raise ValueError("The hub's URL must be like https://reviewhub.example.com.")
    path = f"{hub.path.rstrip('/')}/api/hooks/claude-code?timeout={seconds}"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    if project := os.environ.get("CLAUDE_PROJECT_DIR"):
        headers[PROJECT_HEADER] = quote(os.fsencode(project))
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
        output = json.loads(text).get("hookSpecificOutput", {})
        decision = output.get("permissionDecision")
    except (ValueError, AttributeError):
        raise ValueError("The answer is not a hook's JSON.") from None
    if ran:
        if decision:  # the hub denies an event that is too large for it to read
            raise ValueError("The hub refused the report.")
    elif reply.getheader(ERROR_HEADER):
        raise ValueError(output.get("permissionDecisionReason"))
    elif decision not in ("allow", "deny"):
        raise ValueError("The answer holds no decision.")
    return text


if __name__ == "__main__":
    sys.exit(main())
