"""The hub's data folder is a small tmpfs, in a sandbox that its two processes share."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.chaos.bank import READY, Bank
from tests.support.plugin import missing
from tests.support.processes import Process
from tests.support.waiting import wait_until

pytestmark = pytest.mark.sqlite

DISK_BYTES = 16 * 2**20
SANDBOX = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", DISK_BYTES, "--tmpfs"]
SCRIPT = """
    cp "$1"/home/* "$REVIEWHUB_HOME"; echo $$ > "$1"/pid
    "$0" manage.py runner & exec "$0" -m daphne -p "$2" reviewhub.asgi:application
"""


def test_a_full_disk_fails_the_write_says_so_and_loses_nothing():
    with Bank("sqlite") as hub:
        disk = hub.folder / "disk"
        disk.mkdir()
        trial = [*map(str, SANDBOX), disk, "true"]
        if not shutil.which("bwrap") or subprocess.run(trial).returncode:
            missing("bwrap")
        api = hub.add_user("ann", "lead").api
        command = [*SANDBOX, disk, "sh", "-c", SCRIPT, sys.executable, hub.folder, hub.port]
        env = {**hub.env, "REVIEWHUB_HOME": str(disk)}
        with Process(command, hub.folder / "sandbox.log", env, hub.port) as sandbox:
            sandbox.start().wait_for_output(READY)
            pid = (hub.folder / "pid").read_text().strip()
            ballast = Path(f"/proc/{pid}/root{disk}/ballast")
            request = api.wait_for_request(api.start("batch", {"invoices": ["asked"]}, id="asked"))
            hub.hold(api, "midway")

            with suppress(OSError), ballast.open("wb", buffering=0) as file:
                for _ in range(DISK_BYTES // 4096):
                    file.write(bytes(4096))
            # What is left of the write-ahead log's last page may still take a small write.
            wait_until(lambda: "The heartbeat failed: database or disk is full" in sandbox.output)
            decision = f"/requests/{request['id']}/decision"
            reply = api.post(decision, json={"decision": "allow_once"})
            assert (reply.status_code, reply.json()["error"]) == (507, "disk_full")
            hub.release("midway")
            sandbox.wait_for_output("Interrupted: OperationalError: database or disk is full")
            assert [each["id"] for each in api.pending()] == [request["id"]]
            assert hub.effects("asked") == []

            ballast.unlink()
            assert api.wait_for_status("midway")["state"]["results"] == ["midway went out"]
            api.decide(request)
            api.wait_for_status("asked")
            assert [len(hub.effects(ref)) for ref in ("asked", "midway")] == [1, 1]
