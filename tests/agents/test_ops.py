import json
import socket

import pytest

from reviewhub.testing import call, run
from tests.agents.helpers import results


@pytest.fixture
def ops(bundled):
    return lambda *turns: run(bundled["ops"], "go", model=[*turns, "done"])


@pytest.fixture
def shell(bundled):
    return bundled["ops"]._tools["run_command"].fn.__globals__["shell"]


@pytest.fixture(params=["sandboxed", "unconfined"])
def either_shell(request, shell, monkeypatch):
    if request.param == "unconfined":
        monkeypatch.setattr(shell, "sandbox", tuple)
    elif not shell.sandbox():
        pytest.skip("bubblewrap does not work here")
    return shell


def command(ops, line):
    return results(ops(call("run_command", command=line)).pending[0].allow_once())[0]


def test_a_push_shows_its_diff_and_its_rollback_undoes_it(ops, workspace):
    path = workspace / "services/checkout.json"
    before = json.loads(path.read_text())
    changes = {"replicas": 5, "canary": False, "log_level": None}
    (card,) = ops(call("push_config", service="checkout", changes=changes)).pending
    assert card.risk == "high"
    assert {'-  "replicas": 2,', '+  "replicas": 5,'} <= set(card.details["diff"].splitlines())
    assert json.loads(path.read_text()) == before
    card.allow_once()
    after = json.loads(path.read_text())
    assert (after["replicas"], after["canary"], "log_level" in after) == (5, False, False)
    undo = json.loads(card.details["rollback"].removeprefix("Push ").removesuffix(" to checkout."))
    ops(call("push_config", service="checkout", changes=undo)).pending[0].allow_once()
    assert json.loads(path.read_text()) == before


def test_a_grant_to_push_covers_one_service(ops):
    services = ("checkout", "checkout", "search")
    t = ops(*(call("push_config", service=s, changes={"n": n}) for n, s in enumerate(services)))
    t.pending[0].allow_session()
    assert [card.arguments["service"] for card in t.pending] == ["search"]


def test_a_file_that_changed_while_waiting_is_asked_about_again(ops, workspace):
    path = workspace / "tmp/big.txt"
    path.write_text("a" * 5000)
    t = ops(call("delete_file", path="tmp/big.txt"))
    path.write_text("b" * 5000)
    t.pending[0].allow_once()
    assert path.exists()
    assert t.pending[0].offers == ["allow_once", "deny"]
    t.pending[0].allow_once()
    assert not path.exists()


@pytest.mark.parametrize("tool", ["read_file", "delete_file", "list_files"])
@pytest.mark.parametrize("path", ["../private", "{home}/private", "link", "up/private", "a\0b"])
def test_no_path_leads_out_of_the_workspace(ops, workspace, tool, path):
    private = workspace.parent / "private"
    private.write_text("hidden")
    (workspace / "link").symlink_to(private)
    (workspace / "up").symlink_to(workspace.parent)
    t = ops(call(tool, path=path.format(home=workspace.parent)), call("list_files"))
    refused, listing = results(t)
    assert refused["is_error"]
    assert "private" not in listing["content"]
    assert private.read_text() == "hidden"


def test_a_config_that_is_a_link_out_is_neither_read_nor_written(ops, workspace):
    outside = workspace.parent / "outside.json"
    outside.write_text("{}")
    (workspace / "services/out.json").symlink_to(outside)
    t = ops(
        call("read_config", service="out"), call("push_config", service="out", changes={"a": 1})
    )
    t.pending[0].allow_once()
    assert all("outside the workspace" in result["content"] for result in results(t))
    assert outside.read_text() == "{}"


@pytest.mark.parametrize("path", ["./.env", "a/../.env", "{workspace}/.env", "link"])
def test_the_gate_sees_one_name_for_one_file(ops, workspace, path):
    (workspace / ".env").write_text("x")
    (workspace / "link").symlink_to(".env")
    t = ops(call("delete_file", path=path.format(workspace=workspace)))
    assert t.pending[0].arguments == {"path": ".env"}


@pytest.mark.parametrize("more", [" && id", "; id", " | wc", "\nid", " $(id)", " > out"])
def test_a_grant_to_run_covers_the_exact_command_only(ops, more):
    t = ops(*(call("run_command", command=line) for line in ("ls", "ls", f"ls{more}")))
    t.pending[0].allow_session()
    assert len(results(t)) == 2
    assert t.pending[0].arguments == {"command": f"ls{more}"}


def test_a_command_works_in_the_workspace_without_the_hubs_environment(
    ops, either_shell, workspace, monkeypatch
):
    monkeypatch.setenv("HUB_SECRET", "hidden")
    result = command(ops, "env; echo made > new.txt; exit 3")
    assert result["content"].startswith("Exit status 3")
    assert "hidden" not in result["content"]
    assert (workspace / "new.txt").read_text() == "made\n"


def test_a_command_is_limited_in_time_and_output(ops, either_shell, monkeypatch):
    assert command(ops, "sleep 600 & echo started")["content"] == "started\n"
    assert command(ops, "yes | head -c 900000")["content"].endswith("900,000 bytes in all.]")
    monkeypatch.setattr(either_shell, "SECONDS", 0.2)
    for endless in ("yes", "exec >&- 2>&-; sleep 600"):
        assert command(ops, endless)["content"].startswith("Stopped after")


def test_the_card_says_whether_a_command_is_confined(ops, either_shell):
    impact = ops(call("run_command", command="ls")).pending[0].details["impact"]
    assert impact.startswith("NOT SANDBOXED") == (not either_shell.sandbox())


def test_the_sandbox_hides_the_data_folder_and_the_network(ops, shell, workspace):
    if not shell.sandbox():
        pytest.skip("bubblewrap does not work here")
    (workspace.parent / "private").write_text("hidden")
    assert "hidden" not in command(ops, f"cat ../private {workspace.parent}/private")["content"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = f"bash -c 'echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        assert "refused" in command(ops, line)["content"]


def test_mail_goes_through_djangos_backend_once_allowed(ops, mailoutbox):
    t = ops(
        call("send_email", to="a@example.com", subject="Hi\nBcc: b@example.com", body="x"),
        call("send_email", to="a@example.com,b@example.com", subject="Hi", body="x"),
        call("send_email", to="a@example.com", subject="Hi", body="你好"),
    )
    assert mailoutbox == []
    t.pending[0].allow_once()
    assert [(message.to, message.body) for message in mailoutbox] == [(["a@example.com"], "你好")]
