"""One entry into a tool's body. It is committed as open before the body's first line."""

from concurrent.futures import Future
from typing import Any

from reviewhub.runtime.basics import codec, limits
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import (
    Denied,
    Failure,
    Pause,
    Stop,
    ToolError,
    UnknownOutcome,
    describe,
)
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.retry import delay_after
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.bodies import TimedOut, run_body
from reviewhub.runtime.execution.caller import Scope
from reviewhub.runtime.storage.records import Call

_TRAIL_CHARACTERS = 4000  # of a result; the ledger has all of it


def storable(result: Any) -> Any:
    return codec.shorten(codec.clean(result), limits.RESULT_CHARACTERS)


def keep_updates(call: Call, scope: Scope) -> None:
    call.notes.pop("updates", None)
    if scope.updates:
        call.notes["updates"] = list(scope.updates)


def begin(scope: Scope, tool: Tool, call: Call, author: Actor) -> None:
    """Open an attempt, inside the transaction that holds its verdict."""
    call.status, call.author = "running", author
    call.attempts += 1
    for spent in ("retry_at", "blocked", "why"):
        call.notes.pop(spent, None)
    if call.attempts == 1 or _tracked(tool, call):
        detail = {"arguments": call.arguments, "attempt": call.attempts}
        scope.run.report(Action.CALL_STARTED, call, author, **detail)
    scope.run.save(call)


def enter(outer: Scope, tool: Tool, call: Call) -> BaseException | None:
    """Run the body and note how it ended. Returns what it raised, if anything."""
    run, declared = outer.run, tool._declared
    scope = outer.child(call.path)
    scope.repeatable = outer.repeatable and declared.may_repeat

    def body() -> Any:
        values = tool._parameters.as_python(call.arguments)
        if tool._parameters.context:
            values[tool._parameters.context] = Context(scope)
        return tool.fn(**values)

    try:
        outcome = {"result": storable(run_body(scope, body, declared.timeout))}
    except Pause as pause:
        call.status, call.effect = "paused", None
        call.notes["blocked"] = pause.until is None
        run.outcomes[call] = {"paused": True}
        run.save(call)
        raise
    except Stop as stop:
        reason = codec.clean_text(describe(stop))
        conclude(outer, tool, call, {"error": f"Stopped: {reason}", "stop": reason})
        raise
    except Failure as failure:
        _doubt(outer, call, f"It was cut short: {failure}")
        raise
    except Denied as denial:
        author = denial._by or Actor("tool", tool.name, tool.name)
        call.effect = None  # it stopped at a question, so a fork has nothing to repeat
        run.report(Action.CALL_DENIED, call, author, reason=denial.reason)
        ledger.deny(run, call, Denied(denial.reason, _by=author))
        return denial
    except Exception as error:
        _raised(outer, tool, call, error)
        return error
    conclude(outer, tool, call, outcome | ({"updates": scope.updates} if scope.updates else {}))
    return None


def _raised(scope: Scope, tool: Tool, call: Call, error: Exception) -> None:
    run, declared = scope.run, tool._declared
    if isinstance(error, TimedOut | UnknownOutcome) and not declared.may_repeat:
        if isinstance(error, TimedOut):
            attempt = call.attempts
            error.future.add_done_callback(lambda done: _tell_late(scope, call, attempt, done))
        _doubt(scope, call, f"There is no word of how it ended: {str(error).rstrip('.')}.")
        return
    if not isinstance(error, ToolError):
        run.log_failure(f"The tool {tool.name}", error)
    message = storable(describe(error))
    failures = call.notes.get("failures", 0) + 1
    delay = delay_after(declared.retry, error, failures)
    conclude(scope, tool, call, {"error": message})
    if delay is not None:
        ledger.reopen(run, error)
        call.status, call.finished_after = "paused", None
        call.notes |= {"failures": failures, "retry_at": run.store.now() + delay}


def _doubt(scope: Scope, call: Call, why: str) -> None:
    """Leave the attempt open, which is what makes the call ask."""
    call.notes["doubt"] = codec.clean_text(why)
    scope.run.save(call)


def _tell_late(scope: Scope, call: Call, attempt: int, done: Future[Any]) -> None:
    error = done.exception()
    outcome = {"error": describe(error)} if error else {"result": done.result()}
    scope.run.store.save_late(call, attempt, {k: storable(v) for k, v in outcome.items()})


def conclude(scope: Scope, tool: Tool, call: Call, outcome: dict[str, Any]) -> None:
    """End the open attempt as `outcome` says: with a result, an error or a pause."""
    run = scope.run
    run.outcomes[call] = outcome
    run.save(call)
    if "paused" in outcome:
        call.status = "paused"
        return
    kind = "error" if "error" in outcome else "result"
    if "stop" in outcome:
        call.notes["stop"] = outcome["stop"]  # or a replay would read an error, and carry on
    if kind == "error":
        run.finish(call, "failed", outcome["error"])
    else:
        call.status, call.result = "returned", outcome["result"]
        scope.updates.extend(outcome.get("updates", ()))
        keep_updates(call, scope)
    if _tracked(tool, call):
        # Masked before it is cut, or the cut could leave half a secret.
        shown = codec.shorten(run.thread.secrets.mask(call.result), _TRAIL_CHARACTERS)
        action = Action.CALL_FAILED if kind == "error" else Action.CALL_FINISHED
        run.report(action, call, Actor("tool", tool.name, tool.name), **{kind: shown})


def _tracked(tool: Tool, call: Call) -> bool:
    """A read that nobody had to allow gets one event; any other call gets its ending too."""
    return not tool._declared.read_only or call.request is not None
