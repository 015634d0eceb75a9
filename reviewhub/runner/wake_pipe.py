"""On SQLite, a named pipe by which any process tells the runner that a thread is ready.

The runner sleeps on it. Polling the database often enough to be as quick would keep it awake.
"""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from django.db import connection, transaction

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.01


def _path() -> str:
    return f"{connection.settings_dict['NAME']}.wake"


def tell_runner(**_: object) -> None:
    """Wake the runner when the caller's transaction commits."""
    transaction.on_commit(_write)


def _write() -> None:
    # It fails if no runner is up, or if the pipe is full of wake-ups already.
    with suppress(OSError):
        pipe = os.open(_path(), os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(pipe, b".")
        finally:
            os.close(pipe)


def listen(on_work: Callable[[], None], stopping: threading.Event) -> None:
    """For the one runner that has the database's lock."""
    pipe = _make()
    while not stopping.is_set():
        on_work()
        if pipe is None:
            stopping.wait(_POLL_SECONDS)
        else:
            os.read(pipe, 65536)


def _make() -> int | None:
    try:
        remove()
        os.mkfifo(_path(), 0o600)
        # For writing too, or a read would return at once whenever nobody else has it open.
        return os.open(_path(), os.O_RDWR)
    except OSError as error:  # some file systems have no pipes
        log.info("The runner will poll for work, since it cannot make a named pipe: %s", error)
        return None


def remove() -> None:
    with suppress(OSError):
        os.unlink(_path())
