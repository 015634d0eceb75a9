"""Hands ready threads to a runner's workers, in the same order on either database."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from django.db import Error

from reviewhub.core import db
from reviewhub.runner.heartbeat import Heartbeat
from reviewhub.runner.placement import placement
from reviewhub.runner.workers import WorkerPool
from reviewhub.threads.queues import Queue

log = logging.getLogger(__name__)

# The queues are counted again this often, in case a notification was lost.
_RECOUNT_SECONDS = 1.0
_DELAYED_SECONDS = 0.005  # between tries, while too many workers are using the database
_RETRY_SECONDS = 0.1


class Queues(Protocol):
    """Where a database keeps the ready threads."""

    def lengths(self) -> Counter[Queue]: ...

    def take(self, queue: Queue) -> int | None:
        """The id of the thread at its front, or None if it is empty by now."""

    def listen(self, on_work: Callable[[], None], stopping: threading.Event) -> None:
        """Call back whenever a thread may have become ready."""


def serve(pool: WorkerPool, queues: Queues, *, alone: bool) -> None:
    """Advance queued threads until asked to stop, and then let those under way pause."""
    heartbeat = Heartbeat(pool, alone=alone)
    dispatcher = _Dispatcher(pool, queues, may_claim=lambda: alone or heartbeat.fresh)
    with heartbeat.kept():
        threading.Thread(
            target=queues.listen, args=[dispatcher.notify, pool.stopping], name="queue", daemon=True
        ).start()
        threading.Thread(target=dispatcher.run, name="dispatcher", daemon=True).start()
        pool.stopping.wait()


class _Dispatcher:
    def __init__(self, pool: WorkerPool, queues: Queues, may_claim: Callable[[], bool]) -> None:
        self._pool, self._queues, self._may_claim = pool, queues, may_claim
        self._lengths: Counter[Queue] = Counter()
        self._notified = False
        self._counted_at = 0.0

    def notify(self) -> None:
        self._notified = True
        self._pool.changed.set()

    def run(self) -> None:
        # How the last try went (None at first), so that each outage and recovery is logged once.
        working: bool | None = None
        while not self._pool.stopping.is_set():
            self._pool.changed.clear()
            pause = _RETRY_SECONDS
            try:
                if self._may_claim():
                    pause = self._start_next()
                    if not working:
                        log.info("Taking work from the queue")
                    working = True
            except Exception as error:
                if working is not False:
                    unexpected = not isinstance(error, Error)
                    log.warning("Lost the queue, will retry: %s", error, exc_info=unexpected)
                working, self._notified = False, True
            if pause:
                db.release()
                self._pool.changed.wait(pause)

    def _start_next(self) -> float:
        """Start a thread if one may start. Returns how long to wait before trying again."""
        pool = self._pool
        if self._notified or time.monotonic() - self._counted_at >= _RECOUNT_SECONDS:
            self._notified, self._counted_at = False, time.monotonic()
            self._lengths = self._queues.lengths()
        ours = [q for q, length in self._lengths.items() if length and placement.is_ours(q.agent)]
        eligible = pool.eligible_queues(ours) if ours else []
        queue = next((each for each in eligible if not pool.should_delay(each)), None)
        if queue is None:
            return _DELAYED_SECONDS if eligible else _RECOUNT_SECONDS
        thread_id = self._queues.take(queue)
        if thread_id is None:
            del self._lengths[queue]
        else:
            self._lengths[queue] -= 1
            pool.start(thread_id, queue)
        return 0
