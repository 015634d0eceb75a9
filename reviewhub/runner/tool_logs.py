"""Keeps what a tool logs while it runs, so that the thread's page can show it if the tool fails."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from reviewhub.core import logs
from reviewhub.runtime.execution.caller import current


@contextmanager
def kept() -> Iterator[None]:
    """Tools' lines are kept from INFO up. The process's own log stays as it was set up."""
    root, keeper = logging.getLogger(), _Keeper(logging.INFO)
    level, handlers = root.level, list(root.handlers)
    as_before = partial(_was_logged_before, level)
    for each in handlers:
        each.addFilter(as_before)
    root.setLevel(min(level, logging.INFO))
    root.addHandler(keeper)
    try:
        yield
    finally:
        root.removeHandler(keeper)
        root.setLevel(level)
        for each in handlers:
            each.removeFilter(as_before)


def _was_logged_before(root_level: int, record: logging.LogRecord) -> bool:
    logger = logging.getLogger(record.name)
    while logger.parent and not logger.level:
        logger = logger.parent
    return record.levelno >= root_level or logger.parent is not None


class _Keeper(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        caller = current.get(None)
        if caller is None or caller.log_lines is None:
            return
        try:
            caller.log_lines.append(logs.scrub(f"{record.levelname} {self.format(record)}"))
        except Exception:
            self.handleError(record)
