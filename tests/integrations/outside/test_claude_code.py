"""Events are built from PreToolUseHookInput and its kin in @anthropic-ai/claude-agent-sdk 0.3."""

import json
import subprocess
import sys
import uuid
from contextlib import closing
from http.client import HTTPConnection

import pytest
from django.utils.html import strip_tags

from reviewhub.accounts.models import Team, User
from reviewhub.approvals.actions import import_rules
from reviewhub.integrations.claude_code import setup
from tests.integrations.outside.test_crowd import session_of
from tests.support.loopback import serving
from tests.support.processes import ROOT
from tests.support.waiting import free_port, wait_until

pytestmark = pytest.mark.sqlite  # test_requests.py has outside calls on PostgreSQL

EXAMPLES = ROOT / "examples/claude-code"
CWD = "/home/ann/site"


def event(tool="Bash", session="s1", **arguments):
    return {
        "session_id": session,
        "transcript_path": f"/home/ann/.claude/projects/site/{session}.jsonl",
        "cwd": CWD,
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": arguments or {"command": "make deploy", "description": "Deploy"},
        "tool_use_id": f"toolu_{uuid.uuid4().hex}",
    }


def post(desk, sent, token=None, query=""):
    answer = desk.http.post(
        f"{desk.hub.url}/api/hooks/claude-code{query}",
        content=sent if isinstance(sent, str) else json.dumps(sent),
        headers={"Authorization": f"Bearer {token or desk.program.token}"},
    )
    assert answer.status_code == 200
    return answer.json().get("hookSpecificOutput")


def decided(desk, sent, decision="allow_once", **fields):
    waiting = desk.threads.submit(post, desk, sent)
    desk.api.decide(desk.api.wait_for_request(), decision, **fields)
    return waiting.result()


def asks(desk, sent):
    waiting = desk.threads.submit(post, desk, sent)
    wait_until(lambda: waiting.done() or desk.api.pending())
    if waiting.done():
        assert waiting.result()["permissionDecision"] == "allow"
        return False
    desk.api.decide(desk.api.pending()[0], "deny")
    return waiting.result()["permissionDecision"] == "deny"


def command(url, token, sent, *python):
    return subprocess.run(
        [sys.executable, *python, "manage.py", "hook", "claude-code", "--url", url],
        input=sent if isinstance(sent, str) else json.dumps(sent),
        env={"REVIEWHUB_TOKEN": token},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )


def test_a_yes_and_a_no_reach_claude_code_and_outcomes_reach_the_trail(desk):
    sent = event()
    assert decided(desk, sent, reason="Go ahead.") == {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow",
        "permissionDecisionReason": f"Allowed in ReviewHub by {desk.admin.name}. Go ahead.",
    }
    after = sent | {"hook_event_name": "PostToolUseFailure", "error": "Exit code 2\ud800"}
    assert post(desk, after) is None
    assert desk.told()[-2:] == [("call.started", "person"), ("call.failed", "program")]

    refused = decided(desk, sent, "deny", reason="Not twice.")
    assert refused["permissionDecision"] == "deny"
    assert "Not twice." in refused["permissionDecisionReason"]


def test_the_example_event_becomes_a_card_with_a_diff(desk):
    waiting = desk.threads.submit(
        command, desk.hub.url, desk.program.token, (EXAMPLES / "edit.json").read_text()
    )
    card = desk.api.wait_for_request()
    cookie = desk.hub.call(session_of, desk.admin.name)
    page = desk.http.get(f"{desk.hub.url}/requests/{card['id']}/", headers={"Cookie": cookie}).text
    assert "+DEBUG = False" in strip_tags(page) and "example-session" in page
    desk.api.decide(card)
    assert '"permissionDecision": "allow"' in waiting.result().stdout


def test_a_session_grant_covers_the_exact_command_only(desk):
    decided(desk, event(), "allow_session")
    assert not asks(desk, event(command="make deploy", description="Again", timeout=9000))
    assert asks(desk, event(command="make deploy; rm -rf ~"))
    assert asks(desk, event(command="make deploy", dangerouslyDisableSandbox=True))
    assert asks(desk, event(session="s2"))
    decided(desk, event("Write", file_path="a.py", content="a"), "allow_session")
    assert not asks(desk, event("Write", file_path="b.py", content="b"))


def test_an_edit_is_handed_back_once_the_rules_have_seen_it(desk):
    desk.rule("deny", tool="Bash", condition='shell_runs(args.command, ["rm"])')
    desk.rule("ask", tool="Bash", condition='args.command == "make all"', approvals=2)
    edited = decided(desk, event(command="make"), arguments={"command": "make test"})
    assert edited["updatedInput"] == {"command": "make test"}
    edited = decided(desk, event(command="make"), arguments={"command": "rm x"})
    assert edited["permissionDecision"] == "deny"

    waiting = desk.threads.submit(post, desk, event(command="make"))
    desk.api.decide(desk.api.wait_for_request(), arguments={"command": "make all"})
    again = desk.api.wait_for_request()
    assert again["note"].startswith("The arguments were edited")
    for person in (desk.admin, desk.add("bo", "reviewer")):
        assert not waiting.done()
        person.api.decide(again)
    assert waiting.result()["updatedInput"] == again["arguments"] == {"command": "make all"}


def test_every_refusal_is_a_200_that_denies(desk):
    changes = [
        *({name: None} for name in ("session_id", "tool_name", "tool_input", "tool_use_id")),
        *({"hook_event_name": name} for name in ("Stop", [])),
        {"tool_name": "\ud800"},
        {"cwd": "\ud800"},
        {"tool_input": {"content": "\ud800"}},
        {"tool_input": {"content": "x" * 5_000_000}},
        {"tool_input": {"content": "x" * 17_000_000}},
    ]
    answers = [post(desk, event() | change) for change in changes]
    answers += [post(desk, text) for text in ("", "{", "[]")]
    answers += [post(desk, event(), token) for token in ("rh_unknown", desk.admin.token)]
    answers += [post(desk, event(), query=f"/?timeout={seconds}") for seconds in ("x", 0, 1)]
    assert {answer["permissionDecision"] for answer in answers} == {"deny"}
    assert not [a for a in answers if "went wrong" in a["permissionDecisionReason"]]
    [request] = desk.api.items("/requests")
    assert request["status"] == "expired"


def test_the_card_goes_when_claude_code_hangs_up(desk):
    headers = {"Authorization": f"Bearer {desk.program.token}"}
    with closing(HTTPConnection("127.0.0.1", desk.hub.port)) as http:
        http.request("POST", "/api/hooks/claude-code", json.dumps(event()), headers)
        desk.api.wait_for_request()
    wait_until(lambda: ("request.cancelled", "program") in desk.told())


def add_starter_rules(name, slug):
    user, team = User.objects.get(username=name), Team.objects.get(slug=slug)
    import_rules(user, setup.starter_rules(), team, keep=True)


def test_the_starter_rules_pass_plain_reads_and_nothing_else(desk):
    desk.hub.call(add_starter_rules, desk.admin.name, desk.team)
    plain = [
        event("Read", file_path=f"{CWD}/src/app.py"),
        event("Grep", pattern="TODO"),
        event("Grep", pattern="TODO", path="src", glob="*.py"),
        event("Glob", pattern="**/*.{py,js}"),
        event(command="git status --short && ls -la"),
        event(command="git diff"),
    ]
    others = [
        event("Read", file_path=f"{CWD}/.env"),
        event("Read", file_path=f"{CWD}/../notes.txt"),
        event("Grep", pattern="KEY", path="/etc"),
        event("Grep", pattern="KEY", glob=".env*"),
        event("Glob", pattern="/etc/*"),
        event("Edit", file_path=f"{CWD}/a.py", old_string="a", new_string="b"),
        event(command="ls > a.py"),
        event(command="ls $(make deploy)"),
        event(command="git diff --output=a.py"),
    ]
    assert [sent["tool_input"] for sent in plain if asks(desk, sent)] == []
    assert [sent["tool_input"] for sent in others if not asks(desk, sent)] == []
    desk.halt()
    assert not asks(desk, plain[0])


def test_the_command_passes_decisions_on_with_the_standard_library_alone(desk):
    desk.rule("allow", tool="Bash")
    desk.rule("deny", tool="Write")
    for sent, decision in ((event(), "allow"), (event("Write", content=""), "deny")):
        done = command(desk.hub.url, desk.program.token, sent, "-S")  # no site-packages
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == decision


def test_the_command_blocks_on_any_failure(desk):
    url, token = desk.hub.url, desk.program.token
    runs = [
        command(f"http://127.0.0.1:{free_port()}", token, event()),
        command("nowhere", token, event()),
        command(url, "", event()),
        command(url, "rh_unknown", event()),
        command(url, token, "{"),
    ]
    for answer in ((502, {}, b""), (200, {}, b"<html>"), (200, {}, b"{}")):
        with serving(lambda _, answer=answer: answer) as proxy:
            runs.append(command(proxy, token, event()))
    for done in runs:
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith("Blocked") and token not in done.stderr
