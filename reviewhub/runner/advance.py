"""Takes a thread as far as it will go, and parks it."""

import logging
import threading
import time
from collections import Counter

from django.db import InterfaceError, OperationalError

from reviewhub.approvals.desk import ThreadDesk
from reviewhub.core import bus, db, logs
from reviewhub.refusals import Refusal
from reviewhub.runner import breakpoint_cards, slow_imports
from reviewhub.runner.catalog import agent_and_names_of
from reviewhub.runner.clients import ThreadModels
from reviewhub.runner.engines import engine_for
from reviewhub.runner.interruptions import record_interrupted
from reviewhub.runner.lease import Lease, claim, reclaim
from reviewhub.runtime.basics.errors import Detached, Fenced, StoreLost, describe
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Outcome
from reviewhub.threads.models import Status, Thread

log = logging.getLogger(__name__)

_OUTAGE = (OperationalError, InterfaceError)
_RECONNECT_SECONDS = 0.25
_IMPORT_RECHECK_SECONDS = 5.0
_MOST_TRIES = 8  # at one step, with the database answering in between; half a minute in all


def advance(thread_id: int, runner: str = "", draining: threading.Event | None = None) -> None:
    """Take the thread from whoever has it, and work on it. For use where no runner is up."""
    try:
        thread = claim(thread_id, runner, by_force=True)
    finally:
        db.release()
    run_claimed(thread, draining or threading.Event())


def run_claimed(thread: Thread | None, draining: threading.Event) -> None:
    """Run a claimed thread until it is parked or no longer ours, through any database outage."""
    failures: Counter[int] = Counter()  # by the checkpoint that the failing step runs from
    given_up = ""
    while thread is not None and thread.status == Status.RUNNING:
        lease = Lease(thread, draining)
        work = ThreadWork(lease, ThreadDesk(lease), ThreadModels(thread), draining)
        with logs.about(thread=thread.public_id, agent=thread.agent, mask=work.thread.secrets.mask):
            try:
                bus.hint(thread.public_id, "moved")
                outcome = Outcome("failed", given_up) if given_up else _run(thread, work)
                if thread.status == Status.RUNNING:
                    breakpoint_cards.park(work, lease, outcome)
            except Detached as lost:
                cause = lost.__cause__ if isinstance(lost, StoreLost) else None
                is_bug = cause is not None and not isinstance(cause, _OUTAGE)
                log.warning("Interrupted: %s", lost, exc_info=is_bug)
                # If even its failure cannot be stored, the heartbeat will queue it again.
                thread = None if is_bug and given_up else _recover(lease, work, draining, lost)
                if thread is None:
                    return
                # A full disk is not the step's fault, so it waits for room however long that takes.
                failures[thread.tip] += cause is not None and not db.is_disk_full(cause)
                if is_bug or failures[thread.tip] >= _MOST_TRIES:
                    given_up = f"The step could not be stored. {lost}"
                draining.wait(
                    _RECONNECT_SECONDS * 2 ** (0 if given_up else failures[thread.tip] - 1)
                )


def _run(thread: Thread, work: ThreadWork) -> Outcome:
    agent = None
    try:
        agent, names = agent_and_names_of(thread)
        thread.agent_version = agent.version
        work.thread.other_names = sorted(names - {thread.agent})
        return engine_for(agent).run(agent.target, work)
    except Refusal as refusal:
        if agent is None and (files := slow_imports.still_importing()):
            note = f"Its agent may be in {', '.join(files)}, which is still being imported."
            return Outcome("queued", note, time.time() + _IMPORT_RECHECK_SECONDS)
        return Outcome("failed", refusal.message)
    except Detached:
        raise
    except BaseException as error:
        work.log_failure("The engine", error)
        return Outcome("failed", describe(error))


def _recover(
    lease: Lease, work: ThreadWork, draining: threading.Event, lost: Detached
) -> Thread | None:
    """Store how any attempt of ours ended, and take the thread back if it is still ours."""
    uncounted = isinstance(lost, Fenced)
    while True:
        try:
            for call, outcome in list(work.outcomes.items()):
                lease.save_late(call, call.attempts, outcome)
                del work.outcomes[call]
            with lease.guard():
                if uncounted:
                    record_interrupted(lease.row, work)
                    uncounted = False
                return reclaim(lease.row)
        except StoreLost as error:
            if not isinstance(error.__cause__, _OUTAGE):
                uncounted = False
                log.exception("A late result could not be stored")
                work.outcomes.clear()
            elif draining.is_set() and not work.outcomes:
                return None
            time.sleep(_RECONNECT_SECONDS)
