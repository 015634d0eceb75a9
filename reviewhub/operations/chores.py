import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from django.db import connection
from django.utils import timezone

from reviewhub.core import environment
from reviewhub.core.chores import chore
from reviewhub.core.encryption import keyring
from reviewhub.core.encryption.keys import EncryptionError
from reviewhub.notifications import alarms
from reviewhub.operations import stalls
from reviewhub.operations.pruning import prune
from reviewhub.runtime.basics.actors import CLOCK

log = logging.getLogger(__name__)

RETENTION_DAYS = environment.number("REVIEWHUB_RETENTION_DAYS", 0, minimum=0)
ARCHIVE = environment.text("REVIEWHUB_ARCHIVE")
RETENTION_LOCK = 0x72657461696E  # "retain"


@chore(every=5)
def stop_without_key() -> None:
    """For a runner that was frozen, or cut off from the database, while the hub was encrypted."""
    try:
        keyring.check()
    except EncryptionError as error:
        log.error("This runner is stopping. %s", error)
        os.kill(os.getpid(), signal.SIGTERM)


_stuck_before: set[stalls.Reason] = set()


@chore(every=30)
def report_stalls() -> None:
    """Mail the superusers about each stall that two checks in a row have found.

    One check is not enough, because a restart or an edit can look like a stall for a moment.
    """
    found = stalls.find()
    for stall in found:
        if stall.reason in _stuck_before:
            alarms.tell_of_stall(stall.headline, stall.advice)
    _stuck_before.clear()
    _stuck_before.update(stall.reason for stall in found)


@chore(every=3600)
def apply_retention() -> None:
    if not RETENTION_DAYS:
        return
    cutoff = timezone.now() - timedelta(days=RETENTION_DAYS)
    with _pruning_lock() as ours:
        if ours:
            prune(CLOCK, cutoff, archive=Path(ARCHIVE).expanduser() if ARCHIVE else None)


@contextmanager
def _pruning_lock() -> Iterator[bool]:
    """Take the pruning lock, and yield whether we got it. SQLite has only one runner."""
    if connection.vendor != "postgresql":
        yield True
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s)", [RETENTION_LOCK])
        (ours,) = cursor.fetchone()
        try:
            yield ours
        finally:
            if ours:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [RETENTION_LOCK])
