"""A folder with a `langgraph.json`: the graphs that it lists, its import paths and its `.env`."""

import importlib
import importlib.util
import json
import os
import site
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from dotenv import dotenv_values

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.definitions.agent_modules import AgentModules, top_package
from reviewhub.runtime.definitions.graph import checked_name

FILE = "langgraph.json"
_IGNORED = {
    "auth": "the hub's own accounts and teams apply",
    "http": "the hub does not serve a project's routes",
    "store": "the hub's store has no semantic index and no expiry",
}

_variables_set: set[str] = set()  # by a project, so that a later reading may change them


@dataclass(frozen=True)
class Entry:
    name: str
    source: str  # a file, or a module's dotted name
    variable: str
    description: str


class Project:
    def __init__(self, modules: AgentModules) -> None:
        self.modules, self.folder = modules, modules.folder
        self.entries: list[Entry] = []
        self.warnings: list[str] = []
        self._roots: list[Path] = []

    def read(self, files_read: list[Path]) -> None:
        """Read the settings, and prepare the process for the project's imports."""
        settings = _settings_in(self.folder / FILE)
        self.warnings = [f"{k} is ignored: {why}." for k, why in _IGNORED.items() if k in settings]
        self._set_variables(settings.get("env") or ".env", files_read)
        named = settings.get("dependencies")
        local = [self._path(each) for each in named or () if isinstance(each, str)]
        folders = dict.fromkeys([self.folder, *filter(Path.is_dir, local)])
        self._roots = [root for each in folders for root in (each / "src", each) if root.is_dir()]
        for root in self._roots:
            _make_importable(root)
        graphs = settings.get("graphs")
        if not isinstance(graphs, dict) or not graphs:
            raise DefinitionError('It needs "graphs", such as {"agent": "./agent.py:graph"}.')
        self.entries = [_entry(name, given) for name, given in graphs.items()]

    def module_of(self, entry: Entry) -> tuple[Path, ModuleType]:
        if importlib.util.find_spec("langgraph") is None:
            raise DefinitionError("A project needs the extra: pip install 'reviewhub[langgraph]'")
        try:
            if not entry.source.endswith(".py") and "/" not in entry.source:
                module = self.modules.import_named(entry.source, self._path(entry.source))
                return Path(str(module.__file__)), module
            path = self._path(entry.source)
            if path.suffix != ".py" or not path.is_file():
                problem = "is no Python file" if path.is_file() else "does not exist"
                raise DefinitionError(f"{entry.source}, of the graph {entry.name!r}, {problem}.")
            name = self._dotted_name(path)
            return path, self.modules.import_named(name, path) if name else self.modules.load(path)
        except ModuleNotFoundError as error:
            error.msg += ". Install the project's dependencies where the hub runs."
            error.args = (error.msg,)
            raise

    def name_of(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)

    def _path(self, written: str) -> Path:
        return (self.folder / written.replace("\\", "/")).resolve()

    def _dotted_name(self, path: Path) -> str:
        """The name by which the project's other files import it. Empty if it has none."""
        if path.parent == self.folder:
            return ""  # read as any file of an agents folder is
        in_package = (path.parent / "__init__.py").is_file()
        own_root = top_package(path.parent).parent if in_package else path.parent
        _make_importable(own_root)
        inner_first = sorted(self._roots, key=lambda root: -len(root.parts))
        for root in [own_root] * in_package + inner_first:
            parts = path.with_suffix("").relative_to(root).parts if root in path.parents else ()
            if parts and all(map(str.isidentifier, parts)) and _leads_into(parts[0], root):
                return ".".join(parts).removesuffix(".__init__")
        return ""

    def _set_variables(self, env: Any, files_read: list[Path]) -> None:
        """The hub's own environment outranks the project's."""
        if isinstance(env, str):
            files_read.append(path := self._path(env))
            try:
                env = dotenv_values(path, encoding="utf-8-sig")
            except (OSError, ValueError) as error:
                raise DefinitionError(f"{env} must be readable UTF-8 text. {error}") from None
        if not isinstance(env, dict):
            raise DefinitionError('"env" must be the name of a file, or an object.')
        for name in _variables_set - env.keys():
            os.environ.pop(name, None)
            _variables_set.discard(name)
        for name, value in env.items():
            is_free = name not in os.environ or name in _variables_set
            if is_free and value is not None and not name.startswith("REVIEWHUB_"):
                try:
                    os.environ[name] = codec.as_text(value)
                except (OSError, ValueError) as error:
                    raise DefinitionError(f"The variable {name!r} cannot be set: {error}") from None
                _variables_set.add(name)


def _settings_in(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        problem = f"This is not valid JSON: {error.msg}."
        raise DefinitionError(problem, (FILE, error.lineno)) from None
    except (OSError, ValueError) as error:
        raise DefinitionError(f"It must be readable UTF-8 text. {error}") from None
    if not isinstance(settings, dict):
        raise DefinitionError("It must hold a JSON object.")
    return settings


def _entry(name: str, given: Any) -> Entry:
    described = given if isinstance(given, dict) else {"path": given}
    if not isinstance(path := described.get("path"), str) or not path.strip():
        raise DefinitionError(f'The graph {name!r} needs a path, such as "./agent.py:graph".')
    source, _, variable = (part.strip() for part in path.rpartition(":"))
    description = codec.column_text(str(described.get("description") or ""))
    return Entry(checked_name(name), source or variable, variable if source else "", description)


def _make_importable(root: Path) -> None:
    """Ahead of installed packages, which may hold an older copy of the project or a namesake."""
    if str(root) in sys.path:
        sys.path.remove(str(root))
    installed = [sys.path.index(each) for each in site.getsitepackages() if each in sys.path]
    sys.path.insert(min(installed, default=len(sys.path)), str(root))


def _leads_into(name: str, root: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:
        return False
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(each and Path(each).resolve().parent == root for each in places)
