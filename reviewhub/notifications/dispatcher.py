"""The runner's chore: hands due deliveries to threads, and never waits for one."""

import logging
import threading

from django.db import connection
from django.db.models import Min

from reviewhub.notifications import outbox, sending

log = logging.getLogger(__name__)

MOST_THREADS = 8
# After this many deliveries a thread ends, so that other destinations get one.
_MOST_PER_THREAD = 50


class Dispatcher:
    """One thread to a destination, so that a slow endpoint holds up only its own messages."""

    def __init__(self) -> None:
        self._threads: dict[int | None, threading.Thread] = {}

    def tick(self) -> None:
        outbox.fill()
        self._threads = {key: t for key, t in self._threads.items() if t.is_alive()}
        destinations = sending.due().values("endpoint").annotate(since=Min("due_at"))
        for key in destinations.order_by("since").values_list("endpoint", flat=True):
            if key not in self._threads and len(self._threads) < MOST_THREADS:
                # A daemon: what a stopping runner leaves unsent is still in the outbox.
                thread = threading.Thread(target=_work, args=[key], name="notify", daemon=True)
                self._threads[key] = thread
                thread.start()


def drain(endpoint_id: int | None) -> None:
    """Send what is due for one endpoint, or by email, until something fails."""
    for _ in range(_MOST_PER_THREAD):
        delivery = sending.claim(endpoint_id)
        if delivery is None or not sending.attempt(delivery):
            return


def _work(endpoint_id: int | None) -> None:
    try:
        drain(endpoint_id)
    except Exception:
        log.exception("Sending stopped short. What is left will be tried again.")
    finally:
        connection.close()
