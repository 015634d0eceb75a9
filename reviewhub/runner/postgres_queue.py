"""A runner of a hub on PostgreSQL: one of any number of Procrastinate workers."""

import asyncio
import logging
from typing import Any

import psycopg
from django.db import connection
from procrastinate.exceptions import ConnectorException
from psycopg_pool import AsyncConnectionPool

from reviewhub.runner import jobs
from reviewhub.runner.heartbeat import Heartbeat
from reviewhub.runner.workers import WorkerPool

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_OUTAGE = (ConnectorException, psycopg.Error)


def serve(pool: WorkerPool) -> None:
    """Advance queued threads until asked to stop, and then let those under way pause."""
    # During an outage it would log a traceback for every job.
    logging.getLogger("procrastinate").setLevel(logging.CRITICAL)
    heartbeat = Heartbeat(pool, alone=False)
    with heartbeat.kept():
        asyncio.run(_Worker(pool, heartbeat).run())


class _Worker:
    def __init__(self, pool: WorkerPool, heartbeat: Heartbeat) -> None:
        self._pool = pool
        self._heartbeat = heartbeat
        params = connection.get_connection_params()
        self._params = {k: v for k, v in params.items() if k not in ("context", "cursor_factory")}
        self._lost = False

    async def run(self) -> None:
        asyncio.get_running_loop().set_exception_handler(_unless_outage)
        working = asyncio.create_task(self._work_through_outages())
        while not (self._pool.stopping.is_set() or working.done()):
            await asyncio.sleep(_TICK_SECONDS)
        working.cancel()
        await asyncio.wait([working])
        if not working.cancelled():
            working.result()

    async def _work_through_outages(self) -> None:
        while not self._pool.stopping.is_set():
            try:
                if self._heartbeat.fresh:
                    await self._work()
            except _OUTAGE as error:
                if not self._lost:
                    log.warning("Lost the queue, will retry: %s", error.__cause__ or error)
                self._lost = True
            await asyncio.sleep(_TICK_SECONDS)

    async def _work(self) -> None:
        """Procrastinate's worker ends at its first database error. Running threads go on."""
        app = jobs.worker_app()
        app.task(name=jobs.TASK, queue=jobs.QUEUE)(self._advance)
        connections: AsyncConnectionPool = AsyncConnectionPool(
            kwargs=self._params, min_size=1, max_size=3, timeout=1, configure=_configure, open=False
        )
        async with connections, app.open_async(connections):
            await app.check_connection_async()
            log.info("Taking work from the queue")
            self._lost = False
            await app.run_worker_async(
                queues=[jobs.QUEUE],
                concurrency=self._pool.workers,
                fetch_job_polling_interval=0.5,
                abort_job_polling_interval=3600,
                shutdown_graceful_timeout=0,
                install_signal_handlers=False,
            )

    async def _advance(self, thread_id: int) -> None:
        while not self._heartbeat.fresh:
            await asyncio.sleep(_TICK_SECONDS)
        await asyncio.wrap_future(self._pool.offer(thread_id))


async def _configure(pooled: psycopg.AsyncConnection) -> None:
    await pooled.set_autocommit(True)
    pooled.prepare_threshold = 0
    # Jobs are only fetched here, and a crash that undoes a fetch does no harm.
    await pooled.execute("SET synchronous_commit = off")


def _unless_outage(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """The worker's side tasks die of an outage too, which is logged once elsewhere."""
    if not isinstance(context.get("exception"), _OUTAGE):
        loop.default_exception_handler(context)
