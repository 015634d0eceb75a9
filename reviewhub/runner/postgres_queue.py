"""A runner of a hub on PostgreSQL: one of any number that take Procrastinate's jobs."""

import logging
import selectors
import threading
from collections.abc import Callable

import psycopg
from django.db import connection

from reviewhub.runner import dispatch, jobs
from reviewhub.runner.workers import WorkerPool

log = logging.getLogger(__name__)

_RECONNECT_SECONDS = 0.25


def serve(pool: WorkerPool) -> None:
    dispatch.serve(pool, _Queues(), alone=False)


class _Queues:
    """See `dispatch.Queues`."""

    lengths = staticmethod(jobs.lengths)
    take = staticmethod(jobs.fetch)

    def listen(self, on_work: Callable[[], None], stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                _listen(on_work)
            except psycopg.Error as error:
                log.debug("Cannot listen for jobs, will retry: %s", error)
                stopping.wait(_RECONNECT_SECONDS)


def _listen(on_work: Callable[[], None]) -> None:
    with (
        psycopg.connect(**connection.get_connection_params(), autocommit=True) as listening,
        selectors.DefaultSelector() as selector,
    ):
        listening.execute(f'LISTEN "{jobs.CHANNEL}"')
        selector.register(listening.fileno(), selectors.EVENT_READ)
        while True:
            list(listening.notifies(timeout=0))
            on_work()
            selector.select()  # psycopg's own wait would wake ten times a second
