"""Recurring work. An app declares it in its `chores` module, and every runner does it.

Several runners may do a chore at once, so it must claim each item in the database.
"""

import logging
import threading
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection
from django.utils.module_loading import autodiscover_modules

from reviewhub.core import db

log = logging.getLogger(__name__)

Chore = Callable[[], object]
_chores: dict[Chore, float] = {}


def chore(*, every: float) -> Callable[[Chore], Chore]:
    """Call a function again `every` seconds after it returns."""

    def register(fn: Chore) -> Chore:
        _chores[fn] = every
        return fn

    return register


def start(stopping: threading.Event) -> None:
    """Give each chore a thread of its own, so that a slow one delays no other."""
    autodiscover_modules("chores")
    for fn, every in _chores.items():
        threading.Thread(
            target=_repeat, args=(fn, every, stopping), name=fn.__name__, daemon=True
        ).start()


def _repeat(fn: Chore, every: float, stopping: threading.Event) -> None:
    failing = False
    while not stopping.is_set():
        try:
            fn()
            failing = False
        except (OperationalError, InterfaceError) as error:
            if not failing:
                log.warning("%s is waiting for the database: %s", fn.__name__, error)
            failing = True
        except Exception:
            log.exception("%s failed", fn.__name__)
        db.release()
        stopping.wait(every)
    connection.close()
