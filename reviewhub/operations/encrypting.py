"""Brings a hub into line with its key: turns encryption on, and changes keys.

Only the command line and a process that is starting reach these, and both have the database.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.db import OperationalError, connection, transaction
from filelock import FileLock

from reviewhub.audit import trail
from reviewhub.core import db
from reviewhub.core.encryption import conversion, guards, keyring
from reviewhub.core.encryption.keys import DataKey, EncryptionError
from reviewhub.core.encryption.models import StoredKey
from reviewhub.operations.health import is_migrated
from reviewhub.runner.models import SILENCE, Runner
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.basics.audit_actions import Action

log = logging.getLogger(__name__)

Watch = Callable[[Iterator[int]], Iterator[int]]  # passes on counts of rows, and may report them
KEY_CHANGED, CONVERTED = "key changed", "encrypted with a new data key"
_LOCK = 0x656E6372797074  # "encrypt"


def apply_key(*, new_data_key: bool = False, watch: Watch = iter) -> list[str]:
    """Do whatever the key calls for, and say what that was. Raises if it is missing or wrong."""
    keyring.load()
    if not (keyring.is_on() and is_migrated()):
        return []
    with _alone():
        done = [KEY_CHANGED] if _wrap_anew() else []
        newest = StoredKey.objects.last()
        if newest is None or (new_data_key and newest.converted):
            newest = _add_data_key()
        keyring.load()
        key = keyring.held.by_id[newest.key_id]
        if not guards.are_installed():  # as after a migration or a restore
            with transaction.atomic():
                guards.install(key)
        if not newest.converted:
            _convert(key, watch)
            done.append(CONVERTED)
        keyring.load()
    return done


def apply_key_at_start(**_: Any) -> None:
    """A process waits out a database that is down. It then meets a wrong key at its first use."""
    with suppress(OperationalError):
        db.connect_promptly()
    if connection.connection is not None:
        apply_key()
        db.release()


def before_migrating(plan: Any = (), **_: Any) -> None:
    keyring.load()
    keyring.held.migrating = True
    if plan:
        guards.remove()  # a column that a trigger names cannot be changed


def after_migrating(**_: Any) -> None:
    keyring.held.migrating = False
    apply_key()


def _wrap_anew() -> bool:
    """Put under the new key whatever only the old one opens."""
    given = settings.REVIEWHUB_ENCRYPTION_KEY
    stale = [row for row in keyring.stored_rows() if not DataKey.unwrap(row.id, row.wrapped, given)]
    if not stale:
        return False
    with trail.action():
        for key in keyring.opened(stale):
            StoredKey.objects.filter(key_id=key.id).update(wrapped=key.wrap(given))
        _record(KEY_CHANGED)
    db.truncate_wal()
    return True


def _add_data_key() -> StoredKey:
    _require_no_runner()
    key = DataKey.generate()
    with transaction.atomic():
        guards.install(key)
        wrapped = key.wrap(settings.REVIEWHUB_ENCRYPTION_KEY)
        return StoredKey.objects.create(key_id=key.id, wrapped=wrapped)


def _require_no_runner() -> None:
    """Refuse to encrypt while a runner is up, since it could no longer store its calls' results."""
    # A runner that has just crashed counts as live for a few seconds more.
    deadline = time.monotonic() + SILENCE.total_seconds() + 1
    while Runner.objects.live().exists():
        if time.monotonic() > deadline:
            raise EncryptionError(
                "What this hub has stored cannot be encrypted while a runner is at work. Stop the "
                f"hub, give every process {keyring.KEY}, and try again."
            )
        time.sleep(0.2)


def _convert(key: DataKey, watch: Watch) -> None:
    if trail.head().seq:
        log.info("Encrypting what is stored. If this is cut short, the next start carries on.")
    rows = sum(watch(conversion.convert_all(key)))
    StoredKey.objects.exclude(key_id=key.id).delete()  # now, or the rebuilt files would hold it
    conversion.drop_old_copies()
    with trail.action():
        StoredKey.objects.update(converted=True)
        _record(CONVERTED, rows=rows)


def _record(change: str, **detail: int) -> None:
    # An empty hub stays empty, so that a backup can still be restored into it.
    if trail.head().seq:
        trail.record(COMMAND_LINE, Action.ENCRYPTION_CHANGED, detail={"change": change, **detail})


@contextmanager
def _alone() -> Iterator[None]:
    """Of processes that start together, one converts and the others wait for it."""
    if connection.vendor == "sqlite":
        with FileLock(f"{connection.settings_dict['NAME']}-encrypting"):
            yield
        return
    with connection.cursor() as cursor:
        # Not a blocking call, whose snapshot would make VACUUM keep the old rows.
        while not cursor.execute("SELECT pg_try_advisory_lock(%s)", [_LOCK]).fetchone()[0]:
            time.sleep(0.1)
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_LOCK])
