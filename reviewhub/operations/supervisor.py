"""Keeps the web process and the runner alive, and takes them along when it ends."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from reviewhub.core.environment import INSTALLED, PACKAGE
from reviewhub.operations import child

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A process that ends this often in so short a time will not be mended by another start.
CRASHES, CRASH_SECONDS = 5, 20


class KeepsCrashing(Exception):
    pass


class Child:
    def __init__(
        self, environment: dict[str, str], lifeline: int, role: str, *arguments: str
    ) -> None:
        self._environment = environment
        self.role = role
        self._lifeline = lifeline
        self._arguments = arguments
        self._ends: deque[float] = deque(maxlen=CRASHES)
        self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        env = dict(self._environment)
        if not INSTALLED:
            paths = [str(PACKAGE.parent), env.get("PYTHONPATH")]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        # -P keeps files in the current folder from shadowing modules.
        command = [sys.executable, "-P", "-m", child.__name__, str(self._lifeline), self.role]
        return subprocess.Popen(
            [*command, *self._arguments],
            env=env,
            stdin=subprocess.DEVNULL,
            pass_fds=[self._lifeline],
            start_new_session=True,  # Ctrl-C must not reach a tool that is half done
        )

    def revive(self) -> None:
        if (status := self.process.poll()) is None:
            return
        self._ends.append(time.monotonic())
        if len(self._ends) == CRASHES and self._ends[-1] - self._ends[0] < CRASH_SECONDS:
            raise KeepsCrashing(f"The {self.role} process keeps ending; its errors are above.")
        logger.warning("The %s process ended with status %s; starting another", self.role, status)
        self.process = self._start()

    def kill(self) -> None:
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Supervisor:
    """The children run from entering this until leaving it."""

    def __init__(self, port: int, environment: dict[str, str]) -> None:
        self._port, self._environment = port, environment
        self._stops = 0

    def __enter__(self) -> Self:
        for number in STOP_SIGNALS:
            # Under `nohup`, SIGHUP is ignored, and it must stay ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._count_stop)
        lifeline, self._held = os.pipe()
        self._children = [
            Child(self._environment, lifeline, *role)
            for role in (("web", str(self._port)), ("runner",))
        ]
        return self

    def watch(self, until: Callable[[], bool] = lambda: False) -> bool:
        """Restart any child that ends, until the condition holds (True) or a stop is asked for."""
        while not self._stops:
            if until():
                return True
            for each in self._children:
                each.revive()
            time.sleep(0.05)
        return False

    def __exit__(self, *_: object) -> None:
        """Let the children finish what they are doing, unless asked to stop a second time."""
        os.close(self._held)
        patient_until = time.monotonic() + child.DRAIN_SECONDS
        while self._stops < 2 and time.monotonic() < patient_until:
            if all(each.process.poll() is not None for each in self._children):
                break
            time.sleep(0.02)
        for each in self._children:
            each.kill()

    def _count_stop(self, number: int, frame: object) -> None:
        # Only a second Ctrl-C means hurry: make and shells pass on signals that we also get.
        self._stops = self._stops + 1 if number == signal.SIGINT else max(self._stops, 1)
