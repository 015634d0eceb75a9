"""The edge between the runtime and an author's code, which may be async, slow or careless."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from reviewhub.runtime.basics.errors import Detached, Signal
from reviewhub.runtime.execution.caller import Scope, current

T = TypeVar("T")

_TICK = 0.05


class TimedOut(TimeoutError):
    """The body is still running, and `future` will tell how it ends."""

    def __init__(self, seconds: float, future: Future[Any]) -> None:
        super().__init__(f"it did not finish within {seconds:g} seconds")
        self.future = future


def run_body(scope: Scope, body: Callable[[], Any], timeout: float | None = None) -> Any:
    """Run an author's code. A signal that passed through it stands, even if it was swallowed."""
    scope.run.flush()

    def inside() -> Any:
        token = current.set(scope)
        try:
            result = body()
            return asyncio.run(_awaited(result)) if inspect.isawaitable(result) else result
        except (SystemExit, asyncio.CancelledError) as error:
            raise RuntimeError(f"it raised {error!r}") from error
        finally:
            current.reset(token)
            scope.run.store.release()

    try:
        result = inside() if timeout is None else _within(scope, inside, timeout)
    except TimedOut:
        raise
    except BaseException as error:
        if scope.signal is None or scope.signal is error:
            raise
    if scope.signal:
        raise scope.signal
    return result


def from_body(what: str, operation: Callable[[Scope, str], T]) -> T:
    """Carry out a call that an author's code makes, at its place in the ledger."""
    scope = current.get(None)
    if scope is None:
        raise RuntimeError(
            f"{what} works only inside a running node, tool or hook, and not in a thread of their "
            "own. To try it out, use reviewhub.testing.run."
        )

    def carry_out() -> T:
        with scope.lock:
            if scope.signal:
                raise scope.signal
            try:
                try:
                    return operation(scope, scope.next_path())
                finally:
                    scope.run.flush()
            except Signal as signal:
                scope.signal = signal
                raise

    # Storage is synchronous, and Django refuses to run it on an event loop's thread.
    return _in_thread(scope, carry_out).result() if in_event_loop() else carry_out()


def in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _within(scope: Scope, body: Callable[[], T], timeout: float) -> T:
    """Count only the body's own time: the calls that it makes have limits of their own."""
    future = _in_thread(scope, body)
    left = timeout
    while True:
        began = time.monotonic()
        if wait([future], min(max(left, 0.001), _TICK)).done:
            return future.result()
        if scope.lock.acquire(blocking=False):
            try:
                left -= time.monotonic() - began
                if left <= 0:
                    # Python cannot end a thread, but this one will get no further call through.
                    scope.signal = Detached("This body ran out of time.")
                    raise TimedOut(timeout, future)
            finally:
                scope.lock.release()


def _in_thread(scope: Scope, body: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(body())
        except BaseException as error:
            future.set_exception(error)
        finally:
            scope.run.store.release(exiting=True)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return future
