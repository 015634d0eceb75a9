"""The runner of a hub on SQLite: the only one, admitted by a file lock."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import Error, connection
from filelock import FileLock, Timeout

from reviewhub.core import bus, db
from reviewhub.runner.advance import work
from reviewhub.runner.lease import claim
from reviewhub.threads.models import Status, Thread

log = logging.getLogger(__name__)


def serve(name: str, workers: int, stopping: threading.Event) -> None:
    """Advance queued threads until `stopping` is set, and then let those under way park."""
    lock = FileLock(f"{connection.settings_dict['NAME']}.runner-lock")
    if not _admitted(lock, stopping):
        return
    try:
        Dispatcher(name, workers, stopping).run()
    finally:
        lock.release()


def _admitted(lock: FileLock, stopping: threading.Event) -> bool:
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


class Dispatcher:
    def __init__(self, name: str, workers: int, stopping: threading.Event) -> None:
        self._name = name
        self._stopping = stopping
        self._workers = workers
        self._free = threading.Semaphore(workers)
        self._news = threading.Event()

    def run(self) -> None:
        listener = bus.Listener(lambda _: self._news.set())
        listener.start()
        recovered = False
        with ThreadPoolExecutor(self._workers, "worker") as pool:
            while not self._stopping.is_set():
                if not self._news.wait(0.1):
                    continue
                self._news.clear()
                try:
                    if not recovered:  # whatever is running was left by a runner that died
                        Thread.objects.filter(status=Status.RUNNING).update(status=Status.QUEUED)
                        recovered = True
                    self._dispatch(pool)
                except Error as error:
                    log.warning("Waiting for the database: %s", error)
                    self._stopping.wait(1)
                finally:
                    db.release()
        listener.stop()

    def _dispatch(self, pool: ThreadPoolExecutor) -> None:
        ready = Thread.objects.filter(status=Status.QUEUED, wake_at=None).order_by("updated_at")
        for pk in ready.values_list("pk", flat=True)[: self._workers]:
            if not self._free.acquire(blocking=False):
                return
            thread = None
            try:
                thread = claim(pk, self._name)
            finally:
                if thread is None:
                    self._free.release()
            if thread:
                pool.submit(self._work, thread)

    def _work(self, thread: Thread) -> None:
        try:
            work(thread, self._stopping)
        except BaseException:
            log.exception("The thread %s was dropped until the runner restarts", thread.public_id)
        finally:
            self._free.release()
            self._news.set()
