"""The runner's chore: hands due deliveries to threads, and never waits for one."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from django.db import connection
from django.db.models import Min

from reviewhub.notifications import outbox, sending, streaming
from reviewhub.notifications.slack import posting

log = logging.getLogger(__name__)

MOST_THREADS = 16
# After this many deliveries a thread ends, so that other destinations get one.
_MOST_PER_THREAD = 50


class Dispatcher:
    """One thread to a destination, so that a slow endpoint holds up only its own messages."""

    def __init__(self) -> None:
        self._threads: dict[str, threading.Thread] = {}

    def tick(self) -> None:
        outbox.fill()
        posting.queue_updates()
        self._threads = {key: t for key, t in self._threads.items() if t.is_alive()}
        destinations = sending.due().values("destination").annotate(since=Min("due_at"))
        for key in destinations.order_by("since").values_list("destination", flat=True):
            if len(self._threads) < MOST_THREADS:
                self._start(key, partial(drain, key))
        for pk in streaming.due().values_list("pk", flat=True):
            self._start(f"stream:{pk}", partial(streaming.drain, pk))

    def _start(self, key: str, send: Callable[[], None]) -> None:
        if key not in self._threads:
            # A daemon: what a stopping runner leaves unsent is still in the database.
            thread = threading.Thread(target=_work, args=[send], name="notify", daemon=True)
            self._threads[key] = thread
            thread.start()


def drain(destination: str) -> None:
    """Send what is due for one destination, until something fails."""
    for _ in range(_MOST_PER_THREAD):
        delivery = sending.claim(destination)
        if delivery is None or not sending.attempt(delivery):
            return


def _work(send: Callable[[], None]) -> None:
    try:
        send()
    except Exception:
        log.exception("Sending stopped short. What is left will be tried again.")
    finally:
        connection.close()
