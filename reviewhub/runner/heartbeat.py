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

from reviewhub.core import db, sql
from reviewhub.runner.catalog import catalog
from reviewhub.runner.models import SILENCE, Runner
from reviewhub.runner.placement import keys_of, placement
from reviewhub.runner.workers import WorkerPool
from reviewhub.runtime.basics import codec
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.queues import QUEUE_FIELDS
from reviewhub.threads.waking import enqueue

log = logging.getLogger(__name__)

_BEAT_SECONDS = 1.0
_GAP_SECONDS = SILENCE.total_seconds() / 2
_REMEMBERED = timedelta(hours=1)  # how long the admin page shows a runner that was lost
_HUNG_SHOWN = 20

# Plain SQL, because an idle runner does little else, and the ORM would take most of its time.
_SET_SEEN = "UPDATE runner_runner SET seen_at = {} WHERE name = %s RETURNING name"
_SEEN = {
    "postgresql": _SET_SEEN.format("statement_timestamp()"),
    "sqlite": _SET_SEEN.format("strftime('%%Y-%%m-%%d %%H:%%M:%%f', 'now')"),
}
_KEYS_OF_OTHERS = """
    SELECT agent_keys FROM runner_runner WHERE name != %s AND seen_at > now() - %s::interval
"""
_RUNNING = "SELECT id, epoch, runner FROM threads_thread WHERE status = 'running'"
_RUNNING_THREADS = Thread.objects.filter(status=Status.RUNNING)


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
            try:
                self._deployed_agents = _deployed_agents()
            except Exception:
                log.exception("The agents folder could not be read")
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
        about = {**self._deployed_agents, **_state_of(pool)}
        is_listed = sql.fetch(_SEEN[connection.vendor], [pool.name])
        if not is_listed:
            gone = Q() if self._alone else Q(seen_at__lt=Now() - _REMEMBERED)
            Runner.objects.filter(gone).delete()
            Runner.objects.create(
                name=pool.name,
                started_at=self._started,
                seen_at=Now(),
                workers=pool.workers,
                **about,
            )
        elif changed := {k: value for k, value in about.items() if value != self._written.get(k)}:
            Runner.objects.filter(name=pool.name).update(**changed)
            if stopped := changed.get("hung_limit_stops"):
                log.error("Too many hung bodies. Taking no threads of %s", " or ".join(stopped))
        if connection.vendor == "postgresql":
            others = sql.fetch(_KEYS_OF_OTHERS, [pool.name, SILENCE])
            placement.update(about["agent_keys"], [codec.decode(keys) for (keys,) in others])
        self._written = about
        if not (self._alone or self.fresh) and (self._beat_at or _database_just_restarted()):
            # Whatever stopped our heartbeat may have stopped the others', so give them time.
            self._take_over_from = time.monotonic() + SILENCE.total_seconds()
        self._beat_at = time.monotonic()

    def _take_over(self) -> None:
        pool, running = self._pool, _RUNNING_THREADS
        # Listed before the query, which would miss a thread that was claimed after it.
        claimed = [run for run in pool.runs() if run.thread]
        found = sql.fetch(_RUNNING)
        ours = {pk: epoch for pk, epoch, runner in found if runner == pool.name}
        for run in claimed:
            if run.thread_id not in ours:
                pool.abandon_as_hung(run)
        # A claim can commit although its reply is lost, and then nobody here knows of it.
        for pk, epoch in ours.items():
            if not pool.holds(pk):
                _requeue(running.filter(pk=pk, epoch=epoch))
        may_take_over = self._alone or (self.fresh and time.monotonic() >= self._take_over_from)
        if may_take_over and len(found) > len(ours):
            live = Runner.objects.live().values("name")
            _requeue(running.exclude(runner=pool.name).exclude(runner__in=live))


def _state_of(pool: WorkerPool) -> dict[str, Any]:
    # A worker that has just parked its thread looks the same as a hung one, but only for a moment.
    hung = [body for body in pool.hung.all() if body.age > _BEAT_SECONDS / 2]
    stopped = {owner.agent_name for owner in pool.hung.owners_at_limit()}
    return {
        "draining": pool.stopping.is_set(),
        "busy": pool.busy,
        "hung": len(hung),
        "newest_hung": [body.description for body in hung[-_HUNG_SHOWN:]],
        "hung_limit_stops": ["any agent"] if pool.hung.full else sorted(stopped),
    }


def _deployed_agents() -> dict[str, Any]:
    found = catalog()
    return {
        "agents": {name: agent.version for name, agent in found.agents.items()},
        "agent_keys": keys_of(found),
        "errors": [str(error).encode(errors="replace").decode() for error in found.errors],
    }


def _database_just_restarted() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT now() - pg_postmaster_start_time()")
        return bool(cursor.fetchone()[0] < SILENCE)


def _requeue(threads: QuerySet[Thread]) -> None:
    """Queue these threads and shut out their runners. Locked ones wait for the next beat."""
    if not threads.exists():
        return
    with transaction.atomic():
        locked = threads.select_for_update(no_key=True, skip_locked=True, of=["self"])
        found = list(locked.only(*QUEUE_FIELDS, "public_id", "runner"))
        Thread.objects.filter(pk__in=[thread.pk for thread in found]).update(
            status=Status.QUEUED, epoch=F("epoch") + 1, updated_at=timezone.now()
        )
        for thread in found:
            enqueue(thread)
    for thread in found:
        log.warning("Taking over the thread %s from %s", thread, thread.runner or "a command")
