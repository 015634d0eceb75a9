"""What it means for a thread when a signal or an error comes out of its graph."""

from math import inf

from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, describe, describe_at
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.hooks import HookFailed, fire_all
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.models.interface import ModelError
from reviewhub.runtime.storage.records import Outcome

ENDINGS = (Pause, Stop, Failure, Exception)  # all but Detached, after which nothing may be written
AFTER_FAILURE = "on_stop.failed"  # how the ledger paths of the hooks that hear of a failure begin


def outcome_of(work: ThreadWork, ending: BaseException) -> Outcome:
    match ending:
        case Pause():
            waits = work.waits.values()
            first = min(waits, key=lambda each: (each.until or inf, not each.note), default=None)
            if first is None:
                return Outcome("waiting")
            delayed = all(each.kind == "delay" for each in waits)
            return Outcome("queued" if delayed else "waiting", first.note, first.until)
        case Stop() | Denied():
            return Outcome(
                "cancelled", describe(ending), author=work.origin(ending).author or RUNNER
            )
    if not isinstance(ending, ModelError | Failure):
        work.log_failure("The thread", ending)
    if not isinstance(ending, Failure):
        ledger.reopen_causes(work, ending)
    return Outcome("failed", explain(work, ending))


def explain(work: ThreadWork, error: BaseException) -> str:
    """A node's failure, with the node's name and the author's line."""
    if isinstance(error, ModelError | HookFailed | Failure):
        return str(error)
    node = work.origin(error).node
    return f"The node {node!r} failed: {describe_at(error)}" if node else describe_at(error)


def tell_of_failure(caller: Caller, error: BaseException) -> None:
    """Run the `on_stop` hooks. Their writes are dropped, since a retry starts from this state."""
    if not any(hook.event == "on_stop" for hook in caller.step.hooks):
        return
    work, count = caller.work, caller.entry(AFTER_FAILURE, "retry", "", {})
    work.ended = "failed"
    why = work.thread.secrets.mask(explain(work, error))
    fire_all("on_stop", caller, tag=f".failed.{count.attempts}", keep_going=True, stopped=why)
    # Committed with the failure. After a crash before that, the hooks find their calls made.
    count.attempts += 1
    work.finish(count, "done", None)


def tell_of_cancel(caller: Caller, why: str) -> None:
    """Run the `on_stop` hooks. After a cancel nothing starts or is written, so they only look."""
    caller.work.ended = "cancelled"
    fire_all("on_stop", caller, keep_going=True, stopped=why)
