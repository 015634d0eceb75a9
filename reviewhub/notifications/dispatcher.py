"""The runner's chore: hands due deliveries to threads, and never waits for one."""

import logging
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from django.db import connection
from django.db.models import Min

from reviewhub.notifications import outbox, sending, streaming
from reviewhub.notifications.slack import posting

log = logging.getLogger(__name__)

# A thread that waits for an answer holds two file descriptors, and no connection from the pool.
MOST_THREADS = 128
# One service that hangs can stand behind any number of destinations, such as everyone's phones.
MOST_PER_SERVICE = 32
# After this many deliveries a thread ends, so that other destinations get one.
_MOST_PER_THREAD = 50


class _Sender(NamedTuple):
    thread: threading.Thread
    service: str


class Dispatcher:
    """One thread to a destination, so that a slow endpoint holds up only its own messages.

    Destinations whose last attempt failed get only half of the threads, overall and of a service's.
    However many of them hang, the other half is left for those that work.
    """

    def __init__(self) -> None:
        self._senders: dict[str, _Sender] = {}  # by destination
        self._streams: dict[int, threading.Thread] = {}
        self._failing: set[str] = set()

    def tick(self) -> None:
        outbox.fill()
        posting.queue_updates()
        self._senders = {key: s for key, s in self._senders.items() if s.thread.is_alive()}
        for destination, service in _due_destinations():
            if destination not in self._senders and self._has_room(destination, service):
                thread = _start(partial(self._drain, destination))
                self._senders[destination] = _Sender(thread, service)
        # Only admins add streams, so each has a thread of its own, outside the limits.
        self._streams = {pk: thread for pk, thread in self._streams.items() if thread.is_alive()}
        for pk in streaming.due().values_list("pk", flat=True):
            if pk not in self._streams:
                self._streams[pk] = _start(partial(streaming.drain, pk))

    def _has_room(self, destination: str, service: str) -> bool:
        share = 0.5 if destination in self._failing else 1
        to_service = sum(sender.service == service for sender in self._senders.values())
        return len(self._senders) < share * MOST_THREADS and to_service < share * MOST_PER_SERVICE

    def _drain(self, destination: str) -> None:
        if drain(destination):
            self._failing.discard(destination)
        else:
            self._failing.add(destination)


def _due_destinations() -> Iterator[tuple[str, str]]:
    """Each with its service, which is a host or else a channel. The longest due come first."""
    rows = sending.due().values_list("destination", "channel", "endpoint__url", "device__url")
    for destination, channel, *urls, _ in rows.annotate(since=Min("due_at")).order_by("since"):
        yield destination, next((urlsplit(url).netloc for url in urls if url), channel)


def drain(destination: str) -> bool:
    """Send what is due for one destination. False if it stopped because something failed."""
    for _ in range(_MOST_PER_THREAD):
        delivery = sending.claim(destination)
        if delivery is None:
            break
        if not sending.attempt(delivery):
            return False
    return True


def _start(send: Callable[[], None]) -> threading.Thread:
    # A daemon: what a stopping runner leaves unsent is still in the database.
    thread = threading.Thread(target=_work, args=[send], name="notify", daemon=True)
    thread.start()
    return thread


def _work(send: Callable[[], None]) -> None:
    try:
        send()
    except Exception:
        log.exception("Sending stopped short. What is left will be tried again.")
    finally:
        connection.close()
