"""How a finished entry of the ledger reads back, the first time and on every replay."""

from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Denied, ToolError
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.models.interface import ModelError
from reviewhub.runtime.storage.records import Call


def result_of(work: ThreadWork, call: Call, cause: BaseException | None = None) -> Any:
    """The call's result, or its failure raised."""
    if call.status == "done":
        return codec.copy(call.result)
    if call.status == "denied":
        raise work.denial(call.notes.reason, call.author)
    error = (ModelError if call.kind == "model" else ToolError)(call.result)
    work.origin(error).call = call
    raise error from cause


def deny(work: ThreadWork, call: Call, denial: Denied) -> None:
    call.author = work.origin(denial).author
    call.notes.reason = codec.clean_text(denial.reason)
    work.finish(call, "denied", codec.clean_text(str(denial)))


def reopen_causes(work: ThreadWork, error: BaseException | None) -> None:
    """Let a retry get past the failed calls that brought a node down.

    Failures that the node caught stay as they are, so that it takes the same path again.
    """
    seen, todo = set(), [error]
    while todo:
        if (error := todo.pop()) is None or id(error) in seen:
            continue
        seen.add(id(error))
        origin = work.origin(error)
        if origin.call:
            reopen(work, origin.call)
        todo += [error.__cause__ or error.__context__, *origin.beside]
        todo += error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def reopen(work: ThreadWork, call: Call) -> None:
    if call.status != "failed":
        return
    call.notes.failures, call.finished_after = 0, None
    if call.kind == "graph":
        call.status = "running"
    elif call.kind == "tool" and call.attempts:
        # Raising does not prove that nothing happened, so it counts as an open attempt.
        call.status = "running"
        call.notes.left_open_because = f"It failed and its node is being tried again: {call.result}"
    else:
        call.status = "new"
    work.save(call)
