"""A session's project is fixed by its first call."""

import json
import subprocess
import sys
from dataclasses import replace
from urllib.parse import quote

import pytest

from reviewhub.integrations.claude_code.command import PROJECT_HEADER
from reviewhub.integrations.outside import actions, gate_inputs
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.runtime.gate.paths import Place
from tests.integrations.outside.test_claude_code import event
from tests.support.processes import ROOT

SENT = actions.Submission("aap", "", "", "s", "list", {}, 60, starts_later=True)


def note(cwd, session="s1"):
    return event("TaskGet", session, taskId="1") | {"cwd": cwd}


def send(desk, cwd, project="", session="s1"):
    headers = {"Authorization": f"Bearer {desk.program.token}", PROJECT_HEADER: quote(project)}
    url = f"{desk.hub.url}/api/hooks/claude-code"
    desk.http.post(url, json=note(cwd, session), headers=headers)


def projects(desk):
    """As the trail has them, which leaves out a project that is the call's `cwd`."""
    return [each["detail"].get("project") for each in desk.story()]


def test_the_first_cwd_is_the_project_of_that_session_alone(desk):
    send(desk, "/srv/site")
    send(desk, "/srv/site/web")
    send(desk, "/etc", project="/etc")
    send(desk, "/srv/site/web", session="s2")
    assert projects(desk) == [None, "/srv/site", "/srv/site", None]


def test_the_command_sends_claude_codes_project(desk):
    folder = "/srv/café 日本/100%25\n"
    subprocess.run(
        [sys.executable, "manage.py", "hook", "claude-code", "--url", desk.hub.url],
        input=json.dumps(note(f"{folder}/web")).encode(),
        env={"REVIEWHUB_TOKEN": desk.program.token, "CLAUDE_PROJECT_DIR": folder},
        cwd=ROOT,
        check=True,
    )
    assert projects(desk) == [folder]


@pytest.mark.parametrize(
    ("cwd", "sent", "project"),
    [
        (r"C:\Zoë\web", r"C:\Zoë", r"C:\Zoë"),
        (r"C:\Zoë\web", "C:/Zoë", r"C:\Zoë"),
        (r"C:\Zoë\web", "/c/Zoë", r"C:\Zoë"),
        (r"\\nas\site\web", "//nas/site", r"\\nas\site"),
        (r"C:\Zoë\web", "/tmp", None),
        ("/c/site/web", "/c/site", "/c/site"),
        ("/srv/site", "..", None),
        ("/srv/site", "/srv/\0", "/srv/\\x00"),
    ],
)
def test_the_project_is_spelt_like_the_cwd(desk, cwd, sent, project):
    send(desk, cwd, sent)
    assert projects(desk) == [project]


def test_the_approval_protocol_has_projects_too(desk):
    desk.rule("allow", tool="refund")
    for session in ({"session_id": "one"}, {}):
        for cwd in ("/srv/site", "/srv/site/web"):
            desk.ask(context={"cwd": cwd, **session})
    assert projects(desk) == [None, "/srv/site", None, None]


def call_in(program, cwd):
    return actions.propose(program, replace(SENT, key=cwd, details={"cwd": cwd}))[0]


def test_the_gate_and_the_card_keep_the_project_after_the_first_call_is_forgotten(program):
    first, _ = call_in(program, "/srv/site"), call_in(program, "/srv/site/web")
    first.delete()
    call = call_in(program, "/etc")
    assert gate_inputs.policy(call).place == Place("/etc", project="/srv/site")
    assert call.request.project == "/srv/site"


def test_a_session_from_version_0_1_keeps_its_first_cwd(program):
    call_in(program, "/srv/site")
    call_in(program, "/srv/site/web")
    OutsideCall.objects.update(project="")
    assert gate_inputs.policy(OutsideCall.objects.latest("pk")).place == Place("/srv/site/web")
    assert call_in(program, "/etc").project == "/srv/site"


def test_of_two_first_calls_at_once_the_one_that_commits_first_fixes_it(program, monkeypatch):
    judge = actions.judge

    def overtaken(*inputs):
        monkeypatch.undo()
        call_in(program, "/srv/site")
        return judge(*inputs)

    monkeypatch.setattr(actions, "judge", overtaken)
    assert call_in(program, "/etc").project == "/srv/site"
