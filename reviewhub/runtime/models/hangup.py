"""Lets one OS thread end a model's stream that another is reading."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from reviewhub.runtime.models.interface import ModelError

_current: ContextVar["Hangup | None"] = ContextVar("reviewhub_hangup", default=None)


class HungUp(ModelError):
    """The stream was closed, because its thread was cancelled or taken over."""


class Hangup:
    def __init__(self) -> None:
        self.requested = False
        self._lock = threading.Lock()
        self._close: Callable[[], None] | None = None

    @staticmethod
    def current() -> "Hangup":
        return _current.get() or Hangup()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Make it the `current` one, for the model call inside."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def request(self) -> None:
        with self._lock:
            self.requested = True
            if self._close:
                self._close()

    def check(self) -> None:
        if self.requested:
            raise HungUp("The model's reply was no longer wanted.")

    @contextmanager
    def closing_with(self, close: Callable[[], None]) -> Iterator[None]:
        """Inside, a request calls `close`, which must wake a reader that is waiting for data."""
        self._close = close
        try:
            yield
        finally:
            with self._lock:
                self._close = None
