"""Finds the LangGraph graphs in the agents folder, and gives each its name.

Every hub loads this module, so LangGraph is imported only where a graph has been found.
"""

import ast
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from reviewhub.integrations.langgraph import project
from reviewhub.runtime.basics.errors import DefinitionError, describe
from reviewhub.runtime.definitions.agent_modules import AgentModules
from reviewhub.runtime.definitions.loader import (
    Catalog,
    LoadError,
    Offered,
    offered_from,
    public,
    reporting_errors,
)
from reviewhub.threads.models import Thread

ENGINE = "langgraph"
_NAMELESS = "graph"  # the variable that says nothing of what its graph does


class Finder:
    """See `runtime.definitions.loader.GraphFinder`."""

    def __init__(self, catalog: Catalog, modules: AgentModules) -> None:
        self.catalog, self.modules = catalog, modules
        self.project: project.Project | None = None
        self._unread: list[Path] = []
        self._searching = threading.Lock()
        file = modules.folder / project.FILE
        catalog.settings_files.append(file)
        if file.is_file():
            self.project = project.Project(modules)
            try:
                self.project.read(catalog.settings_files)
            except DefinitionError as error:
                where, line = error.source or (project.FILE, None)
                catalog.errors.append(LoadError(where, line, str(error)))
            catalog.warnings += [LoadError(project.FILE, None, w) for w in self.project.warnings]

    def choose_files(self, files: list[Path]) -> list[Path]:
        """A project's other files are its scripts, which an import would run."""
        if self.project is None:
            return files
        self._unread = [path for path in files if not _imports_reviewhub(path)]
        self.catalog.search_unread = self._search_unread
        return [path for path in files if path not in self._unread]

    def recognizes(self, value: Any) -> bool:
        # A file that holds a graph has imported the package, so there is no need to do it here.
        return isinstance(value, getattr(sys.modules.get("langgraph.pregel"), "Pregel", ()))

    def offer(self, imported: Mapping[Path, ModuleType]) -> None:
        if self.project is None:
            self._offer_by_variable(imported)
            return
        imported = dict(imported)
        for entry in self.project.entries:
            with reporting_errors(self.catalog, self.modules.folder / project.FILE, self.modules):
                path, module = self.project.module_of(entry)
                self._offer_entry(entry, path, module)
                if path in self._unread:
                    self._unread.remove(path)
                    imported[path] = module
        for path, module in imported.items():
            self._keep_unlisted(self._graphs_in(path, module))

    def _offer_entry(self, entry: project.Entry, path: Path, module: ModuleType) -> None:
        from reviewhub.integrations.langgraph import factories

        if taken := self.catalog.agents.get(entry.name):
            raise DefinitionError(f"The name {entry.name!r} is already taken in {taken.file}.")
        target = self.modules.guard(  # it calls the author's factory, if there is one
            path, lambda: factories.target_in(module, entry.variable, entry.source)
        )
        offered = offered_from(path, module, entry.name, ENGINE, target)
        file = self.project.name_of(path) if self.project else path.name
        description = entry.description or offered.description
        self.catalog.agents[entry.name] = replace(
            offered, file=file, description=description, source=f"{project.FILE}:{entry.name}"
        )
        if isinstance(target, factories.Factory) and target.failure:
            problem = f"The factory of {entry.name!r} fails with no context, so it needs one."
            warning = LoadError(file, None, f"{problem} {describe(target.failure)}")
            self.catalog.warnings.append(warning)

    def _offer_by_variable(self, imported: Mapping[Path, ModuleType]) -> None:
        listed: list[Offered] = []
        for path, module in imported.items():
            with reporting_errors(self.catalog, path, self.modules):
                found = self._graphs_in(path, module)
                self._keep_unlisted(found)
                listed += _outermost(found, path)
        uses = Counter([_NAMELESS, *self.catalog.agents, *(each.name for each in listed)])
        variables = {name: holders[0] for name, holders in self.catalog.unlisted.items()}
        for each in listed:
            stem = Path(each.file).stem
            holder = variables.get(stem, each)  # as a variable, the name meant its first holder
            is_free = stem not in self.catalog.agents and holder.target is each.target
            by_file = stem if is_free else f"{stem}.{each.name}"
            if uses[each.name] > 1:
                self.catalog.agents[by_file] = replace(each, name=by_file)
                continue
            self.catalog.agents[each.name] = each
            # It has this name whenever another file uses its variable, so rules may know it by it.
            if [other.file for other in listed].count(each.file) == 1:
                self._keep_unlisted([replace(each, name=by_file)])

    def _graphs_in(self, path: Path, module: ModuleType) -> list[Offered]:
        return [
            replace(offered_from(path, module, name, ENGINE, value), source=f"{path.name}:{name}")
            for name, value in public(module).items()
            if self.recognizes(value)
        ]

    def _keep_unlisted(self, found: list[Offered]) -> None:
        for each in found:
            self.catalog.unlisted.setdefault(each.name, []).append(each)

    def _search_unread(self, name: str) -> None:
        """Version 0.1 read every file of a project's top folder, and offered their variables.

        An import runs the file, so this is done only for a name that such a thread has had.
        """
        if not (
            self._unread
            and Thread.objects.filter(agent=name, engine=ENGINE, agent_source="").exists()
        ):
            return
        with self._searching:
            for path in [each for each in self._unread if name in _assigned_in(each)]:
                self._unread.remove(path)
                with reporting_errors(self.catalog, path, self.modules):
                    self._keep_unlisted(self._graphs_in(path, self.modules.load(path)))


def _outermost(found: list[Offered], path: Path) -> list[Offered]:
    """Leaves out a graph that is part of another, or that a neighbouring file offers."""
    if not found:
        return []
    from reviewhub.integrations.langgraph.graphs import graphs_in

    inner = {id(graph) for each in found for graph in graphs_in(each.target)[1:]}
    borrowed = set(_imported_from_neighbours(path))
    return [each for each in found if id(each.target) not in inner and each.name not in borrowed]


def _imported_from_neighbours(path: Path) -> Iterator[str]:
    for node in _nodes_of(path):
        if isinstance(node, ast.ImportFrom) and node.module and not node.module.startswith("_"):
            name = node.module.removeprefix(f"{path.parent.name}.")
            if (path.parent / f"{name}.py").is_file():
                yield from {each.asname or each.name for each in node.names} - _assigned_in(path)


def _imports_reviewhub(path: Path) -> bool:
    nodes = _nodes_of(path)
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return any(name.partition(".")[0] == "reviewhub" for name in names)


def _assigned_in(path: Path) -> set[str]:
    """The variables that statements at its top level set."""
    statements = (node for node in _nodes_of(path) if isinstance(node, ast.Assign | ast.AnnAssign))
    names = (each for node in statements if node.col_offset == 0 for each in ast.walk(node))
    return {n.id for n in names if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _nodes_of(path: Path) -> list[ast.AST]:
    with suppress(OSError, SyntaxError, ValueError):
        return list(ast.walk(ast.parse(path.read_bytes())))
    return []
