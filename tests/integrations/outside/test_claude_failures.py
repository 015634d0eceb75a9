"""A failure before a call blocks it. One after a call must not say that it was blocked."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from reviewhub.integrations.claude_code import setup
from reviewhub.integrations.claude_code.command import AFTER_THE_CALL, ERROR_HEADER
from tests.integrations.outside.test_claude_code import command, event
from tests.support.loopback import serving
from tests.support.processes import ROOT
from tests.support.waiting import free_port

ALLOW = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})


def after(name="PostToolUse", **more):
    return event() | {"hook_event_name": name, **more}


@pytest.mark.parametrize("name", AFTER_THE_CALL)
def test_after_a_call_the_command_only_warns_the_user(desk, name):
    url, token = desk.hub.url, desk.program.token
    runs = [
        command(f"http://127.0.0.1:{free_port()}", token, after(name)),
        command("--no-such-flag", token, after(name)),
        command(url, "", after(name)),
        command(url, "rh_unknown", after(name)),
        command(url, token, after(name, session_id=None)),
        command(url, token, after(name, error="x" * 17_000_000)),
    ]
    for answer in ((502, {}, b""), (200, {}, b"<html>")):
        with serving(lambda _, answer=answer: answer) as proxy:
            runs.append(command(proxy, token, after(name)))
    for done in runs:
        assert (done.returncode, list(json.loads(done.stdout))) == (0, ["systemMessage"])
        assert "The call ran" in done.stdout and "Blocked" not in done.stderr


def test_after_a_call_the_hub_denies_nothing(desk):
    answer = desk.http.post(f"{desk.hub.url}/api/hooks/claude-code", json=after())
    assert (answer.status_code, list(answer.json())) == (200, ["systemMessage"])
    assert ERROR_HEADER not in answer.headers  # a copy of the 0.1 command would exit with 2


def test_only_the_hook_before_a_call_is_set_to_block():
    for settings in (setup.command_settings("http://hub"), setup.http_settings("http://hub")):
        assert settings["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"] == "block"
        for name in AFTER_THE_CALL:
            [hook] = settings["hooks"][name][0]["hooks"]
            assert "onFailure" not in hook and "exit" not in hook.get("command", "")


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "pwsh"])
def test_the_pasted_line_exits_with_2_on_any_failure(tmp_path, shell):
    program = shutil.which(shell) or pytest.skip(f"{shell} is not installed")

    def run(url):
        line = setup.command_settings(url)["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
        assert "||" not in line and "&&" not in line  # which PowerShell 5.1 cannot parse
        env = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": tmp_path, "REVIEWHUB_TOKEN": "rh_x"}
        sent = json.dumps(event())
        done = subprocess.run(
            [program, "-c", line], input=sent, env=env, capture_output=True, text=True
        )
        return done.returncode, done.stdout.strip()

    def install(script):
        (tmp_path / "reviewhub").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "reviewhub").chmod(0o755)

    with serving(lambda _: (200, {}, ALLOW.encode())) as url:
        assert run(url) == (2, "")  # the command is missing
        install("exit 1")
        assert run(url) == (2, "")
        install(f'exec "{sys.executable}" "{ROOT}/manage.py" "$@"')
        assert run(f"{url}/ann's;hub") == (0, ALLOW)
    assert run(url) == (2, "")
