"""Turns at SQLite's one write lock.

A writer that finds SQLite locked sleeps and tries again, so with many writers some never get in.
Here the writers of one process form a line, and only the first of each line competes for the file.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from filelock import FileLock

_POLL_SECONDS = 0.001
_FILE_LOCK_SECONDS = 1.0  # the longest wait for the file lock, in case its holder is frozen


class WriterLine:
    def __init__(self, database: str) -> None:
        self._next = FileLock(f"{database}.writer-lock", mode=0o600, thread_local=False)
        self._lock = threading.Lock()
        self._line: deque[threading.Event] = deque()  # the first has the turn
        self._moved_at = 0.0

    def wait_for_turn(self, patience: float) -> bool:
        """Wait however long the line is. False once no writer has got in for `patience` seconds."""
        turn, arrived = threading.Event(), time.monotonic()
        with self._lock:
            self._line.append(turn)
            self._line[0].set()
        try:
            while not turn.wait(max(arrived, self._moved_at) + patience - time.monotonic()):
                if time.monotonic() >= self._moved_at + patience:
                    self._leave(turn)
                    return False
        except BaseException:  # such as Ctrl-C
            self._leave(turn)
            raise
        return True

    def end_turn(self) -> None:
        self._leave(self._line[0])

    def _leave(self, turn: threading.Event) -> None:
        with self._lock:
            self._line.remove(turn)
            if self._line:
                self._line[0].set()

    @contextmanager
    def ahead_of_other_processes(self) -> Iterator[None]:
        """Surrounds the statement that waits for SQLite's lock.

        The process that has just written cannot ask again until this one has got in. Only the order
        depends on this file lock, so a writer that cannot have it goes on without.
        """
        with ExitStack() as stack:
            with suppress(OSError):  # which includes a time-out
                stack.enter_context(self._next.acquire(_FILE_LOCK_SECONDS, _POLL_SECONDS))
            yield
        self._moved_at = time.monotonic()


_making = threading.Lock()
_line_for = cache(WriterLine)


def line_for(database: str) -> WriterLine:
    with _making:
        return _line_for(database)
