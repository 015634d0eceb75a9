"""Imports the files of an agents folder, afresh each time, with the modules that they use."""

import importlib.util
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from reviewhub.runtime.definitions.unchanged_modules import note_imported, to_import_again

# The package's name if the folder has none that is free, so that `email.py` shadows nothing.
_STAND_IN = "_reviewhub_agents"

# By top folder: the modules that the process had imported for itself, as its settings may do.
_there_before: dict[Path, set[str]] = {}


# Runs an author's code for the file at this path. A hub's own keeps it from hanging or exiting.
Guard = Callable[[Path, Callable[[], Any]], Any]


def unguarded(path: Path, code: Callable[[], Any]) -> Any:
    return code()


class AgentModules:
    def __init__(self, folder: Path, guard: Guard = unguarded) -> None:
        self.folder = folder
        self.guard = guard
        self.top = top_package(folder)  # the folder itself, unless it is in an author's package
        self.package = _STAND_IN
        self._began_ns = 0

    def begin_afresh(self) -> None:
        """Forget stale modules, and make the folder importable. Libraries keep their names."""
        _there_before.setdefault(self.top, set(sys.modules))
        self._began_ns = time.time_ns()
        self._forget_stale()
        is_package = (self.top / "__init__.py").is_file()
        for each in (self.folder, self.top.parent) if is_package else (self.folder,):
            if each == self.folder and str(each) in sys.path:
                sys.path.remove(str(each))
            if str(each) not in sys.path:
                sys.path.append(str(each))  # and left there, for imports inside functions
        importlib.invalidate_caches()
        inside = self.folder.relative_to(self.top).parts
        if is_package and _is_found_at(self.top):
            self.package = ".".join([self.top.name, *inside])
        else:
            self.package = ".".join([_STAND_IN, *inside])
            _add_stand_in(self.top, is_package, self.guard)
        # An error here comes back, with its line, in each file that needs the package.
        with suppress(Exception, SystemExit):
            self.import_named(self.package, self.folder / "__init__.py")

    def import_named(self, name: str, path: Path) -> ModuleType:
        """Import a module as Python does. `path` is the file to blame if that never ends."""
        module: ModuleType = self.guard(path, partial(importlib.import_module, name))
        return module

    def load(self, path: Path) -> ModuleType:
        inside = os.path.relpath(path.with_suffix(""), self.folder)
        name = f"{self.package}.{inside.replace('.', '_').replace(os.sep, '__')}"
        module = sys.modules.get(name)  # a neighbour may have imported it
        if module is None or vars(module).get("__file__") != str(path):
            module = self.guard(path, partial(_execute, name, path))
        # What 0.1 called it. A hosted graph's checkpoints name the modules of their classes.
        if path.parent == self.folder:
            sys.modules[f"{_STAND_IN}_{path.stem}"] = module
        return module

    def finish(self) -> None:
        note_imported(self._own_modules(), self._began_ns)

    def _own_modules(self) -> dict[str, ModuleType]:
        return {
            name: module
            for name, module in sys.modules.copy().items()  # another thread may be importing
            if name.partition(".")[0] == _STAND_IN or self._own_paths(name, module)
        }

    def _forget_stale(self) -> None:
        own = self._own_modules()
        always = {
            name
            for name, module in own.items()
            if name.startswith(_STAND_IN)
            or not isinstance(module, ModuleType)
            or Path(vars(module).get("__file__") or "").parent == self.folder
        }
        again = to_import_again(own, always)
        kept = own.keys() - again
        for name in again:
            sys.modules.pop(name, None)
            # An import that hangs keeps Python's lock for that name, and the mended file needs it.
            vars(importlib)["_bootstrap"]._module_locks.pop(name, None)
            _drop_stale_bytecode(own[name])
            package, _, last = name.rpartition(".")
            # A package that stays would go on handing out the old module as its attribute.
            if package in kept and vars(own[package]).get(last) is own[name]:
                delattr(own[package], last)

    def imported_files(self) -> set[Path]:
        found = (self._own_paths(name, module) for name, module in sys.modules.copy().items())
        return {path for paths in found for path in paths if path.suffix == ".py"}

    def _own_paths(self, name: str, module: object) -> list[Path]:
        """Where a module came from, if it is the author's own and may be imported again."""
        attributes = getattr(module, "__dict__", {})
        file = attributes.get("__file__")
        if name == "__main__" or name.partition(".")[0] == "reviewhub":
            return []
        places = [file] if isinstance(file, str) else _folders_of(attributes)
        paths = [Path(each) for each in places if each.startswith(str(self.top))]
        if name in _there_before.get(self.top, ()):
            return [path for path in paths if path == self.folder / f"{name}.py"]
        return [
            path
            for path in paths
            if path.is_relative_to(self.top)
            and path.suffix in (".py", "")  # a compiled extension cannot be imported twice
            and is_own_code(path.relative_to(self.top))
        ]


def is_own_code(inside: Path) -> bool:
    """False for a file of an environment or a checkout of ReviewHub among the author's files."""
    libraries = {"site-packages", "dist-packages"}
    return libraries.isdisjoint(inside.parts) and inside.parts[:1] != ("reviewhub",)


def _folders_of(attributes: dict[str, object]) -> list[str]:
    """A folder with no `__init__.py` is a module too, and holds on to those inside it."""
    return list(getattr(attributes.get("__path__"), "_path", ()))


def top_package(folder: Path) -> Path:
    top = folder
    while (top.parent / "__init__.py").is_file() and top.name.isidentifier():
        top = top.parent
    return folder if top == Path(__file__).parents[2] else top  # not ReviewHub's own package


def _is_found_at(package: Path) -> bool:
    """Whether its name leads to it, and not to a library of the same name."""
    try:
        spec = importlib.util.find_spec(package.name) if package.name.isidentifier() else None
    except ValueError:
        return False
    return bool(spec and spec.origin and Path(spec.origin).resolve().parent == package)


def _add_stand_in(top: Path, is_package: bool, guard: Guard) -> None:
    if is_package:
        with suppress(Exception, SystemExit):
            guard(top / "__init__.py", partial(_execute, _STAND_IN, top / "__init__.py"))
            return
    spec = ModuleSpec(_STAND_IN, None, is_package=True)
    spec.submodule_search_locations = [str(top)]
    sys.modules[_STAND_IN] = importlib.util.module_from_spec(spec)


def _execute(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path, loader=_FreshLoader(name, str(path)))
    if spec is None or spec.loader is None:
        raise ImportError(f"{path.name} cannot be imported.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if sys.modules.get(name) is module:  # a later reading may have replaced it
            del sys.modules[name]  # or a neighbour would import the half that did run
        raise
    return module


class _FreshLoader(SourceFileLoader):
    """Skips cached bytecode, which misses an edit of the same size within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _drop_stale_bytecode(module: object) -> None:
    """As `_FreshLoader`, for the modules that Python's own loader imports."""
    file = getattr(module, "__dict__", {}).get("__file__") or ""
    with suppress(OSError):
        cached = Path(importlib.util.cache_from_source(file))
        if Path(file).stat().st_ctime_ns >= cached.stat().st_mtime_ns:
            cached.unlink()
