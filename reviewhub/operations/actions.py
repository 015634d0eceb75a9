"""Copying a whole hub: to a file, from a file, and from SQLite to PostgreSQL.

Only the command line reaches these, and whoever has that has the database.
"""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import DataError, IntegrityError, OperationalError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.utils import ConnectionHandler
from django.utils import timezone

from reviewhub.accounts.models import User
from reviewhub.audit import trail
from reviewhub.core import environment
from reviewhub.operations import archive, rows
from reviewhub.operations.health import is_migrated
from reviewhub.refusals import Conflict, Invalid, NotFound
from reviewhub.runtime.actors import Actor
from reviewhub.threads.models import Status, Thread


def back_up(file: Path, watch: rows.Watch = iter) -> dict[str, Any]:
    """Write the hub as of one instant to `file`, and return its header. The hub may be running."""
    if not is_migrated():
        raise Conflict("The database is empty or out of date: check the settings, or `migrate`.")
    source = connections["default"]
    with rows.snapshot(source):
        head = trail.head()
        header = {
            "made_at": timezone.now().isoformat(timespec="seconds"),
            "head": f"{head.seq} {head.hash.hex()}",
            "migrations": rows.migrations(source),
        }
        # A key that comes from the environment is already kept somewhere else.
        key = None if environment.text("REVIEWHUB_SECRET_KEY") else settings.SECRET_KEY
        archive.write(file, {**header, "secret_key": key}, watch(rows.read(source)))
    return header


def restore(actor: Actor, file: Path, watch: rows.Watch = iter) -> tuple[str, int]:
    """Fill an empty hub from a backup. Returns its time, and how many threads were paused."""
    header, batches = archive.read(file)
    _prepare_for(header["migrations"], "The backup")
    with trail.action():
        _fill(watch(batches))
        # These went on after the backup was made, so what they would do next may be done already.
        moving = Thread.objects.filter(status__in=[Status.QUEUED, Status.RUNNING])
        paused = moving.update(pause_requested=True)
        detail = {"made_at": header["made_at"], "head": header["head"], "threads_paused": paused}
        trail.record(actor, "hub.restored", detail=detail)
        if header["secret_key"]:
            environment.replace_secret_key(settings.REVIEWHUB_HOME, header["secret_key"])
    return header["made_at"], paused


def move_to_postgres(actor: Actor, file: Path, watch: rows.Watch = iter) -> int:
    """Copy a stopped SQLite hub into the empty PostgreSQL one, and retire the file."""
    if connection.vendor != "postgresql":
        raise Invalid("Set DATABASE_URL to the PostgreSQL database that the hub is to move to.")
    if not (file.is_file() and file.stat().st_size):
        raise NotFound(f"There is no SQLite database at {file}.")
    with closing(_open_alone(file)) as source, rows.snapshot(source):
        _prepare_for(rows.migrations(source), str(file))
        with trail.action():
            count = _fill(watch(rows.read(source)))
            trail.record(actor, "hub.moved", detail={"from": "sqlite", "to": "postgresql"})
        # Two live copies would each run a waiting call once.
        os.replace(file, environment.retired(file))
    return count


def _open_alone(file: Path) -> Database:
    config = {"ENGINE": "django.db.backends.sqlite3", "NAME": file, "OPTIONS": {"timeout": 1}}
    source = ConnectionHandler({"default": config})["default"]
    try:
        with source.cursor() as cursor:
            # Leaving WAL mode fails while anyone else has the file open, and this keeps its lock.
            cursor.execute("PRAGMA locking_mode=EXCLUSIVE")
            cursor.execute("PRAGMA journal_mode=DELETE")
            cursor.execute("BEGIN EXCLUSIVE")
            cursor.execute("COMMIT")
    except OperationalError as error:
        source.close()
        raise Conflict(f"Stop the hub that is using {file} first ({error}).") from None
    return source


def _prepare_for(migrations: list[str], what: str) -> None:
    if not is_migrated():
        call_command("migrate", verbosity=0, skip_checks=True)
    if odd := set(migrations) ^ set(rows.migrations(connections["default"])):
        raise Conflict(
            f"{what} is from another version of ReviewHub (migration {min(odd)} differs). "
            "Use that version for this, and upgrade afterwards."
        )


def _fill(batches: Iterable[rows.Batch]) -> int:
    rows.allow_idling(connections["default"])
    if User.objects.exists() or trail.head().seq:
        raise Conflict(
            "This database already holds a hub, which is never overwritten. "
            "Point REVIEWHUB_HOME or DATABASE_URL at an empty one."
        )
    try:
        return rows.replace_all(batches)
    except (DataError, IntegrityError) as error:
        raise Invalid(f"A row was refused, so nothing was copied: {error}") from None
    finally:
        ContentType.objects.clear_cache()
