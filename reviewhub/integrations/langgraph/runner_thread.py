"""A graph runs on threads of its own, and hands its database work back to the runner's."""

import contextvars
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from langgraph.errors import GraphBubbleUp

from reviewhub.runtime.basics.errors import Signal

T = TypeVar("T")


class Unwind(GraphBubbleUp):
    """Carries a signal out through the graph, past its retries and error handlers."""


class Relay:
    """So a run has one connection and one writer, however many branches the graph has."""

    def __init__(self) -> None:
        self._home = threading.current_thread()
        self._errands: queue.SimpleQueue[Any] | None = None
        self._closing = threading.Lock()

    def call(self, work: Callable[[], T]) -> T:
        if threading.current_thread() is self._home:
            return work()
        future: Future[T] = Future()
        with self._closing:
            if self._errands is None:
                raise Unwind("The graph's run is over.")
            self._errands.put((work, future))
        return future.result()

    def serve(self, body: Callable[[], T]) -> T:
        """Run `body` elsewhere and its errands here. A signal stands, even if it was swallowed."""
        errands = self._errands = queue.SimpleQueue()
        ending: Future[T] = Future()

        def away() -> None:
            try:
                ending.set_result(body())
            except BaseException as error:
                ending.set_exception(error)
            with self._closing:
                self._errands = None
                errands.put(None)

        threading.Thread(target=contextvars.copy_context().run, args=[away], daemon=True).start()
        signal: Signal | None = None
        for work, future in iter(errands.get, None):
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
