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


def serve(crew: WorkerPool) -> None:
    """Advance queued threads until the crew is stopping, and then let those under way park."""
    lock = FileLock(f"{connection.settings_dict['NAME']}.runner-lock")
    if not _admitted(lock, crew.stopping):
        return
    news = threading.Event()
    listener = bus.Listener(lambda _: news.set())
    try:
        with Heartbeat(crew, alone=True).kept():
            listener.start()
            log.info("Taking work from the queue")
            while not crew.stopping.is_set():
                if news.wait(0.1):
                    news.clear()
                    _dispatch(crew, news)
    finally:
        listener.stop()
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


def _dispatch(crew: WorkerPool, news: threading.Event) -> None:
    ready = Thread.objects.filter(status=Status.QUEUED, wake_at=None).order_by("updated_at")
    try:
        for pk in ready.values_list("pk", flat=True)[: crew.workers]:
            if crew.full:
                return
            if working := crew.start(pk):
                working.add_done_callback(lambda _: news.set())
    except Error as error:
        log.warning("Waiting for the database: %s", error)
        db.release()
        crew.stopping.wait(1)
