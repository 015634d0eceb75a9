"""The one event loop that runs every author's async code, for as long as the process lives.

A client that is made at the top of an agent file binds its connections to the first loop that
uses it, so a loop for each call would break it on the second.
"""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import greenback

T = TypeVar("T")

# All of a runner's threads share the loop's executor, so asyncio's handful would make them queue.
_MOST_EXECUTOR_THREADS = 4096
_THREAD_NAME = "reviewhub-event-loop"

_starting = threading.Lock()
_tasks: set[asyncio.Task[Any]] = set()  # the loop itself keeps only weak references
_is_blocked = contextvars.ContextVar("reviewhub_loop_is_blocked", default=False)


def run(awaitable: Awaitable[T]) -> T:
    """Run it on the loop, with the caller's context variables, and wait for its end."""
    future: Future[T] = Future()

    async def settle() -> None:
        try:
            future.set_result(await awaitable)
        except BaseException as error:
            future.set_exception(error)

    def start() -> None:
        task = asyncio.create_task(settle())
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

    if _is_blocked.get():  # the loop is waiting for this very code, so it cannot run it
        asyncio.run(settle())
        return future.result()
    with _starting:
        loop = _loop()
    loop.call_soon_threadsafe(start, context=contextvars.copy_context())
    return result_of(future)


def result_of(future: Future[T]) -> T:
    """Wait for a future from sync code. On the loop, only the calling task waits."""
    if can_suspend():
        done, loop = asyncio.Event(), asyncio.get_running_loop()
        future.add_done_callback(lambda _: loop.call_soon_threadsafe(done.set))
        greenback.await_(done.wait())
    return future.result()


def wait_for_thread(start: Callable[[], Future[T]]) -> T:
    """As `result_of(start())`, where `start` begins an OS thread that may come to call `run`."""
    # Only a task from `create_task` can be suspended. One made as `asyncio.Task(...)` cannot.
    blocks_ours = threading.current_thread().name == _THREAD_NAME and not can_suspend()
    token = _is_blocked.set(_is_blocked.get() or blocks_ours)
    try:
        return result_of(start())
    finally:
        _is_blocked.reset(token)


def let_other_tasks_run() -> None:
    if can_suspend():
        greenback.await_(asyncio.sleep(0))


def is_running() -> bool:
    """Whether the caller is on any event loop: this one, or one that an author has started."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def can_suspend() -> bool:
    """Whether sync code here can wait with `greenback.await_`, and leave the loop free."""
    return is_running() and asyncio.current_task() is not None and greenback.has_portal()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_task_factory(_suspendable_task)
    loop.set_default_executor(ThreadPoolExecutor(_MOST_EXECUTOR_THREADS, "async-helper"))
    threading.Thread(target=_keep_running, args=[loop], name=_THREAD_NAME, daemon=True).start()
    return loop


def _suspendable_task(loop: Any, work: Any, **options: Any) -> asyncio.Task[Any]:
    # Async code calls `llm`, `confirm` and sync tools without `await`. Each would stop the loop
    # for every thread, and one that leads to an async tool would wait for itself.
    wrapped: Coroutine[Any, Any, Any] = greenback.with_portal_run(lambda: work)
    task = asyncio.Task(wrapped, loop=loop, **options)
    task.add_done_callback(lambda _: work.close())  # it never began, if it was cancelled at once
    return task


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:  # an author's `loop.stop()` or `sys.exit()` must not end other threads' work
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
