"""A graph runs on threads of its own, and hands its database work back to the runner's."""

import contextvars
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from langgraph.errors import GraphBubbleUp

from reviewhub.runtime.basics.errors import Signal
from reviewhub.runtime.execution.work import ThreadWork

T = TypeVar("T")


class Unwind(GraphBubbleUp):
    """Carries a signal out through the graph, past its retries and error handlers."""


class RunnerThread:
    """Keeps a run to one connection and one writer, however many branches its graph has."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()
        self._jobs: queue.SimpleQueue[Any] | None = None
        self._closing = threading.Lock()

    def call(self, work: Callable[[], T]) -> T:
        if threading.current_thread() is self._thread:
            return work()
        future: Future[T] = Future()
        with self._closing:
            if self._jobs is None:
                raise Unwind("The graph's run is over.")
            self._jobs.put((work, future))
        return future.result()

    def commit(self, work: ThreadWork, job: Callable[[], T]) -> T:
        """As `call`, inside a transaction that holds only while the thread is this runner's."""

        def in_transaction() -> T:
            with work.transaction():
                return job()

        return self.call(in_transaction)

    def serve(self, body: Callable[[], T]) -> T:
        """Run `body` on a new thread, and on this one whatever it passes to `call`.

        A signal such as Pause is raised at the end, even if the graph caught it.
        """
        jobs = self._jobs = queue.SimpleQueue()
        ending: Future[T] = Future()

        def run_body() -> None:
            try:
                ending.set_result(body())
            except BaseException as error:
                ending.set_exception(error)
            with self._closing:
                self._jobs = None
                jobs.put(None)

        threading.Thread(
            target=contextvars.copy_context().run, args=[run_body], daemon=True
        ).start()
        signal: Signal | None = None
        for work, future in iter(jobs.get, None):
            try:
                future.set_result(work())
            except Signal as raised:
                signal = signal or raised
                future.set_exception(Unwind(str(raised)))
            except Exception as error:
                future.set_exception(error)
        if signal:
            raise signal
        return ending.result()
