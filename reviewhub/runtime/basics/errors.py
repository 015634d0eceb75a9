"""Exceptions that authors raise and catch, and signals that unwind their code."""

import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reviewhub.runtime.basics.actors import Actor

_PACKAGE = Path(__file__).parents[2]


class DefinitionError(Exception):
    """A mistake in a tool, graph or hook, found before anything runs."""

    def __init__(self, message: str, source: tuple[str, int] | None = None) -> None:
        super().__init__(message)
        self.source = source  # the file and line, if the traceback does not lead there


class StateError(ValueError):
    """A write that the state cannot take."""


class ToolError(Exception):
    """A tool failed. The model gets the message as the call's result."""


class UnknownOutcome(Exception):
    """Raised by a tool that cannot tell whether its effect happened. A person is asked."""


class Denied(Exception):
    """A person, rule or hook said no, or nobody answered in time."""

    def __init__(self, reason: str = "", *, _by: Actor | None = None) -> None:
        self.reason = str(reason)
        verdict = f"Denied by {_by.name}" if _by else "Denied"
        super().__init__(f"{verdict}: {reason}" if reason else f"{verdict}.")


class Signal(BaseException):
    """Not an Exception, so that `except Exception` in an author's code lets it through."""


class Stop(Signal):
    """Ends the thread as cancelled."""


class Pause(Signal):
    """The thread must wait. `ThreadWork.pause` makes one, and notes what it waits for."""

    def __init__(self) -> None:
        self.calls: list[Any] = []  # the ledger's entries that are waiting
        # For the key of each paused call, how many calls with that key had finished. If that
        # number rises, the paused call may have a result to reuse, so it is tried again.
        self.keys: dict[bytes, int] = {}

    @classmethod
    def of_all(cls, pauses: Iterable["Pause"]) -> "Pause":
        joined = cls()
        for pause in pauses:
            joined.calls += pause.calls
            joined.keys = pause.keys | joined.keys
        return joined


class Failure(Signal):
    """The thread cannot go on, whatever the author's code would do about it."""


class Detached(Signal):
    """This code has lost its right to work on the thread, and may write nothing more."""


class Fenced(Detached):
    """The thread was cancelled or taken over."""


class StoreLost(Detached):
    """The database failed. The thread goes on later from what was committed."""


def describe(error: BaseException) -> str:
    """The error in one line. Our own messages stand alone; others need their type."""
    if isinstance(error, ToolError | Denied | StateError | DefinitionError | Signal):
        return str(error).strip() or type(error).__name__
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def traceback_of(error: BaseException) -> str:
    """As Python prints it, without the runtime's own frames above the author's code."""
    link = error.__traceback__
    while link and Path(link.tb_frame.f_code.co_filename).is_relative_to(_PACKAGE / "runtime"):
        link = link.tb_next
    return "".join(traceback.format_exception(type(error), error, link))


def describe_at(error: BaseException) -> str:
    """As `describe`, with the innermost line of the author's code, such as `(ops.py, line 3)`."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        ours = path.is_relative_to(_PACKAGE) and path.parent.name != "agents"
        library = "site-packages" in path.parts and not path.is_relative_to(_PACKAGE)
        standard = path.is_relative_to(Path(traceback.__file__).parent) or not path.is_absolute()
        if not (ours or library or standard):
            return f"{describe(error)} ({path.name}, line {frame.lineno})"
    return describe(error)
