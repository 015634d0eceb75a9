"""Finds the agents in a folder. A mistake in one file leaves the others working."""

import hashlib
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, current_thread, main_thread
from types import ModuleType
from typing import Any, Protocol

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, describe
from reviewhub.runtime.definitions.agent_modules import AgentModules, Guard, is_own_code, unguarded
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.load_notes import LoadNotes, taking
from reviewhub.runtime.definitions.lost_graphs import lost_graphs, watching_graphs
from reviewhub.runtime.definitions.structure import validate
from reviewhub.runtime.definitions.toolbox import Toolbox

NATIVE = "native"
TOOLBOX = "toolbox"  # runs as a native agent does, and has names of its own
OWN_ENGINES = (NATIVE, TOOLBOX)


@dataclass(frozen=True)
class Offered:
    name: str
    engine: str
    target: Any  # a Graph, if the engine is one of the hub's own
    file: str
    version: str
    description: str
    source: str = ""  # of a hosted graph, whose name can change: "file.py:variable"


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
    toolboxes: dict[str, Offered] = field(default_factory=dict)
    errors: list[LoadError] = field(default_factory=list)
    # Likely mistakes in files that did load. A file may have meant it, so nothing fails on these.
    warnings: list[LoadError] = field(default_factory=list)
    # Hosted graphs by the names that work beside the listed ones. Several may share one.
    unlisted: dict[str, list[Offered]] = field(default_factory=dict)
    # Adds to those, from the files that were not read.
    search_unread: Callable[[str], None] = lambda _: None
    read_again: list[Event] = field(default_factory=list)  # see `LoadNotes`
    settings_files: list[Path] = field(default_factory=list)  # read, though not imported

    def find(self, name: str) -> Offered | None:
        if name not in self.agents and name not in self.unlisted:
            self.search_unread(name)
        return self.agents.get(name) or next(iter(self.unlisted.get(name, ())), None)

    def find_again(self, name: str, source: str, version: str) -> Offered | None:
        """The hosted graph that a thread was started on, whichever has its name by now."""
        self.search_unread(name)
        if source:
            return next((each for each in self._all() if each.source == source), None)
        # Version 0.1 stored no source. Its name was a variable's, in the first file to have one.
        found = [each for each in self.unlisted.get(name, ()) if each.source.endswith(f":{name}")]
        same_file = [each for each in found if each.version == version]
        return next(iter(same_file + found), None) or self.find(name)

    def by_any_name(self) -> dict[str, Offered]:
        others = sorted(self.unlisted.keys() - self.agents.keys())
        return self.agents | {name: self.unlisted[name][0] for name in others}

    def names_of(self, agent: Offered) -> set[str]:
        return {each.name for each in self._all() if each.target is agent.target}

    def _all(self) -> list[Offered]:
        unlisted = (each for shared in list(self.unlisted.values()) for each in shared)
        return [*self.agents.values(), *unlisted]


class GraphFinder(Protocol):
    """Finds the graphs of another library in the agents folder. One is made for each reading."""

    def choose_files(self, files: list[Path]) -> list[Path]:
        """Those of the folder's files that are to be imported."""

    def recognizes(self, value: Any) -> bool: ...

    def offer(self, imported: Mapping[Path, ModuleType]) -> None:
        """Add its graphs to the catalog, which has the hub's own agents by now."""


MakeFinder = Callable[[Catalog, AgentModules], GraphFinder]


def load_folder(
    folder: Path, make_finder: MakeFinder | None = None, guard: Guard = unguarded
) -> Catalog:
    """Offer every agent, graph and toolbox at the top level of the files not named `_*`."""
    catalog = Catalog()
    if not folder.is_dir():
        catalog.errors.append(LoadError(str(folder), None, "The agents folder does not exist."))
        return catalog
    modules = AgentModules(folder.resolve(), guard)
    modules.begin_afresh()
    files = sorted(modules.folder.glob("[!_.]*.py"))
    finder = make_finder(catalog, modules) if make_finder else None
    imported: dict[Path, ModuleType] = {}
    for path in finder.choose_files(files) if finder else files:
        with reporting_errors(catalog, path, modules):
            with watching_graphs() as made:
                module = imported[path] = modules.load(path)
            offers_some = _offer(catalog, path, module)
            offers_some |= bool(finder and any(map(finder.recognizes, public(module).values())))
            lost = (LoadError(*each) for each in lost_graphs(path, module, made, offers_some))
            catalog.warnings += [each for each in lost if each not in catalog.warnings]
    if finder:
        finder.offer(imported)
    modules.finish()
    return catalog


@contextmanager
def reporting_errors(catalog: Catalog, path: Path, modules: AgentModules) -> Iterator[None]:
    """Whatever the author's code raises inside becomes one of the catalog's errors."""
    notes = LoadNotes(read_again=catalog.read_again)
    try:
        with taking(notes):
            yield
    except BaseException as error:  # a file can raise anything, such as CancelledError
        if isinstance(error, KeyboardInterrupt) and current_thread() is main_thread():
            raise  # it may really be Ctrl+C
        catalog.errors.append(_locate(error, path, modules))
    warnings = (LoadError(path.name, None, each) for each in dict.fromkeys(notes.warnings))
    catalog.warnings += [each for each in warnings if each not in catalog.warnings]


def public(module: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in list(vars(module).items()) if not name.startswith("_")}


def offered_from(path: Path, module: ModuleType, name: str, engine: str, target: Any) -> Offered:
    version = hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    description = codec.clean_text(str(module.__doc__ or "")).strip().partition("\n")[0]
    return Offered(name, engine, target, path.name, version, description)


def _offer(catalog: Catalog, path: Path, module: ModuleType) -> bool:
    """False if the file has nothing that is meant to be offered."""
    graphs = [value for value in public(module).values() if isinstance(value, Graph)]
    for graph in graphs:
        home = Path(graph._source[0])
        if home != path and home.parent == path.parent and not home.name.startswith("_"):
            continue  # imported from a neighbour, which offers it
        engine = TOOLBOX if isinstance(graph, Toolbox) else NATIVE
        named = catalog.toolboxes if engine == TOOLBOX else catalog.agents
        try:
            validate(graph)
            earlier = named.get(graph.name)
            if earlier and earlier.target is not graph:
                raise DefinitionError(
                    f"The name {graph.name!r} is already taken in {earlier.file}."
                )
        except DefinitionError as error:
            file, line = error.source or graph._source
            catalog.errors.append(LoadError(Path(file).name, line, str(error)))
            continue
        named.setdefault(graph.name, offered_from(path, module, graph.name, engine, graph))
    return bool(graphs)


def _locate(error: BaseException, path: Path, modules: AgentModules) -> LoadError:
    """The innermost line in the author's own files."""
    top = modules.top

    def is_own(file: str) -> bool:
        return Path(file).is_relative_to(top) and is_own_code(Path(file).relative_to(top))

    def name(file: str) -> str:
        return os.path.relpath(file, modules.folder) if is_own(file) else Path(file).name

    if isinstance(error, SyntaxError) and error.filename:
        return LoadError(name(error.filename), error.lineno, f"SyntaxError: {error.msg}")
    message = type(error).__name__
    with suppress(Exception):  # its own __str__ may be broken too
        message = describe(error)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_own(frame.filename):
            return LoadError(name(frame.filename), frame.lineno, message)
    return LoadError(name(str(path)), None, message)
