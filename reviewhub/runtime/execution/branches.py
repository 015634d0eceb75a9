"""Work side by side, each piece on an OS thread. They take turns at the run's one lock."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from reviewhub.runtime.basics.errors import Detached, Pause
from reviewhub.runtime.execution.bodies import from_body, in_thread, run_body
from reviewhub.runtime.execution.caller import BRANCH, Caller, Siblings

Item = TypeVar("Item")
Job = Callable[[Caller], Any]


@dataclass
class BranchResult:
    """How one job ended: with a result, or with what it raised."""

    caller: Caller
    result: Any = None
    raised: BaseException | None = None


def parallel(fn: Callable[[Item], Any], items: Iterable[Item], limit: int = 8) -> list[Any]:
    """Call `fn(item)` for each item, up to `limit` at once, and return the results in order.

    Every item runs to its end. If any raised an error, the first item's error is then raised.
    """
    if not callable(fn):
        raise TypeError("parallel takes the function first, as in parallel(fn, items).")
    if type(limit) is not int or limit < 1:
        raise ValueError(f"The limit of parallel must be 1 or more, not {limit!r}.")
    if isinstance(items, set | frozenset):
        raise TypeError("A set has another order after a pause. Give parallel sorted(items).")
    listed = list(items)

    def operation(caller: Caller, path: str) -> list[Any]:
        def job(index: int, branch: Caller) -> Any:
            branch.path = f"{path}/{BRANCH}{index}"
            return run_body(branch, partial(fn, listed[index]), caller.timeout)

        branches = side_by_side(caller, [partial(job, i) for i in range(len(listed))], limit)
        if late := next((each for each in branches if each.caller.overdue), None):
            # That branch still runs, so nobody can tell how the body around it ends.
            caller.overdue = Future()
            raise late.raised or TimeoutError
        raise_pauses(branches)
        merge_writes(caller, branches)
        if errors := [each.raised for each in branches if each.raised]:
            caller.work.origin(errors[0]).beside += errors[1:]
            raise errors[0]
        return [each.result for each in branches]

    return from_body("parallel", operation)


def side_by_side(parent: Caller, jobs: Sequence[Job], limit: int) -> list[BranchResult]:
    """Take each job as far as it will go. Returns, or ends the thread, only once none is running.

    Jobs start in order. None sees another's writes, and a job that pauses frees its place.
    """
    work, siblings = parent.work, Siblings(overlap=min(limit, len(jobs)) > 1)
    ended: dict[int, BranchResult] = {}
    todo = deque(range(len(jobs)))

    def work_through() -> None:
        with work.locked():
            while todo and not siblings.stopping:
                index = todo.popleft()
                ended[index] = _run(parent, siblings, jobs[index])

    while todo and not siblings.stopping:
        helpers: list[Future[None]] = []
        more = min(limit, len(todo)) - 1
        with work.unlocked():
            try:
                helpers.extend(in_thread(parent, work_through) for _ in range(more))
                work_through()
            finally:
                wait(helpers)
        todo.extend(
            index for index in sorted(ended) if work.same_key_has_finished(ended[index].raised)
        )
    if siblings.stopping:
        raise siblings.stopping
    return [ended[index] for index in range(len(jobs))]


def _run(parent: Caller, siblings: Siblings, job: Job) -> BranchResult:
    branch = BranchResult(parent.child(parent.path))
    branch.caller.siblings = siblings
    try:
        try:
            branch.result = job(branch.caller)
        finally:
            parent.work.flush()  # now, since the others may run for long, and a crash would lose it
    except (Pause, Exception) as raised:
        branch.raised = raised
    except BaseException as signal:
        if siblings.stopping is None or isinstance(signal, Detached):
            siblings.stopping = signal
    return branch


def raise_pauses(branches: Iterable[BranchResult]) -> None:
    """Pause if any of them did, for all that they wait for."""
    if pauses := [each.raised for each in branches if isinstance(each.raised, Pause)]:
        raise Pause.of_all(pauses)


def merge_writes(parent: Caller, branches: Iterable[BranchResult]) -> None:
    """In the order of the branches, and not of their finishing, so that a replay gets the same."""
    for each in branches:
        parent.updates.extend(each.caller.updates)
