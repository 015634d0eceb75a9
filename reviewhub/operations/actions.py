"""Copying a whole hub: to a file, from a file, and from SQLite to PostgreSQL.

Only the command line reaches these, and whoever has that has the database.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.conf import settings
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import DataError, IntegrityError, OperationalError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper as Database
from django.db.utils import ConnectionHandler
from django.utils import timezone

from reviewhub.accounts.models import User
from reviewhub.audit import trail
from reviewhub.audit.models import AuditEvent
from reviewhub.core import environment
from reviewhub.core.encryption import guards, keyring
from reviewhub.operations import archive, encrypting, table_dump
from reviewhub.operations.health import is_migrated
from reviewhub.operations.schema import make_tables
from reviewhub.refusals import Conflict, Invalid, NotFound
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.threads.models import Status


def back_up(file: Path, watch: table_dump.Watch = iter) -> dict[str, Any]:
    """Write the hub as of one instant to `file`, and return its header. The hub may be running."""
    if not is_migrated():
        raise Conflict("The database is empty or out of date: check the settings, or `migrate`.")
    encrypting.apply_key()
    source = connections["default"]
    with table_dump.snapshot(source):
        head = trail.head()
        header = {
            "made_at": timezone.now().isoformat(timespec="seconds"),
            "head": f"{head.seq} {head.hash.hex()}",
            "migrations": table_dump.migrations(source),
            "data_keys": keyring.stored_rows(source),
        }
        # A key that comes from the environment is already kept somewhere else.
        key = (
            None
            if environment.text("REVIEWHUB_SECRET_KEY")
            else keyring.encrypt(settings.SECRET_KEY)
        )
        archive.write(file, {**header, "secret_key": key}, watch(table_dump.read(source)))
    return header


def restore(actor: Actor, file: Path, watch: table_dump.Watch = iter) -> tuple[str, int]:
    """Fill an empty hub from a backup. Returns its time, and how many threads were paused."""
    header, batches = archive.read(file)
    data_keys = keyring.opened(
        map(keyring.StoredRow._make, header.get("data_keys", ())), "The backup"
    )
    with _filling(actor, Action.HUB_RESTORED, header["migrations"], "The backup") as (
        schema,
        detail,
    ):
        _fill(watch(batches), schema)
        # These went on after the backup was made, so what they would do next may be done already.
        threads = schema.get_model("threads", "Thread").objects
        moving = threads.filter(status__in=[Status.QUEUED, Status.RUNNING])
        paused = moving.update(pause_requested=True)
        detail.update(made_at=header["made_at"], head=header["head"], threads_paused=paused)
        if secret_key := header["secret_key"]:
            secret_key = data_keys[-1].decrypt(secret_key) if data_keys else secret_key
            environment.replace_secret_key(settings.REVIEWHUB_HOME, secret_key)
    encrypting.apply_key()
    return header["made_at"], paused


def move_to_postgres(actor: Actor, file: Path, watch: table_dump.Watch = iter) -> int:
    """Copy a stopped SQLite hub into the empty PostgreSQL one, and retire the file."""
    if connection.vendor != "postgresql":
        raise Invalid("Set DATABASE_URL to the PostgreSQL database that the hub is to move to.")
    if not (file.is_file() and file.stat().st_size):
        raise NotFound(f"There is no SQLite database at {file}.")
    with closing(_open_alone(file)) as source, table_dump.snapshot(source):
        keyring.opened(keyring.stored_rows(source), str(file))
        migrations = table_dump.migrations(source)
        with _filling(actor, Action.HUB_MOVED, migrations, str(file)) as (schema, detail):
            count = _fill(watch(table_dump.read(source, schema)), schema)
            detail.update({"from": "sqlite", "to": "postgresql"})
        # Two live copies would each run a waiting call once.
        os.replace(file, environment.retired(file))
    encrypting.apply_key()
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


@contextmanager
def _filling(
    actor: Actor, action: str, migrations: list[str], what: str
) -> Iterator[tuple[Apps, dict[str, Any]]]:
    """A transaction on the tables that a copy had. Yields their models, and the event's detail.

    An earlier release's rows then go through the later migrations, as they would have in place.
    """
    _require_empty()
    schema = make_tables(migrations, what)
    current = is_migrated()
    detail: dict[str, Any] = {}
    with trail.action():
        table_dump.allow_idling(connections["default"])
        _require_empty()
        guards.remove()  # the copy brings its own data key, or none
        yield schema, detail
        if current:
            trail.record(actor, action, detail=detail)
    if not current:
        call_command("migrate", verbosity=0, skip_checks=True)
        with trail.action():
            trail.record(actor, action, detail=detail)


def _require_empty() -> None:
    tables = connection.introspection.table_names()
    if any(each._meta.db_table in tables and each.objects.exists() for each in (User, AuditEvent)):
        raise Conflict(
            "This database already holds a hub, which is never overwritten. "
            "Point REVIEWHUB_HOME or DATABASE_URL at an empty one."
        )


def _fill(batches: Iterable[table_dump.Batch], schema: Apps) -> int:
    try:
        return table_dump.replace_all(batches, schema)
    except (DataError, IntegrityError) as error:
        raise Invalid(f"A row was refused, so nothing was copied: {error}") from None
    finally:
        ContentType.objects.clear_cache()
