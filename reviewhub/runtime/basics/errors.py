"""Exceptions that authors raise and catch, and signals that unwind a body."""

import traceback
from pathlib import Path

from reviewhub.runtime.basics.actors import Actor

_PACKAGE = Path(__file__).parent.parent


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
        self._by = _by
        verdict = f"Denied by {_by.name}" if _by else "Denied"
        super().__init__(f"{verdict}: {reason}" if reason else f"{verdict}.")


class Signal(BaseException):
    """Not an Exception, so that `except Exception` in an author's code lets it through."""


class Stop(Signal):
    """Ends the thread as cancelled."""

    _by: Actor | None = None


class Pause(Signal):
    """The thread must wait: for a person, or until a time (seconds since the epoch)."""

    def __init__(self, note: str = "", *, until: float | None = None) -> None:
        super().__init__(note)
        self.note = note
        self.until = until
        self.for_person = until is None

    @classmethod
    def of(cls, pauses: list["Pause"]) -> "Pause":
        """One pause that ends when the first of these does."""
        timed = sorted((p for p in pauses if p.until is not None), key=lambda p: p.until or 0)
        merged = cls(timed[0].note, until=timed[0].until) if timed else cls()
        merged.for_person = any(pause.for_person for pause in pauses)
        return merged


class Failure(Signal):
    """The thread cannot go on, whatever the author's code would do about it."""


class Detached(Signal):
    """This code no longer speaks for the thread and may write nothing more."""


class Fenced(Detached):
    """The thread was cancelled or taken over."""


class StoreLost(Detached):
    """The database failed. The thread goes on later from what was committed."""


def describe(error: BaseException) -> str:
    """The error in one line. Our own messages stand alone; others need their type."""
    if isinstance(error, ToolError | Denied | StateError | DefinitionError | Signal):
        return str(error).strip() or type(error).__name__
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def origin(error: BaseException) -> str:
    """The innermost line of the author's code behind an error, such as `ops.py, line 3`."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        ours = path.is_relative_to(_PACKAGE) and path.parent.name != "agents"
        library = "site-packages" in path.parts and not path.is_relative_to(_PACKAGE)
        standard = path.is_relative_to(Path(traceback.__file__).parent) or not path.is_absolute()
        if not (ours or library or standard):
            return f"{path.name}, line {frame.lineno}"
    return ""
