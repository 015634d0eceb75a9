"""Django's SQLite backend, with writers that take turns in the order in which they came."""

import re
from collections.abc import Callable
from typing import Any

from django.db import DEFAULT_DB_ALIAS, OperationalError
from django.db.backends.sqlite3 import base

from reviewhub.core.sqlite.turns import WriterLine, line_for

_TAKES_WRITE_LOCK = re.compile(r"\s*(BEGIN IMMEDIATE|INSERT|UPDATE|DELETE)\b")


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, settings_dict: dict[str, Any], alias: str = DEFAULT_DB_ALIAS) -> None:
        super().__init__(settings_dict, alias)
        self._turn_in: WriterLine | None = None
        self.execute_wrappers.append(self._write_in_turn)

    def _write_in_turn(self, execute: Callable[..., Any], statement: str, *rest: Any) -> Any:
        try:
            if self.connection.in_transaction or not _TAKES_WRITE_LOCK.match(statement):
                return execute(statement, *rest)
            line = self._turn_in or line_for(str(self.settings_dict["NAME"]))
            if not (self._turn_in or line.wait_for_turn(self.settings_dict["OPTIONS"]["timeout"])):
                raise OperationalError("database is locked")
            self._turn_in = line
            with line.ahead_of_other_processes():
                return execute(statement, *rest)
        finally:
            self._end_turn_with_transaction()

    def _end_turn_with_transaction(self) -> None:
        if self._turn_in and not self.connection.in_transaction:
            self._end_turn()

    def _end_turn(self) -> None:
        line, self._turn_in = self._turn_in, None
        if line:
            line.end_turn()

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]
        self._end_turn()  # a commit that fails is followed by a rollback

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._end_turn()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._end_turn()
