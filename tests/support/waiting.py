"""Small helpers for tests that involve other threads and processes."""

import secrets
import socket
import time
from contextlib import suppress


def wait_until(condition, what="", timeout=30):
    """Return the first true value of `condition()`, or fail."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or condition}; last saw {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def free_port():
    """A port below the range that outgoing connections draw on, so it stays free to restart on."""
    while True:
        port = 12_000 + secrets.randbelow(20_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
