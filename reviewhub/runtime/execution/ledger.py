"""How a finished entry of the ledger reads back, the first time and on every replay."""

from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Denied, ToolError
from reviewhub.runtime.execution.work import Run
from reviewhub.runtime.gate.cards import Request
from reviewhub.runtime.models.interface import ModelError
from reviewhub.runtime.storage.records import Call

_SOURCE = "_reviewhub_call"


def result_of(call: Call, cause: BaseException | None = None) -> Any:
    """The call's result, or its failure raised."""
    if call.status == "done":
        return codec.copy(call.result)
    if call.status == "denied":
        raise Denied(call.notes.get("reason", ""), _by=call.author)
    error = (ModelError if call.kind == "model" else ToolError)(call.result)
    setattr(error, _SOURCE, call)
    raise error from cause


def deny(run: Run, call: Call, denial: Denied) -> None:
    call.author = denial._by
    call.notes["reason"] = codec.clean_text(denial.reason)
    run.finish(call, "denied", codec.clean_text(str(denial)))


def refusal(request: Request) -> Denied:
    return Denied(request.reason, _by=request.author)


def reopen(run: Run, error: BaseException | None) -> None:
    """Let a retry get past the failed calls that brought a node down.

    Failures that the node caught stay as they are, so that it takes the same path again.
    """
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        call: Call | None = getattr(error, _SOURCE, None)
        if call is not None and call.status == "failed":
            call.notes.pop("failures", None)
            call.finished_after = None
            if call.kind == "graph":
                call.status = "running"
            elif call.kind == "tool" and call.attempts:
                # Raising does not prove that nothing happened, so it counts as an open attempt.
                call.status = "running"
                call.notes["doubt"] = f"It failed and its node is being tried again: {call.result}"
            else:
                call.status = "new"
            run.save(call)
        error = error.__cause__ or error.__context__
