"""Runs an agent file's import on a thread of its own, so that it cannot hang the hub.

Python cannot stop a thread that is blocked. An import that takes too long is reported and left
running. If it does finish, it was only slow, and the folder is read again with more time for it.
"""

import contextvars
import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from types import TracebackType
from typing import Any

from django.conf import settings

from reviewhub.core import db
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.definitions import load_notes

_unfinished: dict[Path, "_Import"] = {}
_more_time: dict[Path, float] = {}


class _Import(threading.Thread):
    def __init__(self, path: Path, code: Callable[[], Any]) -> None:
        super().__init__(name=f"import {path.name}", daemon=True)
        self.path = path
        self.outcome: Future[Any] = Future()
        self.ended = threading.Event()
        self._code, self._variables = code, contextvars.copy_context()
        self._began = time.time()
        self._had_file = path.exists()

    def run(self) -> None:
        try:
            self.outcome.set_result(self._variables.run(self._code))
        except BaseException as error:
            self.outcome.set_exception(error)
        finally:
            db.release()
            if _unfinished.get(self.path) is self:
                _more_time[self.path] = 2 * (time.time() - self._began)
            self.ended.set()

    def wait(self) -> bool:
        """False if it is stuck. Each new module restarts the clock, as big libraries take long."""
        patience = max(settings.REVIEWHUB_IMPORT_SECONDS, _more_time.get(self.path, 0))
        modules, since = 0, 0.0
        while not self.ended.wait(0.1):
            if modules != len(sys.modules):
                modules, since = len(sys.modules), time.monotonic()
            elif time.monotonic() - since > patience:
                return False
        return True

    def is_outdated(self) -> bool:
        """Whether a file that it is in the middle of has been saved or deleted since it began."""
        files = {self.path} if self._had_file else set()
        files.update(Path(each.filename) for each in traceback.extract_tb(self.current_traceback()))
        return any(
            not file.exists() or file.stat().st_ctime > self._began
            for file in files
            if file.is_absolute()
        )

    def current_traceback(self) -> TracebackType | None:
        """Where it is now, in the form from which the loader takes an error's file and line."""
        link, innermost = None, sys._current_frames().get(self.ident or 0)
        for frame, line in traceback.walk_stack(innermost) if innermost else ():
            link = TracebackType(link, frame, frame.f_lasti, line or 0)
        return link

    def interrupt(self) -> None:
        """This ends a loop. A call that is blocked sees it only once it returns."""
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(self.ident or 0), ctypes.py_object(SystemExit)
        )


def run(path: Path, code: Callable[[], Any]) -> Any:
    """What the code returns or raises, or else an error that says where it is stuck."""
    if not (running := _unfinished.get(path)):
        running = _Import(path, code)
        running.start()
        if running.wait():
            return running.outcome.result()
        _unfinished[path] = running
    if notes := load_notes.current():
        notes.read_again.append(running.ended)
    raise DefinitionError(
        "Importing the file is stuck at this line. Move slow work into a tool or a node, or raise "
        "REVIEWHUB_IMPORT_SECONDS. It is read again when it is saved or the import ends."
    ).with_traceback(running.current_traceback())


def still_importing() -> list[str]:
    return [path.name for path, running in list(_unfinished.items()) if not running.ended.is_set()]


def forget_outdated() -> None:
    """Call it before a reading, so that files which were stuck and have changed are tried."""
    for path, running in list(_unfinished.items()):
        if running.ended.is_set():
            del _unfinished[path]
        elif running.is_outdated():
            del _unfinished[path]
            running.interrupt()
