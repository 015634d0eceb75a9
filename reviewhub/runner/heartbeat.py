"""A runner's heartbeat, and the taking over of threads whose runner has none."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from reviewhub.core import db
from reviewhub.runner.catalog import catalog
from reviewhub.runner.models import SILENCE, Runner
from reviewhub.runner.workers import WorkerPool
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.waking import enqueue

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0
_GAP_SECONDS = SILENCE.total_seconds() / 2
_REMEMBERED = timedelta(hours=1)  # how long the admin page shows a runner that was lost


class Heartbeat:
    """`alone` says that a file lock has shown every other runner to be dead."""

    def __init__(self, pool: WorkerPool, *, alone: bool) -> None:
        self._pool = pool
        self._alone = alone
        self._started = timezone.now()
        self._deployed_agents = _deployed_agents()
        self._written: dict[str, Any] = {}
        self._beat_at: float | None = None
        self._take_over_from = 0.0
        self._leaving = threading.Event()

    @property
    def fresh(self) -> bool:
        """Whether our last heartbeat is recent. If not, other runners would take what we claim."""
        return self._beat_at is not None and time.monotonic() - self._beat_at < _GAP_SECONDS

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Beat during the block, and then until the workers have paused their threads."""
        beating = threading.Thread(target=self._keep, name="heartbeat", daemon=True)
        beating.start()
        threading.Thread(target=self._watch_agents, name="agents", daemon=True).start()
        try:
            yield
        finally:
            self._pool.stopping.set()
            self._pool.drain()
            self._leaving.set()
            beating.join(_GAP_SECONDS)

    def _watch_agents(self) -> None:
        # Apart from the heartbeat, which must not wait for a slow import.
        while not self._leaving.wait(_BEAT_SECONDS):
            self._deployed_agents = _deployed_agents()
            db.release()

    def _keep(self) -> None:
        # The connection is kept between beats: a busy pool must not make us look dead.
        failing = False
        while not self._leaving.is_set():
            try:
                self._beat()
                self._take_over()
                failing = False
            except Exception as error:
                if not failing:
                    unexpected = not isinstance(error, Error)
                    log.warning("The heartbeat failed: %s", error, exc_info=unexpected)
                failing = True
                db.release()
            self._leaving.wait(_BEAT_SECONDS / 4 if failing else _BEAT_SECONDS)
        with suppress(Error):
            Runner.objects.filter(name=self._pool.name).delete()
        connection.close()

    def _beat(self) -> None:
        pool = self._pool
        about = {**self._deployed_agents, "draining": pool.stopping.is_set()}
        changed = {} if about == self._written else about
        if not Runner.objects.filter(name=pool.name).update(seen_at=Now(), **changed):
            gone = Q() if self._alone else Q(seen_at__lt=Now() - _REMEMBERED)
            Runner.objects.filter(gone).delete()
            Runner.objects.create(
                name=pool.name,
                started_at=self._started,
                seen_at=Now(),
                workers=pool.workers,
                **about,
            )
        self._written = about
        if not (self._alone or self.fresh) and (self._beat_at or _just_restarted()):
            # Whatever stopped our heartbeat may have stopped the others', so give them time.
            self._take_over_from = time.monotonic() + SILENCE.total_seconds()
        self._beat_at = time.monotonic()

    def _take_over(self) -> None:
        name = self._pool.name
        running = Thread.objects.filter(status=Status.RUNNING)
        # A claim can commit although its reply is lost, and then nobody here knows of it.
        for pk, epoch in running.filter(runner=name).values_list("pk", "epoch"):
            if not self._pool.holds(pk):
                _requeue(running.filter(pk=pk, epoch=epoch))
        if self._alone or (self.fresh and time.monotonic() >= self._take_over_from):
            live = Runner.objects.live().values("name")
            _requeue(running.exclude(runner=name).exclude(runner__in=live))


def _deployed_agents() -> dict[str, Any]:
    found = catalog()
    return {
        "agents": {name: agent.version for name, agent in found.agents.items()},
        "errors": [str(error).encode(errors="replace").decode() for error in found.errors],
    }


def _just_restarted() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT now() - pg_postmaster_start_time()")
        return bool(cursor.fetchone()[0] < SILENCE)


def _requeue(threads: QuerySet[Thread]) -> None:
    """Queue these threads and shut out their runners. Locked ones wait for the next beat."""
    if not threads.exists():
        return
    with transaction.atomic():
        locked = threads.select_for_update(no_key=True, skip_locked=True, of=["self"])
        found = list(locked.values_list("pk", "public_id", "runner"))
        Thread.objects.filter(pk__in=[pk for pk, _, _ in found]).update(
            status=Status.QUEUED, epoch=F("epoch") + 1, updated_at=timezone.now()
        )
        for pk, _, _ in found:
            enqueue(pk)
    for _, public_id, runner in found:
        log.warning("Taking over the thread %s from %s", public_id, runner or "a command")
