"""Finds the agents in a folder. A mistake in one file leaves the others working."""

import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from threading import current_thread, main_thread
from types import ModuleType
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, describe
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.lost_graphs import lost_graphs, watching_graphs
from reviewhub.runtime.definitions.structure import validate

NATIVE = "native"


@dataclass(frozen=True)
class Offered:
    name: str
    engine: str
    target: Any  # a Graph, if the engine is the native one
    file: str
    version: str
    description: str


@dataclass(frozen=True)
class LoadError:
    file: str
    line: int | None
    message: str

    def __post_init__(self) -> None:
        # Runners store these, and pages show them.
        for name in ("file", "message"):
            object.__setattr__(self, name, codec.column_text(getattr(self, name)))

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.message}"


@dataclass
class Catalog:
    agents: dict[str, Offered] = field(default_factory=dict)
    errors: list[LoadError] = field(default_factory=list)
    # Likely mistakes in files that did load. A file may have meant it, so nothing fails on these.
    warnings: list[LoadError] = field(default_factory=list)


# Names the engine for a top-level value that is not a Graph, or returns None.
Recognizer = Callable[[Any], str | None]


def load_folder(folder: Path, recognize: Recognizer = lambda _: None) -> Catalog:
    """Offer every agent and graph at the top level of the files not named `_*`."""
    catalog = Catalog()
    if not folder.is_dir():
        catalog.errors.append(LoadError(str(folder), None, "The agents folder does not exist."))
        return catalog
    folder = folder.resolve()
    _make_importable(folder)
    for path in sorted(folder.glob("[!_.]*.py")):
        try:
            with watching_graphs() as made:
                module = _import(path)
            offers_some = _offer(catalog, path, module, recognize)
            lost = (LoadError(*each) for each in lost_graphs(path, module, made, offers_some))
            catalog.warnings += [each for each in lost if each not in catalog.warnings]
        except BaseException as error:  # a file can raise anything, such as CancelledError
            if isinstance(error, KeyboardInterrupt) and current_thread() is main_thread():
                raise  # it may really be Ctrl+C
            catalog.errors.append(_locate(error, path))
    return catalog


def _offer(catalog: Catalog, path: Path, module: ModuleType, recognize: Recognizer) -> bool:
    """False if the file has nothing that is meant to be offered."""
    found = False
    version = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    description = codec.clean_text(str(module.__doc__ or "")).strip().partition("\n")[0]
    for variable, value in list(vars(module).items()):
        native = isinstance(value, Graph)
        engine = NATIVE if native else recognize(value)
        if engine is None or variable.startswith("_"):
            continue
        found, name = True, value.name if native else variable
        home = Path(value._source[0]) if native else path
        if home != path and home.parent == path.parent and not home.name.startswith("_"):
            continue  # imported from a neighbour, which offers it
        try:
            if native:
                validate(value)
            earlier = catalog.agents.get(name)
            if earlier and earlier.target is not value:
                raise DefinitionError(f"The name {name!r} is already taken in {earlier.file}.")
        except DefinitionError as error:
            file, line = error.source or (value._source if native else (str(path), None))
            catalog.errors.append(LoadError(Path(file).name, line, str(error)))
            continue
        offered = Offered(name, engine, value, path.name, version, description)
        catalog.agents.setdefault(name, offered)
    return found


class _FreshLoader(SourceFileLoader):
    """Skips cached bytecode, which misses an edit of the same size within the same second."""

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def _import(path: Path) -> ModuleType:
    # Under a name of its own, so that a file called `email.py` shadows nothing.
    name = f"_reviewhub_agents_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path, loader=_FreshLoader(name, str(path)))
    if spec is None or spec.loader is None:
        raise ImportError(f"{path.name} cannot be imported.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _make_importable(folder: Path) -> None:
    """Let the files import one another, afresh. Installed packages keep their names."""
    for name, module in sys.modules.copy().items():  # another thread may be importing
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file == str(folder / f"{name}.py"):
            del sys.modules[name]
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.append(str(folder))  # and left there, for imports inside functions
    importlib.invalidate_caches()


def _locate(error: BaseException, path: Path) -> LoadError:
    if isinstance(error, SyntaxError) and error.filename:
        return LoadError(Path(error.filename).name, error.lineno, f"SyntaxError: {error.msg}")
    message = type(error).__name__
    with suppress(Exception):  # its own __str__ may be broken too
        message = describe(error)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename).parent == path.parent:
            return LoadError(Path(frame.filename).name, frame.lineno, message)
    return LoadError(path.name, None, message)
