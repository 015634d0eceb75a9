"""The runner of a hub on SQLite: the only one, admitted by a file lock."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable

from django.db import connection
from filelock import FileLock, Timeout

from reviewhub.core import sql
from reviewhub.runner import dispatch, wake_pipe
from reviewhub.runner.workers import WorkerPool
from reviewhub.threads.queues import Queue, agent_key

log = logging.getLogger(__name__)

_READY = "FROM threads_thread WHERE status = 'queued' AND wake_at IS NULL"
_GROUPS = f"""
    SELECT team_id, decided, engine, agent, agent_source, count(*) {_READY} GROUP BY 1, 2, 3, 4, 5
"""
# The + keeps SQLite off the indexes of teams and agents, which also hold every finished thread.
_FRONT = f"""
    SELECT id {_READY}
    AND +team_id = %s AND decided = %s AND engine = %s AND +agent = %s AND agent_source = %s
    ORDER BY updated_at LIMIT 100
"""


def serve(pool: WorkerPool) -> None:
    lock = FileLock(f"{connection.settings_dict['NAME']}.runner-lock")
    if not _acquire(lock, pool.stopping):
        return
    try:
        dispatch.serve(pool, _Queues(pool), alone=True)
    finally:
        wake_pipe.remove()
        lock.release()


def _acquire(lock: FileLock, stopping: threading.Event) -> bool:
    warned = False
    while not stopping.is_set():
        try:
            lock.acquire(timeout=0.5, poll_interval=0.25)
            return True
        except Timeout:
            if not warned:
                log.warning("Another runner has this SQLite database. Standing by until it stops.")
            warned = True
    return False


class _Queues:
    """See `dispatch.Queues`. There are no jobs: a queue is the ready threads' own rows."""

    def __init__(self, pool: WorkerPool) -> None:
        self._pool = pool
        self._columns: dict[Queue, list[object]] = {}  # what each queue's rows have in common
        self._fronts: dict[Queue, deque[int]] = {}  # read ahead, as finding them takes a scan

    def lengths(self) -> Counter[Queue]:
        found: Counter[Queue] = Counter()
        for team, decided, *agent, count in sql.fetch(_GROUPS):
            queue = Queue(team, agent_key(*agent), bool(decided))
            found[queue] += count
            self._columns[queue] = [team, decided, *agent]
        # More ids than the queue now has means that some of those threads were cancelled.
        self._fronts = {q: ids for q, ids in self._fronts.items() if 0 < len(ids) <= found[q]}
        return found

    def take(self, queue: Queue) -> int | None:
        front = self._fronts.setdefault(queue, deque())
        if not front:
            being_claimed = {run.thread_id for run in self._pool.runs() if run.thread is None}
            rows = sql.fetch(_FRONT, self._columns[queue])
            front.extend(pk for (pk,) in rows if pk not in being_claimed)
        return front.popleft() if front else None

    def listen(self, on_work: Callable[[], None], stopping: threading.Event) -> None:
        wake_pipe.listen(on_work, stopping)
