"""Tells when the agents folder must be read again."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from reviewhub.runtime.definitions.agent_modules import AgentModules

Stamp = tuple[int, int] | None


class AgentFiles:
    """The folder's own files, and those that they have imported, as they were last seen."""

    def __init__(self, folder: Path, earlier: "AgentFiles | None" = None) -> None:
        """Make it before the folder is read, so that an edit during the reading is noticed."""
        self.folder = folder
        self._modules = AgentModules(folder.resolve())
        known = earlier._seen if earlier and earlier.folder == folder else ()
        self._seen: dict[Path, Stamp] = {path: _stamp(path) for path in (*known, *self._own())}
        self._module_count = 0
        self._watch_all = False

    def note_reading(self, settings_files: Iterable[Path] = (), *, failed: bool) -> None:
        """A file that could not be imported left no trace, so after a failure all are watched."""
        self._watch_all = failed
        for path in (*settings_files, *(self._all() if failed else ())):
            self._seen.setdefault(path, _stamp(path))
        self._note_imports()

    def changed(self) -> bool:
        self._note_imports()
        listed = self._all() if self._watch_all else self._own()
        is_new = any(path not in self._seen for path in listed)
        return is_new or any(_stamp(path) != stamp for path, stamp in self._seen.items())

    def _note_imports(self) -> None:
        if self._module_count != len(sys.modules):  # a tool may import more as it runs
            self._module_count = len(sys.modules)
            for path in self._modules.imported_files():
                self._seen.setdefault(path, _stamp(path))

    def _own(self) -> list[Path]:
        return list(self.folder.glob("*.py"))

    def _all(self) -> list[Path]:
        found = self._own()
        for where, folders, files in os.walk(self._modules.top):
            is_environment = "pyvenv.cfg" in files
            folders[:] = [] if is_environment else [each for each in folders if _is_package(each)]
            found += [Path(where, name) for name in files if name.endswith(".py")]
        return found


def _is_package(name: str) -> bool:
    return name.isidentifier() and name not in ("__pycache__", "node_modules")


def _stamp(path: Path) -> Stamp:
    try:
        stat = path.stat()
    except OSError:  # it is gone, or an editor is replacing it
        return None
    return stat.st_mtime_ns, stat.st_size
