"""What code that an agent file calls, such as `mcp_tools`, can tell the loader."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event

log = logging.getLogger("reviewhub.runtime")


@dataclass
class LoadNotes:
    warnings: list[str] = field(default_factory=list)
    # Each is set when a server that was down is back, so that the file is loaded again.
    read_again: list[Event] = field(default_factory=list)


_current: ContextVar[LoadNotes | None] = ContextVar("reviewhub_load_notes", default=None)


@contextmanager
def taking(notes: LoadNotes) -> Iterator[None]:
    token = _current.set(notes)
    try:
        yield
    finally:
        _current.reset(token)


def current() -> LoadNotes | None:
    """None where no hub is loading the file, as in a test."""
    return _current.get()


def warn(message: str) -> None:
    if notes := current():
        notes.warnings.append(message)
    else:
        log.warning("%s", message)
