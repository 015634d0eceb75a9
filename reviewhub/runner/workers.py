"""One runner's workers: which threads they are running, and which queue may have the next one."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from reviewhub.core import db
from reviewhub.runner.advance import run_claimed
from reviewhub.runner.lease import claim, leases_using_database
from reviewhub.runtime.execution.hung_bodies import HungBodies, Owner, current_counter
from reviewhub.threads.models import Thread
from reviewhub.threads.queues import Queue

log = logging.getLogger(__name__)

# Past this many workers at the database, one more gains nothing and slows all the others.
_MOST_AT_DATABASE = 3 if connection.vendor == "sqlite" else 6  # SQLite has only one writer
# The database can stay busy, as when threads loop. A thread then starts anyway, once its team has
# waited this long for each worker over the limit.
_DELAY_SECONDS = 0.1
_LAST_CHANCE_SECONDS = 10.0  # for hung bodies to end and report, when the runner stops

hung_bodies = HungBodies(settings.REVIEWHUB_HUNG_BODIES)  # those of this whole process


@dataclass(eq=False)
class Run:
    """One thread on one worker, from when it leaves the queue until the worker is free again."""

    thread_id: int
    queue: Queue
    on_reserved_worker: bool
    thread: Thread | None = None  # once it has been claimed
    ended: Future[None] = field(default_factory=Future)

    @property
    def owner(self) -> Owner:
        return Owner(self.queue.team, self.queue.agent, self.thread.agent if self.thread else "")


class WorkerPool:
    """All threads share `workers`. Some extra workers are reserved for when those are all busy.

    The reserved ones run threads that a decision woke, and are lent to teams that have no worker.
    """

    def __init__(self, name: str, workers: int, stopping: threading.Event) -> None:
        self.name = name
        self.workers = workers
        self.reserved = max(2, workers // 8)
        self.stopping = stopping
        self.hung = hung_bodies
        self.changed = threading.Event()  # set when there may be a thread to start
        # A hung body keeps its OS thread, so there can be more of those than there are workers.
        self._os_threads = ThreadPoolExecutor(workers + self.reserved + self.hung.limit, "worker")
        self._runs: list[Run] = []
        self._lock = threading.Condition()
        self._started_at: dict[int | Queue, float] = {}  # each team's and queue's latest start

    def runs(self) -> list[Run]:
        return self._runs.copy()

    @property
    def busy(self) -> int:
        """How many of the shared workers have a thread."""
        return sum(not run.on_reserved_worker for run in self.runs())

    def holds(self, thread_id: int) -> bool:
        return any(run.thread_id == thread_id for run in self.runs())

    def eligible_queues(self, queues: Iterable[Queue]) -> list[Queue]:
        """The queues that may start a thread now, in the order in which to try them.

        Decisions come first, and then the teams that hold the fewest workers.
        """
        runs = self.runs()
        held = Counter(run.queue.team for run in runs)
        on_reserved = Counter(run.queue.team for run in runs if run.on_reserved_worker)
        borrowed = sum(run.on_reserved_worker and not run.queue.decided for run in runs)
        half = self.reserved // 2

        def has_room(queue: Queue) -> bool:
            if self.hung.is_at_limit_for(Owner(queue.team, queue.agent)):
                return False
            if len(runs) - on_reserved.total() < self.workers:
                return True
            if on_reserved.total() >= self.reserved:
                return False
            if queue.decided:  # one team's decisions must leave some for another's
                return on_reserved[queue.team] < half
            # Other teams have every shared worker, perhaps for hours. This one may borrow one.
            return not held[queue.team] and borrowed < half

        def priority(queue: Queue) -> tuple[bool, int, float, float]:
            turns = (self._started_at.get(queue.team, 0), self._started_at.get(queue, 0))
            return not queue.decided, held[queue.team], *turns

        return sorted(filter(has_room, queues), key=priority)

    def should_delay(self, queue: Queue) -> bool:
        """Whether its next thread should wait a moment, to keep the runner quick for decisions."""
        runs = self.runs()
        at_database = leases_using_database() + sum(run.thread is None for run in runs)
        excess = at_database + 1 - _MOST_AT_DATABASE
        longest_wait = _DELAY_SECONDS * (1 if queue.decided else excess)
        if excess <= 0 or time.monotonic() - self._started_at.get(queue.team, 0) > longest_wait:
            return False
        return any(
            (run.queue.team, run.queue.decided) == (queue.team, queue.decided) for run in runs
        )

    def start(self, thread_id: int, queue: Queue) -> None:
        """Have a worker claim the thread and run it."""
        with self._lock:
            if self.stopping.is_set():
                return
            run = Run(thread_id, queue, on_reserved_worker=self.busy >= self.workers)
            self._runs.append(run)  # first, or the heartbeat could see the claim and requeue it
        self._started_at[queue.team] = self._started_at[queue] = time.monotonic()
        try:
            self._os_threads.submit(self._work, run)
        except RuntimeError as error:  # the run stays in the executor's queue
            log.warning("A thread must wait for an OS thread to come free: %s", error)

    def abandon_as_hung(self, run: Run) -> None:
        """Free the worker of a thread that is no longer ours. Its code goes on, as a hung body."""
        with self._lock:
            if run.thread and run in self._runs:
                why = f"the thread {run.thread} was cancelled or taken over"
                self.hung.add(run.ended, run.owner, why)
                self._free(run)

    def drain(self) -> None:
        """Wait until every thread that it is running is parked. Call it once `stopping` is set."""
        with self._lock:
            self._lock.wait_for(lambda: not self._runs)

    def wait_for_hung_bodies(self) -> bool:
        """Give them a last chance to store their late results. False if any is still running."""
        return self.hung.wait(_LAST_CHANCE_SECONDS)

    def _work(self, run: Run) -> None:
        try:
            if self._claim(run):
                current_counter.set((self.hung, run.owner))
                run_claimed(run.thread, self.stopping)
        except BaseException:
            name = run.thread or run.thread_id
            log.exception("The thread %s was dropped, and will be queued again", name)
        finally:
            db.release()
            self._free(run)
            run.ended.set_result(None)

    def _claim(self, run: Run) -> bool:
        try:
            run.thread = None if self.stopping.is_set() else claim(run.thread_id, self.name)
        except (OperationalError, InterfaceError) as error:
            log.warning("A thread stays in the queue for now: %s", error)
        db.release()
        if run.thread is None:
            return False
        # The thread may have been cancelled and continued, while its tool hangs on another worker.
        for other in self.runs():
            earlier = other.thread if other.thread_id == run.thread_id else None
            if earlier and earlier.epoch < run.thread.epoch:
                self.abandon_as_hung(other)
        return True

    def _free(self, run: Run) -> None:
        with self._lock:
            if run in self._runs:
                self._runs.remove(run)
                self._lock.notify_all()
        self.changed.set()
