"""What it means for a thread when a signal or an error comes out of its graph."""

from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, describe, describe_at
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.hooks import HookFailed
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.models.interface import ModelError
from reviewhub.runtime.storage.records import Outcome

ENDINGS = (Pause, Stop, Failure, Exception)  # all but Detached, after which nothing may be written


def outcome_of(work: ThreadWork, ending: BaseException) -> Outcome:
    match ending:
        case Pause():
            timers = [wait for wait in work.waits.values() if wait.until]
            until, note = min(timers, default=(None, ""))
            for_person = len(timers) < len(work.waits) or not timers
            return Outcome("waiting" if for_person else "queued", note, until)
        case Stop() | Denied():
            return Outcome(
                "cancelled", describe(ending), author=work.origin(ending).author or RUNNER
            )
        case Failure():
            return Outcome("failed", str(ending))
    if not isinstance(ending, ModelError):
        work.log_failure("The thread", ending)
    ledger.reopen_causes(work, ending)
    return Outcome("failed", explain(work, ending))


def explain(work: ThreadWork, error: BaseException) -> str:
    """A node's failure, with the node's name and the author's line."""
    if isinstance(error, ModelError | HookFailed):
        return str(error)
    node = work.origin(error).node
    return f"The node {node!r} failed: {describe_at(error)}" if node else describe_at(error)
