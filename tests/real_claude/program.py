"""Runs the real Claude Code against a scripted API, and reports what the model was told."""

import json
import os
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass

from tests.support.anthropic_server import AnthropicServer, Failure, _Handler
from tests.support.processes import ROOT

PROMPT = "Follow the script."
LONGEST_RUN = 120


def require_isolation():
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        raise RuntimeError("Claude Code may run only with no network. Use `make test-claude-code`.")


class LenientHandler(_Handler):
    """Claude Code uses parts of the API that the hub's own client does not."""

    def refusal(self, data):
        if self.path.split("?")[0] != "/v1/messages":
            return Failure(404, "not_found_error", "Not found")
        self.body = json.loads(data)
        return None


@dataclass
class Run:
    requests: list  # to the API, oldest first
    prompted: list  # the tools about which Claude Code asked its own user

    @property
    def results(self):
        """The text of each tool result in the main conversation."""
        last = [each for each in self.requests if _prompt_is(PROMPT, each)][-1]
        return [_text(block["content"]) for block in _results(last)]

    @property
    def told(self):
        """All that the model read, remarks about hooks included."""
        return json.dumps([request["messages"] for request in self.requests], ensure_ascii=False)


class ClaudeCode:
    """One user's machine: an empty home folder, a project, and a `reviewhub` command."""

    def __init__(self, folder, token, project="site"):
        self.home, self.project, self.bin = folder / "home", folder / project, folder / "bin"
        for each in (self.home / ".claude", self.project, self.bin):
            each.mkdir(parents=True)
        command = self.bin / "reviewhub"
        command.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/manage.py" "$@"\n')
        command.chmod(0o755)
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(folder),
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "REVIEWHUB_TOKEN": token,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def run(self, settings, *turns, flags=(), subagents=None):
        """Each turn is a tool call, or a function that is given the request and returns one.

        `subagents` has the turns of each subagent, by its prompt. Claude Code's own permission
        prompts are all answered yes, so that only the hook can stop a call.
        """
        require_isolation()
        (self.home / ".claude/settings.json").write_text(json.dumps(settings))
        scripts = {PROMPT: turns, **(subagents or {})}

        def answer(request):
            script = next((s for prompt, s in scripts.items() if _prompt_is(prompt, request)), ())
            done = len(_results(request))
            turn = script[done] if done < len(script) else "Done."
            return turn(request) if callable(turn) else turn

        with AnthropicServer(answer) as api:
            api.RequestHandlerClass = LenientHandler
            return Run(api.requests, self._converse(api, flags))

    def _converse(self, api, flags):
        # Without someone to prompt, Claude Code leaves out the tools that ask its user.
        streams = ["--input-format=stream-json", "--output-format=stream-json", "--verbose"]
        command = [os.environ["CLAUDE_CODE"], "-p", *streams, "--permission-prompt-tool=stdio"]
        with subprocess.Popen(
            [*command, "--permission-mode=default", *flags],
            env=self.env | api.env,
            cwd=self.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as child:
            watchdog = threading.Timer(LONGEST_RUN, child.kill)
            watchdog.start()
            try:
                return _play_the_user(child)
            finally:
                watchdog.cancel()
                child.kill()


def _play_the_user(child):
    def send(**message):
        print(json.dumps(message), file=child.stdin, flush=True)

    prompted = []
    send(type="user", message={"role": "user", "content": PROMPT})
    for message in map(json.loads, child.stdout):
        if message["type"] == "result":
            return prompted
        if message["type"] == "control_request":
            asked = message["request"]
            prompted.append(asked["tool_name"])
            yes = {"behavior": "allow", "updatedInput": asked["input"]}
            reply = {"subtype": "success", "request_id": message["request_id"], "response": yes}
            send(type="control_response", response=reply)
    raise AssertionError("Claude Code ended before its turn did.")


def _prompt_is(prompt, request):
    return bool(request.get("tools")) and prompt in _text(request["messages"][0]["content"])


def _results(request):
    contents = (m["content"] for m in request["messages"] if isinstance(m["content"], list))
    return [block for content in contents for block in content if block["type"] == "tool_result"]


def _text(content):
    return content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)
