"""A child process that a test can stop, kill, freeze and start again."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.waiting import is_listening, wait_until

ROOT = Path(__file__).resolve().parents[2]


def clean_environment():
    """This process's environment, less anything that points at a hub or a model account."""
    ours = ("REVIEWHUB_", "ANTHROPIC_", "DATABASE_URL", "DJANGO_", "PYTEST_", "PYTHONDONTWRITE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return {**kept, "PYTHON_DOTENV_DISABLED": "1"}  # a developer's .env points at those too


class Process:
    """Runs in a process group of its own, with its output in `log`."""

    def __init__(self, command, log, env, port=None, cwd=ROOT):
        self.command = [str(word) for word in command]
        self.log = log
        self.env = env
        self.port = port
        self.url = port and f"http://127.0.0.1:{port}"
        self.cwd = cwd
        self.child = None

    def __enter__(self):
        return self.start(wait=False)

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self.child.pid

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    @property
    def output(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def start(self, wait=True):
        if not self.running:
            with self.log.open("ab") as log:
                self.child = subprocess.Popen(
                    self.command,
                    env=self.env,
                    cwd=self.cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        if wait and self.port:
            self._wait_for(lambda: is_listening(self.port), f"port {self.port}")
        return self

    def wait_for_output(self, text):
        self._wait_for(lambda: text in self.output, repr(text))

    def _wait_for(self, condition, what):
        wait_until(lambda: not self.running or condition(), what, timeout=90)
        assert condition(), f"{self.log.stem} exited before {what}:\n{self.output}"

    def stop(self, number=signal.SIGTERM, timeout=60):
        """Ask it to stop, and return its exit code."""
        if self.running:
            self.child.send_signal(number)
            self.thaw()
        return self.child and self.child.wait(timeout)

    def kill(self):
        if self.running:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.child.wait()

    def restart(self):
        self.stop()
        return self.start()

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)
