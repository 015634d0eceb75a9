"""The runner of a hub on SQLite: the only one, admitted by a file lock."""

import logging
import threading

from django.db import Error, connection
from filelock import FileLock, Timeout

from reviewhub.core import bus, db
from reviewhub.runner.heartbeat import Heartbeat
from reviewhub.runner.workers import WorkerPool
from reviewhub.threads.models import Status, Thread

log = logging.getLogger(__name__)


def serve(pool: WorkerPool) -> None:
    """Advance queued threads until asked to stop, and then let those under way pause."""
    lock = FileLock(f"{connection.settings_dict['NAME']}.runner-lock")
    if not _acquire(lock, pool.stopping):
        return
    changed = threading.Event()
    listener = bus.Listener(lambda _: changed.set())
    try:
        with Heartbeat(pool, alone=True).kept():
            listener.start()
            log.info("Taking work from the queue")
            while not pool.stopping.is_set():
                if changed.wait(0.1):
                    changed.clear()
                    _dispatch(pool, changed)
    finally:
        listener.stop()
        lock.release()


def _acquire(lock: FileLock, stopping: threading.Event) -> bool:
    warned = False
    while not stopping.is_set():
        try:
            lock.acquire(timeout=0.5)
            return True
        except Timeout:
            if not warned:
                log.warning("Another runner has this SQLite database. Standing by until it stops.")
            warned = True
    return False


def _dispatch(pool: WorkerPool, changed: threading.Event) -> None:
    ready = Thread.objects.filter(status=Status.QUEUED, wake_at=None).order_by("updated_at")
    try:
        for pk in ready.values_list("pk", flat=True)[: pool.workers]:
            if pool.full:
                return
            if working := pool.start(pk):
                working.add_done_callback(lambda _: changed.set())
    except Error as error:
        log.warning("Waiting for the database: %s", error)
        db.release()
        pool.stopping.wait(1)
