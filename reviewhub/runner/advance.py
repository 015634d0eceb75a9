"""Takes a thread as far as it will go, and parks it."""

import logging
import threading
import time
from datetime import UTC, datetime

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from reviewhub.approvals.desk import ThreadGate
from reviewhub.core import bus, db, logs, sql
from reviewhub.refusals import Refusal
from reviewhub.runner.actions.ending import end_thread
from reviewhub.runner.catalog import agent_of
from reviewhub.runner.clients import ThreadModels
from reviewhub.runner.engines import engine_for
from reviewhub.runner.lease import Lease, claim, reclaim
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.errors import Detached, StoreLost, describe
from reviewhub.runtime.execution.engine import Outcome
from reviewhub.runtime.execution.work import Run
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.waking import enqueue

log = logging.getLogger(__name__)

_OUTAGE = (OperationalError, InterfaceError)
_RECONNECT_SECONDS = 0.25


def advance(thread_id: int, runner: str = "", draining: threading.Event | None = None) -> None:
    """Take the thread from whoever has it, and work on it. For use where no runner is up."""
    try:
        thread = claim(thread_id, runner, by_force=True)
    finally:
        db.release()
    if thread:
        work(thread, draining or threading.Event())


def work(thread: Thread | None, draining: threading.Event) -> None:
    """Run a claimed thread until it is parked or no longer ours, through any database outage."""
    fault = ""
    while thread is not None:
        lease = Lease(thread)
        run = Run(lease, ThreadGate(lease), ThreadModels(thread), draining)
        with logs.about(thread=thread.public_id, agent=thread.agent, mask=run.thread.secrets.mask):
            try:
                if _stretch(lease, run, fault):
                    return
            except Detached as lost:
                if isinstance(lost, StoreLost) and not isinstance(lost.__cause__, _OUTAGE):
                    log.exception("A step could not be stored")
                    if fault:
                        return
                    fault = f"The step could not be stored. {lost}"
                else:
                    log.warning("Interrupted: %s", lost)
                thread = _recover(lease, run, draining)


def _stretch(lease: Lease, run: Run, fault: str) -> bool:
    """False if the thread was woken meanwhile, and needs another look."""
    thread, wakes = lease.row, lease.row.wakes
    bus.hint(thread.public_id, "moved")
    run.when_done = lambda: end_thread(RUNNER, thread, Status.DONE, "")
    outcome = Outcome("failed", fault) if fault else _run(thread, run)
    if thread.status == Status.RUNNING:
        run.flush_with(lambda: _park(lease, outcome, woken=thread.wakes != wakes, run=run))
    return thread.status != Status.RUNNING


def _run(thread: Thread, run: Run) -> Outcome:
    try:
        agent = agent_of(thread)
        thread.agent_version = agent.version
        return engine_for(agent).run(agent, run)
    except Refusal as refusal:
        return Outcome("failed", refusal.message)
    except Detached:
        raise
    except BaseException as error:
        run.log_failure("The engine", error)
        return Outcome("failed", describe(error))


def _park(lease: Lease, outcome: Outcome, *, woken: bool, run: Run) -> None:
    thread = lease.row
    message = codec.column_text(lease.thread.secrets.mask(outcome.message))
    if outcome.status not in ("waiting", "queued"):
        end_thread(outcome.author, thread, outcome.status, message)
        return
    if woken and not run.draining.is_set():
        return
    due = woken or (outcome.wake_at is not None and outcome.wake_at <= time.time())
    thread.status, thread.note = Status.QUEUED if due else outcome.status, message
    if outcome.wake_at and not due:
        thread.wake_at = datetime.fromtimestamp(outcome.wake_at, UTC)
    thread.updated_at = timezone.now()
    sql.update(thread, "status", "note", "wake_at", "updated_at", "agent_version")
    if due:
        enqueue(thread.pk)


def _recover(lease: Lease, run: Run, draining: threading.Event) -> Thread | None:
    """Say how any attempt of ours ended, and take the thread back if it is still ours."""
    while True:
        try:
            for call, outcome in list(run.outcomes.items()):
                lease.save_late(call, call.attempts, outcome)
                del run.outcomes[call]
            with lease.guard():
                found = reclaim(lease.row)
            time.sleep(_RECONNECT_SECONDS if found else 0)  # the fault may well come again
            return found
        except StoreLost as lost:
            if not isinstance(lost.__cause__, _OUTAGE):
                log.exception("A late result could not be stored")
                run.outcomes.clear()
            elif draining.wait(_RECONNECT_SECONDS) and not run.outcomes:
                return None
            elif draining.is_set():
                time.sleep(_RECONNECT_SECONDS)
