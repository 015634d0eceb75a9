"""The pool of OS threads in one runner, and which of the hub's threads it is running."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from django.db import InterfaceError, OperationalError

from reviewhub.core import db
from reviewhub.runner.advance import run_claimed
from reviewhub.runner.lease import claim
from reviewhub.threads.models import Thread

log = logging.getLogger(__name__)


class WorkerPool:
    def __init__(self, name: str, workers: int, stopping: threading.Event) -> None:
        self.name = name
        self.workers = workers
        self.stopping = stopping
        self._pool = ThreadPoolExecutor(workers, "worker")
        # An id can be here twice: a cancelled thread's tool may still hang when it is continued.
        self._held: list[int] = []

    @property
    def full(self) -> bool:
        return len(self._held) >= self.workers

    def holds(self, thread_id: int) -> bool:
        return thread_id in self._held.copy()

    def start(self, thread_id: int) -> Future[None] | None:
        """Claim a thread now, and run it on a worker. None if it was not ready."""
        thread = self._claim(thread_id)
        return self._pool.submit(self._work, thread) if thread else None

    def offer(self, thread_id: int) -> Future[None]:
        """Have a worker claim a thread and run it."""
        return self._pool.submit(self._claim_and_work, thread_id)

    def drain(self) -> None:
        """Wait until every thread that it is running is parked."""
        self._pool.shutdown(cancel_futures=True)

    def _claim(self, thread_id: int) -> Thread | None:
        thread = None
        self._held.append(thread_id)  # first, or the heartbeat could see the claim and requeue it
        try:
            thread = None if self.stopping.is_set() else claim(thread_id, self.name)
        finally:
            db.release()
            if thread is None:
                self._held.remove(thread_id)
        return thread

    def _claim_and_work(self, thread_id: int) -> None:
        try:
            if thread := self._claim(thread_id):
                self._work(thread)
        except (OperationalError, InterfaceError) as error:
            log.warning("A thread stays in the queue for now: %s", error)

    def _work(self, thread: Thread) -> None:
        try:
            run_claimed(thread, self.stopping)
        except BaseException:
            log.exception("The thread %s was dropped, and will be queued again", thread.public_id)
        finally:
            db.release()
            self._held.remove(thread.pk)
