"""Pausing for a signal or for a time, with no card and no worker: `wait_for` and `sleep`."""

import math
from datetime import UTC, datetime
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import CLOCK
from reviewhub.runtime.basics.errors import Pause
from reviewhub.runtime.basics.names import check_signal_name
from reviewhub.runtime.execution.bodies import from_body
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Call

_LONGEST_SECONDS = 100 * 365 * 86_400


def wait_for(name: str, timeout: float | None = None) -> Any:
    """Return the value of the next signal of this name. One that came early has been kept.

    Raises TimeoutError if none has come after `timeout` seconds.
    """
    try:
        check_signal_name(name)
    except Invalid as refusal:
        raise ValueError(refusal.message) from None
    if timeout is not None:
        _check_seconds("The timeout of wait_for", timeout)

    def operation(caller: Caller, path: str) -> Any:
        work, call = caller.work, caller.entry(path, "signal", name, {})
        if not call.finished:
            _wait(work, call, timeout)
            with work.transaction():  # so that a signal is never taken and then lost
                if signal := work.store.take_signal(name):
                    call.author = signal.sender
                    work.finish(call, "done", signal.value)
                else:
                    call.author = CLOCK
                    work.finish(call, "failed", f"The signal {name!r} did not come in time.")
        if call.status == "done":
            return codec.copy(call.result)
        error = TimeoutError(call.result)
        work.origin(error).call = call
        raise error

    return from_body("wait_for", operation)


def sleep(seconds: float) -> None:
    """Return once this time has passed, whatever becomes of the runner meanwhile."""
    _check_seconds("The time to sleep", seconds)

    def operation(caller: Caller, path: str) -> None:
        call = caller.entry(path, "sleep", "sleep", {})
        if not call.finished:
            _wait(caller.work, call, seconds)
            call.author = CLOCK
            caller.work.finish(call, "done", None)

    from_body("sleep", operation)


def _check_seconds(what: str, seconds: object) -> None:
    # A time in the past is fine: `sleep(due - time.time())` gives one on a replay.
    if not isinstance(seconds, int | float) or math.isnan(seconds) or seconds > _LONGEST_SECONDS:
        raise ValueError(f"{what} must be a number of seconds, up to a century, not {seconds!r}.")


def _wait(work: ThreadWork, call: Call, seconds: float | None) -> None:
    """The end of the wait is fixed the first time, so that a replay does not put it off."""
    if call.status == "new":
        call.status = "waiting"
        call.notes.until = None if seconds is None else work.store.now() + max(seconds, 0)
        work.save(call)
    if _is_waiting(work, call):
        raise _pause_for(work, call)


def _is_waiting(work: ThreadWork, call: Call) -> bool:
    """Whether the card, signal or time that this entry waits for has yet to come."""
    if call.kind not in ("signal", "sleep"):
        return call.request is not None and call.request.status == "pending"
    if call.notes.until is not None and call.notes.until <= work.store.now():
        return False
    return call.kind == "sleep" or not work.store.has_signal(call.name)


def _pause_for(work: ThreadWork, call: Call) -> Pause:
    until = call.notes.until
    when = f" until {datetime.fromtimestamp(until, UTC):%Y-%m-%d %H:%M:%S} UTC" if until else ""
    match call.kind:
        case "sleep":
            return work.pause(call, until, f"It sleeps{when}.", "sleep")
        case "signal":
            return work.pause(call, until, f"It waits for the signal {call.name}{when}.", "signal")
    return work.pause(call)


def only_inside(work: ThreadWork, call: Call, pause: Pause) -> bool:
    """Whether the entries inside this call are enough to tell when its body could get further."""

    def is_inside(each: Call | None) -> bool:
        wait = work.waits.get(each)
        if each is None or wait is None or wait.kind in ("delay", "same_key"):
            return False
        return each.checkpoint == call.checkpoint and each.path.startswith(f"{call.path}/")

    return bool(pause.calls) and all(map(is_inside, pause.calls))


def pause_if_nothing_came(work: ThreadWork, inside: list[Call]) -> None:
    """Spare a body the run that would only get as far as the same cards, signals and sleeps."""
    waiting = [each for each in inside if each.status in ("waiting", "unknown")]
    if waiting and all(_is_waiting(work, each) for each in waiting):
        raise Pause.of_all([_pause_for(work, each) for each in waiting])
