"""The record of one attempt at a tool call: opened before its body runs, and closed after it."""

from collections.abc import Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

from reviewhub.runtime.basics import codec, limits
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import ToolError, UnknownOutcome, describe, traceback_of
from reviewhub.runtime.definitions.retry import delay_after
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Call

_TRACEBACK_CHARACTERS = 20_000
_LINE_CHARACTERS = 1000


def storable(result: Any) -> Any:
    return codec.shorten(codec.clean(result), limits.RESULT_CHARACTERS)


def begin(
    work: ThreadWork, tool: Tool, call: Call, author: Actor, risk: str, preview: dict[str, Any]
) -> None:
    """Open an attempt, inside the transaction that holds its verdict."""
    call.status, call.author = "running", author
    call.attempts += 1
    call.notes.retry_at, call.notes.waits_inside, call.notes.unknown_because = 0, False, ""
    call.notes.traceback, call.notes.log = "", ()
    if call.attempts == 1 or _fully_audited(tool, call):
        detail = {"arguments": call.arguments, "attempt": call.attempts, "risk": risk}
        if call.notes.applied_edit:  # the card holds the preview of a call that never ran
            detail["preview"] = preview
        work.report(Action.CALL_STARTED, call, author, **detail)
    work.save(call)


def conclude(caller: Caller, tool: Tool, call: Call, outcome: dict[str, Any]) -> None:
    """End the open attempt as `outcome` says: with a result, an error or a pause."""
    work = caller.work
    work.outcomes[call] = outcome
    work.save(call)
    if "paused" in outcome:
        call.status = "paused"
        return
    kind = "error" if "error" in outcome else "result"
    call.notes.stop = outcome.get("stop")  # or a replay would read a mere error, and carry on
    if kind == "error":
        work.finish(call, "failed", outcome["error"])
    else:
        call.status, call.result = "returned", outcome["result"]
        caller.updates.extend(outcome.get("updates", ()))
        call.notes.updates = list(caller.updates)
    detail = {}
    if kind == "error" or _fully_audited(tool, call):
        # Masked before it is cut, or the cut could leave half a secret.
        detail[kind] = codec.shorten(work.thread.secrets.mask(call.result), limits.TRAIL_CHARACTERS)
    action = Action.CALL_FAILED if kind == "error" else Action.CALL_FINISHED
    work.report(action, call, Actor("tool", tool.name, tool.name), **detail)


def keep_diagnosis(work: ThreadWork, call: Call, error: Exception, lines: Iterable[str]) -> None:
    """Keep what a lead needs in order to see why the attempt failed. The model gets none of it."""
    mask = work.thread.secrets.mask
    # The end of a traceback says the most.
    call.notes.traceback = mask(codec.clean_text(traceback_of(error)))[-_TRACEBACK_CHARACTERS:]
    call.notes.log = [
        codec.shorten(mask(codec.clean_text(line)), _LINE_CHARACTERS) for line in list(lines)
    ]


def conclude_raised(
    caller: Caller, tool: Tool, call: Call, error: Exception, overdue: Future[Any] | None
) -> None:
    """The body raised an error, or ran out of time and is `overdue`. Plan its retry, if any."""
    work, declared = caller.work, tool._declared
    if (overdue or isinstance(error, UnknownOutcome)) and not declared.may_repeat:
        if overdue:
            overdue.add_done_callback(partial(_save_late, work, call, call.attempts))
        leave_open(work, call, f"There is no word of how it ended: {str(error).rstrip('.')}.")
        return
    if not isinstance(error, ToolError):
        work.log_failure(f"The tool {tool.name}", error)
    conclude(caller, tool, call, {"error": storable(describe(error))})
    if (delay := delay_after(declared.retry, error, call.notes.failures + 1)) is not None:
        ledger.reopen_causes(work, error)
        call.status, call.finished_after = "paused", None
        call.notes.failures += 1
        call.notes.retry_at = work.store.now() + delay


def leave_open(work: ThreadWork, call: Call, why: str) -> None:
    """Nobody can tell how the attempt ended. While it stays open, a person will be asked."""
    call.notes.left_open_because = codec.clean_text(why)
    work.save(call)


def _save_late(work: ThreadWork, call: Call, attempt: int, done: Future[Any]) -> None:
    error = done.exception()
    outcome = {"error": describe(error)} if error else {"result": done.result()}
    work.store.save_late(call, attempt, {k: storable(v) for k, v in outcome.items()})


def _fully_audited(tool: Tool, call: Call) -> bool:
    """Of a read that nobody had to allow, the trail has neither the result nor a later start."""
    return not tool._declared.read_only or call.request is not None
