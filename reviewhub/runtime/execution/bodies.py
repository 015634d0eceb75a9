"""Runs the body of a node, tool or hook, which may be async or slow, or swallow exceptions."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from reviewhub.runtime.basics import event_loop
from reviewhub.runtime.basics.errors import Denied, Detached, Signal
from reviewhub.runtime.definitions.executor import outside_a_thread
from reviewhub.runtime.execution import hung_bodies
from reviewhub.runtime.execution.call_order import waiting_in_line
from reviewhub.runtime.execution.caller import Caller, current

T = TypeVar("T")

_TICK = 0.05


class TimedOut(TimeoutError):
    """The body is still running. `Caller.overdue` is its future."""


def run_body(caller: Caller, body: Callable[[], Any], timeout: float | None = None) -> Any:
    """Run an author's code. If it caught a signal such as Pause, the signal is raised again."""
    caller.work.flush()
    caller.timeout = timeout

    async def as_its_task(awaitable: Awaitable[Any]) -> Any:
        caller.task = asyncio.current_task()
        return await awaitable

    def inside() -> Any:
        token = current.set(caller)
        caller.transactions_before = caller.work.store.open_transactions()
        try:
            result = body()
            return event_loop.run(as_its_task(result)) if inspect.isawaitable(result) else result
        except BaseExceptionGroup as group:  # as from a TaskGroup
            raise _ending_in(group) from None
        except (SystemExit, asyncio.CancelledError) as error:
            raise RuntimeError(f"it raised {error!r}") from error
        finally:
            current.reset(token)
            with caller.lock:  # a task that it left behind may be in the middle of a call
                caller.returned = True
            caller.work.store.release()

    try:
        with caller.work.unlocked():
            result = inside() if timeout is None else _within(caller, inside, timeout)
    except TimedOut:
        raise
    except BaseException as error:
        if caller.signal is None or caller.signal is error:
            raise
    if caller.signal:
        raise caller.signal
    return result


def _ending_in(group: BaseExceptionGroup[Any]) -> BaseException:
    """A stop or a denial means the same when a task raised it. Other errors stay a group."""
    raised = list(_members(group))
    if signal := next((each for each in raised if isinstance(each, Signal)), None):
        return signal
    return raised[0] if all(isinstance(each, Denied) for each in raised) else group


def _members(group: BaseExceptionGroup[Any]) -> Iterator[BaseException]:
    for each in group.exceptions:
        yield from _members(each) if isinstance(each, BaseExceptionGroup) else [each]


def from_body(what: str, operation: Callable[[Caller, str], T]) -> T:
    """Carry out a call that an author's code makes, at its place in the ledger."""
    caller = running_code(what)
    return enter_runtime(caller, what, lambda: operation(caller, caller.next_path()))


def running_code(what: str) -> Caller:
    """The node, tool or hook that is calling `what`."""
    caller = current.get(None)
    if caller is None:
        raise outside_a_thread(what)
    if caller.work.ended == "cancelled":
        raise Denied(f"The thread was cancelled, so {what} cannot be called.")
    return caller


def enter_runtime(caller: Caller, what: str, operation: Callable[[], T]) -> T:
    """Go from an author's code into the runtime, under the run's lock, and come back."""

    def carry_out() -> T:
        with waiting_in_line(caller.lock, caller.node):
            if caller.signal:
                raise caller.signal
            if caller.returned:
                raise RuntimeError(f"{what} was called after its node, tool or hook had returned.")
            with caller.work.locked():
                try:
                    try:
                        if caller.run_deferred_reads:
                            caller.run_deferred_reads()
                        return operation()
                    finally:
                        caller.work.flush()
                except Signal as signal:
                    caller.signal = signal
                    raise

    if not event_loop.is_running():
        if caller.work.store.open_transactions() > caller.transactions_before:
            raise RuntimeError(
                f"{what} was called inside a database transaction, whose rollback would erase "
                "the record of the call. Call it before or after the atomic() block."
            )
        return carry_out()
    # Storage is synchronous, and Django refuses to run it on an event loop's thread.
    with caller.call_order.taken(caller.node):
        try:
            return event_loop.wait_for_thread(lambda: in_thread(caller, carry_out))
        except Signal:
            # End the body too: `gather(return_exceptions=True)` would hand it this as a result.
            if caller.task and caller.task is not asyncio.current_task():
                caller.task.get_loop().call_soon_threadsafe(caller.task.cancel)
            raise


def _within(caller: Caller, body: Callable[[], T], timeout: float) -> T:
    """Count only the body's own time: the calls that it makes have limits of their own."""
    hung_bodies.require_room()
    future = in_thread(caller, body)
    left = timeout
    while True:
        began = time.monotonic()
        if wait([future], min(max(left, 0.001), _TICK)).done:
            return future.result()
        if caller.lock.acquire(blocking=False):
            try:
                left -= time.monotonic() - began
                if left <= 0:
                    # Python cannot end a thread, but this one will get no further call through.
                    caller.signal = Detached("This body ran out of time.")
                    caller.overdue = future
                    hung_bodies.note_timed_out(future, _timed_out(caller))
                    raise TimedOut(f"it did not finish within {timeout:g} seconds")
            finally:
                caller.lock.release()


def _timed_out(caller: Caller) -> str:
    named = caller.hook or caller.step.calls.get(caller.path)
    what = named.name if named else f"code in the node {caller.node}"
    return f"{what} timed out in the thread {caller.thread.id}"


def in_thread(caller: Caller, body: Callable[[], T]) -> Future[T]:
    """Run it on a new OS thread, which gives back its database connection as it ends."""
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(body())
        except BaseException as error:
            future.set_exception(error)
        finally:
            caller.work.store.release(exiting=True)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return future
