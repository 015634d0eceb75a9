"""What async code gets when it calls an async tool: something to await.

A call with effects is made at once, so such calls keep their order. A read-only call is put off
until one of them is awaited, and all that are put off by then run side by side. That is how
`asyncio.gather(lookup(a), lookup(b))` overlaps.
"""

from collections.abc import Callable, Coroutine, Generator
from functools import partial
from typing import Any, NoReturn

from reviewhub.runtime.execution.bodies import enter_runtime, from_body, running_code
from reviewhub.runtime.execution.branches import (
    BranchResult,
    merge_writes,
    raise_pauses,
    side_by_side,
)
from reviewhub.runtime.execution.call_order import advise_parallel
from reviewhub.runtime.execution.caller import Caller

Operation = Callable[[Caller, str], Any]

_MOST_AT_ONCE = 32


class AwaitedResult(Coroutine[Any, Any, Any]):
    """A real coroutine would warn when a pause left it unawaited."""

    def __init__(self, get: Callable[[], Any]) -> None:
        self._get = get

    def send(self, _: Any, /) -> NoReturn:
        raise StopIteration(self._get())

    def throw(self, error: Any, /, *_: Any) -> NoReturn:
        raise error

    def close(self) -> None:
        pass

    def __await__(self) -> Generator[Any, None, Any]:
        yield from ()
        return self._get()


def call_now(what: str, operation: Operation) -> AwaitedResult:
    caller = running_code(what)
    caller.unawaited_effects += 1
    if caller.unawaited_effects == 2:
        advise_parallel(caller.node)
    try:
        result = from_body(what, operation)
    except BaseException:
        caller.unawaited_effects -= 1
        raise

    def get() -> Any:
        caller.unawaited_effects -= 1
        return result

    return AwaitedResult(get)


def call_when_awaited(what: str, operation: Operation) -> AwaitedResult:
    caller = running_code(what)
    with caller.call_order.taken(caller.node):
        batch = caller.run_deferred_reads
        if not isinstance(batch, _Batch):
            batch = caller.run_deferred_reads = _Batch(caller)
        index = len(batch.operations)
        batch.operations.append(operation)

    def get() -> Any:
        if not batch.ended:
            enter_runtime(caller, what, lambda: None)
        if error := batch.ended[index].raised:
            raise error
        return batch.ended[index].result

    return AwaitedResult(get)


class _Batch:
    """Calls that are put off. The body's next entry into the runtime makes them first."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller
        self.operations: list[Operation] = []
        self.ended: list[BranchResult] = []

    def __call__(self) -> None:
        caller = self.caller
        caller.run_deferred_reads = None
        if len(self.operations) > 1:
            caller.call_order.note_overlap()
        jobs = [partial(_at, caller.next_path(), each) for each in self.operations]
        branches = side_by_side(caller, jobs, _MOST_AT_ONCE)
        raise_pauses(branches)
        merge_writes(caller, branches)
        errors = [each.raised for each in branches if each.raised]
        for error in errors:
            caller.work.origin(error).beside += errors
        self.ended = branches


def _at(path: str, operation: Operation, branch: Caller) -> Any:
    return operation(branch, path)
