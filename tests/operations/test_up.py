"""`up`, from a checkout and from an installed wheel."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import venv
import zipfile

import httpx2
import pytest

from tests.operations.helpers import AGENTS, payments, printed_password, sign_in
from tests.support.client import Api
from tests.support.plugin import missing
from tests.support.processes import ROOT, Process, clean_environment
from tests.support.waiting import free_port, is_listening, wait_until

pytestmark = pytest.mark.sqlite
READY = "Press Ctrl-C to stop"


def living():
    """Each process that is not a zombie: {pid: (parent, command)}."""
    ps = shutil.which("ps") or missing("ps")
    table = subprocess.check_output([ps, "-Awwo", "pid=,ppid=,stat=,args="], text=True)
    rows = [line.split(None, 3) for line in table.splitlines()]
    return {int(row[0]): (int(row[1]), row[-1]) for row in rows if not row[2].startswith("Z")}


def children(process):
    return {pid: args for pid, (parent, args) in living().items() if parent == process.pid}


def test_up_starts_a_hub_revives_its_runner_and_stops_whole(make_hub):
    hub = make_hub(AGENTS, migrated=False)
    up = hub.spawn("up", "manage.py", "up", "--port", hub.port, env={"REVIEWHUB_URL": ""})
    up.wait_for_output(READY)
    assert hub.url in up.output
    assert "ANTHROPIC_API_KEY is not set" in up.output
    with httpx2.Client(base_url=hub.url, trust_env=False) as http:
        assert sign_in(http, "admin", printed_password(up.output)).status_code == 302
    assert "already running" in hub.manage("up", "--port", 0, check=False).stderr

    api = hub.add_user("ann").api
    (runner,) = [pid for pid, command in children(up).items() if command.endswith("runner")]
    os.kill(runner, signal.SIGKILL)
    thread = api.start("payer", {"to": "Bo"})
    request = api.wait_for_request(thread)
    assert "ran once when allowed" in hub.manage("doctor").stdout

    started = children(up)
    assert up.stop(signal.SIGINT) == 0
    assert len(started) == 2
    assert not started.keys() & living().keys()

    up.log.unlink()
    up.start().wait_for_output(READY)
    assert "Password:" not in up.output
    api.decide(request)
    api.wait_for_status(thread)
    assert payments(hub) == ["'Bo'"]

    started = children(up)
    up.stop(signal.SIGKILL)
    wait_until(lambda: not started.keys() & living().keys(), "the orphans to end")
    assert not is_listening(hub.port)


def test_a_busy_port_is_a_clear_error(make_hub):
    hub = make_hub()
    with socket.create_server(("127.0.0.1", hub.port)):
        done = hub.manage("up", "--port", hub.port, check=False)
    assert done.returncode == 1
    assert f"Port {hub.port} is already in use" in done.stderr


def install_wheel(folder):
    """Build the wheel and install it in a new environment that borrows our dependencies."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    venv.create(folder / "venv", symlinks=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [folder / "venv/bin/python", "-m", "pip", "install", "--no-deps", "--no-index", wheel]
    subprocess.run(pip, cwd=folder, check=True, capture_output=True)
    return wheel, folder / "venv/bin/reviewhub"


def test_the_installed_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    wheel, reviewhub = install_wheel(tmp_path)
    with zipfile.ZipFile(wheel) as files:
        top_level = {name.partition("/")[0] for name in files.namelist()}
    assert {name for name in top_level if not name.endswith(".dist-info")} == {"reviewhub"}

    env = {**clean_environment(), "HOME": str(tmp_path), "XDG_DATA_HOME": "", "PYTHONPATH": ""}
    port = free_port()
    command = [reviewhub, "up", "--demo", "--port", port]
    with Process(command, tmp_path / "up.log", env, port, cwd=tmp_path) as up:
        up.wait_for_output(READY)
        assert f"Data is kept in {tmp_path.resolve()}" in up.output
        with httpx2.Client(base_url=up.url, trust_env=False) as http:
            sign_in(http, "admin", printed_password(up.output))
            token = subprocess.check_output([reviewhub, "token", "admin"], env=env, text=True)
            with Api(up.url, token.strip()) as api:
                request = api.wait_for_request("demo-delete")
                assert request["tool"] in http.get("/").text
                assert http.get("/static/js/app.js").status_code == 200
                (doomed,) = tmp_path.glob(f"**/workspace/{request['arguments']['path']}")
                api.decide(request)
                api.wait_for_status("demo-delete")
                assert not doomed.exists()
        assert up.stop() == 0, up.output


def test_a_command_run_before_migrate_says_so_in_one_line(make_hub):
    done = make_hub(migrated=False).manage("token", "ann", check=False)
    assert done.stderr == "The database is empty or out of date. Run `migrate` or `up` first.\n"


def test_a_command_whose_reader_has_gone_ends_without_a_traceback(make_hub):
    hub = make_hub()
    hub.manage("adduser", "ann", "--role", "lead")  # so that there is an event to export
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        for command, unbuffered in [
            ("audit verify", ""),
            ("audit verify", "1"),
            ("audit export", ""),
            ("erase --matching=123456 --dry-run", "1"),
        ]:
            done = subprocess.run(
                [sys.executable, "manage.py", *command.split()],
                env={**hub.env, "PYTHONUNBUFFERED": unbuffered},
                cwd=ROOT,
                stdout=pipe,
                stderr=subprocess.PIPE,
                text=True,
            )
            assert (done.returncode, done.stderr) == (1, "")
