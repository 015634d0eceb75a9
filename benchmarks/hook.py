"""Claude Code's hook, for a call that passes under the starter rules, against version 0.1.0"""

import json
import pkgutil
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import mean

from benchmarks import released
from benchmarks.report import figure, interleaved, ratio
from tests.support.hub import Hub
from tests.support.processes import ROOT

PROJECT = "/home/ann/site"
CALLS = 40  # in one sample. Short turns let both versions meet the same noise
COMMANDS = 4


def measure(server, rounds):
    with released.unpacked() as tree:
        for name, database in (("SQLite", "sqlite"), ("PostgreSQL", server.url())):
            with ExitStack() as stack:
                new = stack.enter_context(_hook_of(ROOT, database))
                old = stack.enter_context(_hook_of(tree, database))
                taken = interleaved(
                    4 * rounds,
                    new=partial(_milliseconds, new.post, CALLS),
                    old=partial(_milliseconds, old.post, CALLS),
                    new_command=partial(_milliseconds, new.command, COMMANDS),
                    old_command=partial(_milliseconds, old.command, COMMANDS),
                )
            yield figure(f"{name}, over HTTP", taken["new"], "ms")
            yield figure(f"{name}, over HTTP, 0.1.0", taken["old"], "ms")
            yield figure(f"{name}, the whole command", taken["new_command"], "ms")
            yield figure(f"{name}, the whole command, 0.1.0", taken["old_command"], "ms")
            yield ratio(f"{name}, HTTP over 0.1.0's", taken["new"], taken["old"], at_most=1.2)


@contextmanager
def _hook_of(tree, database):
    """A hub that runs the code in `tree`, with that version's own starter rules."""
    with Hub(database=database, env=released.environment(tree), migrated=False) as hub:
        hub.manage("migrate", "--skip-checks")
        assert Path(hub.call(pkgutil.resolve_name, "reviewhub:__file__")).is_relative_to(tree)
        token = hub.add_user("claude-code", "program").token
        rules = tree / "reviewhub/integrations/claude_code/starter.yaml"
        hub.manage("rules", "import", rules)
        for process in (hub.add_web(wait=False), hub.add_runner()):
            process.kill()
            process.cwd = tree  # daphne imports from its working folder all the same
        yield Hook(hub.start(), token)


class Hook:
    def __init__(self, hub, token):
        self.hub, self.token = hub, token

    def post(self, event):
        """On a new connection, as the command makes."""
        headers = {"Authorization": f"Bearer {self.token}", "X-ReviewHub-Project": PROJECT}
        with closing(HTTPConnection("127.0.0.1", self.hub.port)) as http:
            http.request("POST", "/api/hooks/claude-code?timeout=5", event, headers)
            return http.getresponse().read()

    def command(self, event):
        env = self.hub.env | {"REVIEWHUB_TOKEN": self.token, "CLAUDE_PROJECT_DIR": PROJECT}
        command = [sys.executable, "manage.py", "hook", "claude-code", "--timeout=5"]
        return subprocess.check_output(command, input=event, env=env, cwd=ROOT)


def _milliseconds(send, count):
    """The mean of one session's calls, half of them `Read` and half `git status`."""
    session, taken = str(uuid.uuid4()), []
    for number in range(count):
        read = {"tool_name": "Read", "tool_input": {"file_path": f"{PROJECT}/{uuid.uuid4()}.py"}}
        status = {"tool_name": "Bash", "tool_input": {"command": "git status"}}
        event = {
            "hook_event_name": "PreToolUse",
            "session_id": session,
            "cwd": PROJECT,
            "tool_use_id": f"toolu_{number}",
            **(read if number % 2 else status),
        }
        began = time.perf_counter()
        answer = send(json.dumps(event).encode())
        taken.append(time.perf_counter() - began)
        assert json.loads(answer)["hookSpecificOutput"]["permissionDecision"] == "allow", answer
    return 1000 * mean(taken)
