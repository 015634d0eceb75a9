"""Finds the agents in a folder. A mistake in one file leaves the others working."""

import hashlib
import os
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import current_thread, main_thread
from types import ModuleType
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, describe
from reviewhub.runtime.definitions.agent_modules import AgentModules, is_own_code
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
    modules = AgentModules(folder)
    modules.begin_afresh()
    for path in sorted(folder.glob("[!_.]*.py")):
        try:
            with watching_graphs() as made:
                module = modules.load(path)
            offers_some = _offer(catalog, path, module, recognize)
            lost = (LoadError(*each) for each in lost_graphs(path, module, made, offers_some))
            catalog.warnings += [each for each in lost if each not in catalog.warnings]
        except BaseException as error:  # a file can raise anything, such as CancelledError
            if isinstance(error, KeyboardInterrupt) and current_thread() is main_thread():
                raise  # it may really be Ctrl+C
            catalog.errors.append(_locate(error, path, modules.top))
    modules.finish()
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


def _locate(error: BaseException, path: Path, top: Path) -> LoadError:
    """The innermost line in the author's own files, which are those under `top`."""

    def is_own(file: str) -> bool:
        return Path(file).is_relative_to(top) and is_own_code(Path(file).relative_to(top))

    def name(file: str) -> str:
        return os.path.relpath(file, path.parent) if is_own(file) else Path(file).name

    if isinstance(error, SyntaxError) and error.filename:
        return LoadError(name(error.filename), error.lineno, f"SyntaxError: {error.msg}")
    message = type(error).__name__
    with suppress(Exception):  # its own __str__ may be broken too
        message = describe(error)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_own(frame.filename):
            return LoadError(name(frame.filename), frame.lineno, message)
    return LoadError(path.name, None, message)
