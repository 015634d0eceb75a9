"""Recurring work. An app declares it in its `chores` module, and every runner does it.

Several runners may do a chore at once, so it must claim each item in the database.

A chore that must be prompt says which rows give it work, and rests while there are none. One
statement looks for the rows of all such chores, which is what keeps an idle runner cheap.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet
from django.utils.module_loading import autodiscover_modules

from reviewhub.core import db, sql

log = logging.getLogger(__name__)

Work = Callable[[], object]
Queries = Sequence[QuerySet[Any, Any]]

_LOOK_SECONDS = 0.2
_AWAKE_SECONDS = 5.0  # after its last sign of work, since one piece of work often leads to another


@dataclass
class _Chore:
    work: Work
    every: float
    if_any: Queries = ()
    if_changed: Queries = ()
    rest: float = 0
    wanted: threading.Event = field(default_factory=threading.Event)
    _values: list[Any] | None = None
    _awake_until: float = 0.0

    @property
    def columns(self) -> list[str]:
        found = [f"EXISTS ({_as_sql(rows.values('pk').order_by())})" for rows in self.if_any]
        return found + [f"({_as_sql(value[:1])})" for value in self.if_changed]

    def wake_if_needed(self, answers: list[Any]) -> None:
        """Wake the chore if these values of its `columns` show work, or if it had some just now."""
        found, values = answers[: len(self.if_any)], answers[len(self.if_any) :]
        if any(found) or values != self._values:
            self._values, self._awake_until = values, time.monotonic() + _AWAKE_SECONDS
        if time.monotonic() < self._awake_until:
            self.wanted.set()


_chores: list[_Chore] = []


def chore(
    *, every: float, if_any: Queries = (), if_changed: Queries = (), rest: float = 60
) -> Callable[[Work], Work]:
    """Call a function again `every` seconds after it returns.

    Given queries, it then rests for up to `rest` seconds more: until one in `if_any` has rows, or
    one in `if_changed` has a new first value. They are built once, so use `Now()` for the time.
    """

    def register(work: Work) -> Work:
        _chores.append(_Chore(work, every, if_any, if_changed, rest))
        return work

    return register


def start(stopping: threading.Event) -> None:
    """Give each chore a thread of its own, so that a slow one delays no other."""
    autodiscover_modules("chores")
    checker = _WorkChecker([each for each in _chores if each.if_any or each.if_changed])
    for each in (*_chores, _Chore(checker.look_for_work, _LOOK_SECONDS)):
        threading.Thread(
            target=_repeat, args=(each, stopping), name=each.work.__name__, daemon=True
        ).start()


class _WorkChecker:
    """Runs the queries of all these chores in one statement, and wakes those that have work."""

    def __init__(self, chores: list[_Chore]) -> None:
        self._chores = chores
        self._statement = "SELECT " + ", ".join(c for each in chores for c in each.columns)

    def look_for_work(self) -> None:
        answers = iter(sql.fetch(self._statement)[0])
        for each in self._chores:
            each.wake_if_needed(list(islice(answers, len(each.if_any) + len(each.if_changed))))


def _as_sql(query: QuerySet[Any, Any]) -> str:
    """With its parameters written in, so that the database plans it once, on partial indexes."""
    statement, params = query.query.sql_with_params()
    return statement % tuple(map(connection.schema_editor().quote_value, params))


def _repeat(chore: _Chore, stopping: threading.Event) -> None:
    name, failing = chore.work.__name__, False
    while not stopping.is_set():
        chore.wanted.clear()
        try:
            chore.work()
            failing = False
        except (OperationalError, InterfaceError) as error:
            if not failing:
                log.warning("%s is waiting for the database: %s", name, error)
            failing = True
        except Exception:
            log.exception("%s failed", name)
        db.release()
        stopping.wait(chore.every)
        if (chore.if_any or chore.if_changed) and not failing:
            chore.wanted.wait(chore.rest)
    connection.close()
