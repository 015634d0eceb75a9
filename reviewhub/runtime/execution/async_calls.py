"""What async code gets when it calls an async tool: something to await.

A call with effects is made at once, so such calls keep their order. A read-only call is put off
until one of them is awaited. Those that are being awaited by then run side by side, which is how
`asyncio.gather(lookup(a), lookup(b))` overlaps. The rest follow one by one.
"""

from collections.abc import Callable, Coroutine, Generator
from functools import partial
from typing import Any, NoReturn

from reviewhub.runtime.basics import event_loop
from reviewhub.runtime.basics.errors import Denied, ToolError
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
    result, failure = None, None
    try:
        result = from_body(what, operation)
    except (Denied, ToolError) as error:
        failure = error  # for whoever awaits it, as `gather` does

    def get() -> Any:
        caller.unawaited_effects -= 1
        if failure:
            raise failure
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
        batch.awaited.add(index)
        if not batch.ended and len(batch.awaited) < len(batch.operations):
            event_loop.let_other_tasks_run()  # `gather` awaits each in a task of its own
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
        self.awaited: set[int] = set()
        self.ended: list[BranchResult] = []

    def __call__(self) -> None:
        caller = self.caller
        caller.run_deferred_reads = None
        jobs = [partial(_at, caller.next_path(), each) for each in self.operations]
        # One that nobody awaits yet may be held back on purpose, as by a semaphore.
        awaited = sorted(self.awaited)
        others = [index for index in range(len(jobs)) if index not in awaited]
        if len(others) > 1:
            advise_parallel(caller.node)
        if len(awaited) > 1:
            caller.call_order.note_overlap()
        ended: dict[int, BranchResult] = {}
        for indexes, limit in ((awaited, _MOST_AT_ONCE), (others, 1)):
            results = side_by_side(caller, [jobs[index] for index in indexes], limit)
            ended.update(zip(indexes, results, strict=True))
        branches = [ended[index] for index in range(len(jobs))]
        raise_pauses(branches)
        merge_writes(caller, branches)
        errors = [each.raised for each in branches if each.raised]
        for error in errors:
            caller.work.origin(error).beside += errors
        self.ended = branches


def _at(path: str, operation: Operation, branch: Caller) -> Any:
    return operation(branch, path)
