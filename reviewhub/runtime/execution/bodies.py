"""Runs the body of a node, tool or hook, which may be async or slow, or swallow exceptions."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from reviewhub.runtime.basics.errors import Detached, Signal
from reviewhub.runtime.definitions.executor import in_event_loop, outside_a_thread
from reviewhub.runtime.execution.caller import Caller, current

T = TypeVar("T")

_TICK = 0.05


class TimedOut(TimeoutError):
    """The body is still running. `Caller.overdue` is its future."""


def run_body(caller: Caller, body: Callable[[], Any], timeout: float | None = None) -> Any:
    """Run an author's code. If it caught a signal such as Pause, the signal is raised again."""
    caller.work.flush()

    def inside() -> Any:
        token = current.set(caller)
        try:
            result = body()
            return asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result
        except (SystemExit, asyncio.CancelledError) as error:
            raise RuntimeError(f"it raised {error!r}") from error
        finally:
            current.reset(token)
            caller.work.store.release()

    try:
        result = inside() if timeout is None else _within(caller, inside, timeout)
    except TimedOut:
        raise
    except BaseException as error:
        if caller.signal is None or caller.signal is error:
            raise
    if caller.signal:
        raise caller.signal
    return result


def from_body(what: str, operation: Callable[[Caller, str], T]) -> T:
    """Carry out a call that an author's code makes, at its place in the ledger."""
    caller = current.get(None)
    if caller is None:
        raise outside_a_thread(what)

    def carry_out() -> T:
        with caller.lock:
            if caller.signal:
                raise caller.signal
            try:
                try:
                    return operation(caller, caller.next_path())
                finally:
                    caller.work.flush()
            except Signal as signal:
                caller.signal = signal
                raise

    # Storage is synchronous, and Django refuses to run it on an event loop's thread.
    return _in_thread(caller, carry_out).result() if in_event_loop() else carry_out()


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _within(caller: Caller, body: Callable[[], T], timeout: float) -> T:
    """Count only the body's own time: the calls that it makes have limits of their own."""
    future = _in_thread(caller, body)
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
                    raise TimedOut(f"it did not finish within {timeout:g} seconds")
            finally:
                caller.lock.release()


def _in_thread(caller: Caller, body: Callable[[], T]) -> Future[T]:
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
