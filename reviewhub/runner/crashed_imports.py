"""Keeps an agent file that crashes Python, as a broken extension can, from doing so twice.

A process leaves a marker in the data folder while it imports a file, and holds a lock on it. A
marker that nobody holds means that a process died during that import. It may have been killed for
another reason, so the file is then tried in a child process before the hub imports it again.

A file that calls `os._exit` is caught the first time: during an import, that call raises an error.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from django.conf import settings

from reviewhub.runner import engines, slow_imports
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.definitions.loader import load_folder

_CHILD = f"import django; django.setup(); from {__name__} import try_import; try_import()"
_SURVIVED = 77  # the child's exit status, which must differ from a file's own exit(0)

_real_exit = os._exit
_importing = threading.local()  # on a thread that imports a file, `process` is the process's id


def guarded(path: Path, code: Callable[[], Any]) -> Any:
    folder = Path(settings.REVIEWHUB_HOME, "importing")
    prefix = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
    if left_behind := [each for each in folder.glob(f"{prefix}*") if _is_left_behind(each)]:
        _try_in_a_child(path)
        for marker in left_behind:
            marker.unlink(missing_ok=True)
    with _marked(folder, prefix):
        return _run_without_exit(path, code)


def _run_without_exit(path: Path, code: Callable[[], Any]) -> Any:
    def import_file() -> Any:
        _importing.process = os.getpid()  # never unset, since each import has a thread of its own
        return code()

    os._exit = _exit_unless_importing
    return slow_imports.run(path, import_file)


def _exit_unless_importing(status: int) -> NoReturn:
    if getattr(_importing, "process", None) == os.getpid():  # a forked child may exit
        raise DefinitionError(f"It calls os._exit({status}), which would end the whole process.")
    _real_exit(status)


@contextmanager
def _marked(folder: Path, prefix: str) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):  # agents must load on a full or read-only disk too
            folder.mkdir(exist_ok=True)
            marker = stack.enter_context(tempfile.NamedTemporaryFile(dir=folder, prefix=prefix))
            fcntl.flock(marker, fcntl.LOCK_EX)
        yield


def _is_left_behind(marker: Path) -> bool:
    try:
        with marker.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return marker.exists()
    except OSError:  # its process holds it, or has just finished
        return False


def _try_in_a_child(path: Path) -> None:
    status = subprocess.call(
        [sys.executable, "-c", _CHILD, path],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    if status != _SURVIVED:
        how = f"signal {-status}" if status < 0 else f"status {status}"
        raise DefinitionError(f"Importing it ends Python with {how}, so it is left out.")


def try_import() -> None:
    """What the child runs. It reads the folder as a hub does, but imports only one file."""
    suspect = Path(sys.argv[1])

    def skip_others(path: Path, code: Callable[[], Any]) -> Any:
        if path != suspect:
            raise DefinitionError("Only the suspect is imported.")
        return _run_without_exit(path, code)

    load_folder(Path(settings.REVIEWHUB_AGENTS), engines.make_finder, skip_others)
    os._exit(_SURVIVED)  # the file may have started threads that never end
