"""Runs a shell command, in a bubblewrap sandbox where one can be made."""

import os
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

SECONDS = 30
MAX_BYTES = 20_000
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
# Not all of /usr: applications and their secrets are often installed in /usr/src or /usr/local.
SYSTEM = (
    *("/bin", "/lib", "/lib64", "/etc/alternatives"),
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share"),
)


@cache
def sandbox() -> tuple[str, ...]:
    """The bubblewrap command line, or nothing if it is missing or this host forbids it."""
    if not (bwrap := shutil.which("bwrap")):
        return ()
    line = [bwrap, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    for folder in SYSTEM:
        line += ["--ro-bind-try", folder, folder]
    line += ["--dev", "/dev", "--tmpfs", "/tmp"]
    trial = subprocess.run([*line, "true"], env=ENVIRONMENT, capture_output=True, check=False)
    return tuple(line) if trial.returncode == 0 else ()


def confinement() -> str:
    if sandbox():
        return (
            "Runs in a bubblewrap sandbox with no network. It can change or delete anything in "
            "the workspace, and read the system's programs but none of the hub's other files. "
            f"It is stopped after {SECONDS} seconds. Memory and disk use are not limited."
        )
    return (
        "NOT SANDBOXED: bubblewrap is not available here. The command starts in the workspace "
        "but can use the network, and read or change whatever the hub's own account can, the "
        f"hub's database and keys included. It is stopped after {SECONDS} seconds, but a process "
        "that it detaches is not."
    )


def run(command: str, folder: Path) -> tuple[int | None, str]:
    """The exit status, or None if time ran out, and the output."""
    line, home = ["/bin/sh", "-c", command], str(folder)
    if sandbox():
        home = "/workspace"
        line = [*sandbox(), "--bind", str(folder), home, "--chdir", home, *line]
    with subprocess.Popen(
        line,
        cwd=folder,
        env={**ENVIRONMENT, "HOME": home},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output = _output(process, time.monotonic() + SECONDS)
            return process.poll(), output
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _output(process: "subprocess.Popen[bytes]", deadline: float) -> str:
    assert process.stdout is not None
    kept, total = b"", 0
    poller = select.poll()
    poller.register(process.stdout, select.POLLIN)
    while time.monotonic() < deadline:
        ended = process.poll() is not None
        ready = poller.poll(0 if ended else 50)
        if ready and (data := os.read(process.stdout.fileno(), 65_536)):
            kept, total = (kept + data)[:MAX_BYTES], total + len(data)
        elif ended:
            break
        elif ready:  # it closed its output and has yet to exit
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
    text = kept.decode(errors="replace")
    return f"{text}\n[Cut: {total:,} bytes in all.]" if total > MAX_BYTES else text
