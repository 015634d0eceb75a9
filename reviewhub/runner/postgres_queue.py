"""A runner of a hub on PostgreSQL: one of any number of Procrastinate workers."""

import asyncio
import logging
from typing import Any

import procrastinate
import psycopg
from django.db import connection
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from psycopg_pool import AsyncConnectionPool

from reviewhub.runner import jobs
from reviewhub.runner.heartbeat import Heartbeat
from reviewhub.runner.workers import WorkerPool

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
_OUTAGE = (ConnectorException, psycopg.Error)


def serve(crew: WorkerPool) -> None:
    """Advance queued threads until the crew is stopping, and then let those under way park."""
    logging.getLogger("procrastinate").setLevel(logging.CRITICAL)  # a traceback a job, in an outage
    heartbeat = Heartbeat(crew, alone=False)
    with heartbeat.kept():
        asyncio.run(_Worker(crew, heartbeat).run())


class _Worker:
    def __init__(self, crew: WorkerPool, heartbeat: Heartbeat) -> None:
        self._crew = crew
        self._heartbeat = heartbeat
        params = connection.get_connection_params()
        self._params = {k: v for k, v in params.items() if k not in ("context", "cursor_factory")}
        self._lost = False

    async def run(self) -> None:
        asyncio.get_running_loop().set_exception_handler(_unless_outage)
        working = asyncio.create_task(self._work_through_outages())
        while not (self._crew.stopping.is_set() or working.done()):
            await asyncio.sleep(_TICK_SECONDS)
        working.cancel()
        await asyncio.wait([working])
        if not working.cancelled():
            working.result()

    async def _work_through_outages(self) -> None:
        while not self._crew.stopping.is_set():
            try:
                if self._heartbeat.fresh:
                    await self._work()
            except _OUTAGE as error:
                if not self._lost:
                    log.warning("Lost the queue, will retry: %s", error.__cause__ or error)
                self._lost = True
            await asyncio.sleep(_TICK_SECONDS)

    async def _work(self) -> None:
        """Procrastinate's worker ends at its first database error. The crew carries on."""
        app = procrastinate.App(connector=procrastinate.PsycopgConnector())
        app.job_manager = _Manager(app.connector)
        app.task(name=jobs.TASK, queue=jobs.QUEUE)(self._advance)
        pool: AsyncConnectionPool = AsyncConnectionPool(
            kwargs=self._params, min_size=1, max_size=3, timeout=1, configure=_configure, open=False
        )
        async with pool, app.open_async(pool):
            await app.check_connection_async()
            log.info("Taking work from the queue")
            self._lost = False
            await app.run_worker_async(
                queues=[jobs.QUEUE],
                concurrency=self._crew.workers,
                fetch_job_polling_interval=0.5,
                abort_job_polling_interval=3600,
                update_heartbeat_interval=jobs.WORKER_SILENCE_SECONDS / 6,
                stalled_worker_timeout=jobs.WORKER_SILENCE_SECONDS,
                shutdown_graceful_timeout=0,
                install_signal_handlers=False,
            )

    async def _advance(self, thread_id: int) -> None:
        while not self._heartbeat.fresh:
            await asyncio.sleep(_TICK_SECONDS)
        await asyncio.wrap_future(self._crew.offer(thread_id))


class _Manager(JobManager):
    # The worker forgets a notification that comes while it is fetching, until its next poll.
    _notified = False

    async def listen_for_jobs(self, *, on_notification: Any, queues: Any = None) -> None:
        async def note(**notification: Any) -> None:
            self._notified = True
            await on_notification(**notification)

        await super().listen_for_jobs(on_notification=note, queues=queues)

    async def fetch_job(self, queues: Any, worker_id: int) -> Job | None:
        while True:
            self._notified = False
            job = await super().fetch_job(queues, worker_id)
            if job or not self._notified:
                return job

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        assert job.id
        jobs.finished.add(job.id)


async def _configure(line: psycopg.AsyncConnection) -> None:
    await line.set_autocommit(True)
    line.prepare_threshold = 0
    # Jobs are only fetched here, and a crash that undoes a fetch does no harm.
    await line.execute("SET synchronous_commit = off")


def _unless_outage(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """The worker's side tasks die of an outage too, which is logged once elsewhere."""
    if not isinstance(context.get("exception"), _OUTAGE):
        loop.default_exception_handler(context)
