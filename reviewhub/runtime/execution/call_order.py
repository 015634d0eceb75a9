"""Keeps the calls of one body in a line, when its tasks or threads make several at once.

A replay finds each call by its number, so their order must not depend on how long each one took.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import greenback

from reviewhub.runtime.basics import event_loop

log = logging.getLogger("reviewhub.runtime")

_NOTICEABLE_SECONDS = 0.1


class CallOrder:
    """The task that makes a call keeps the others waiting, until it next awaits something else."""

    def __init__(self) -> None:
        self._lock: asyncio.Lock | None = None
        self._holder: asyncio.Task[Any] | None = None
        self._release: asyncio.Handle | None = None
        self._overlapped = False  # the tasks in line wait for calls that do run side by side

    @contextmanager
    def taken(self, node: str) -> Iterator[None]:
        if not event_loop.can_suspend():  # a call blocks such a loop, which keeps the line too
            yield
            return
        lock = self._lock = self._lock or asyncio.Lock()
        task, began = asyncio.current_task(), time.monotonic()
        if self._holder is not task:
            greenback.await_(lock.acquire())
            self._holder = task
            if time.monotonic() - began > _NOTICEABLE_SECONDS and not self._overlapped:
                advise_parallel(node)
        elif self._release:
            self._release.cancel()
        try:
            yield
        finally:
            self._release = asyncio.get_running_loop().call_soon(self._pass_on, lock)

    def note_overlap(self) -> None:
        self._overlapped = True

    def _pass_on(self, lock: asyncio.Lock) -> None:
        self._holder = None
        lock.release()


@contextmanager
def waiting_in_line(lock: threading.Lock, node: str) -> Iterator[None]:
    """Hold a body's lock, which another of its threads may have."""
    if not lock.acquire(timeout=_NOTICEABLE_SECONDS):
        advise_parallel(node)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def advise_parallel(node: str) -> None:
    log.warning(
        "Calls in the node %r were started together, but run one after another. "
        "Use reviewhub.parallel to run them side by side.",
        node,
    )
