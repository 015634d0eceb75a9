"""Which of an author's modules a reload can leave as they are.

Some cannot be imported twice, such as one that registers a metric. So a module is imported again
only if it has changed, or imports one that has.
"""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

# Each module's file as it was imported: when it was written, and its bytes.
_as_imported: WeakKeyDictionary[ModuleType, tuple[int, bytes]] = WeakKeyDictionary()


def note_imported(modules: Mapping[str, ModuleType], began_ns: int) -> None:
    """A file that was written since the imports began is left out: its module may be older."""
    for module in modules.values():
        with suppress(OSError):
            if (path := _file_of(module)) and path.stat().st_ctime_ns < began_ns:
                _as_imported.setdefault(module, _read(path))


def to_import_again(modules: Mapping[str, ModuleType], always: set[str]) -> set[str]:
    """The names of those that must be imported again, given that these `always` are."""
    again = always | {name for name, module in modules.items() if _has_changed(module)}
    needs = {name: set(_needs(name, modules[name])) for name in modules.keys() - again}
    # An agent file may add hooks to a graph that it imports, and would add them a second time.
    again.add("reviewhub")
    while more := {name for name in needs.keys() - again if needs[name] & again}:
        again |= more
    return again & modules.keys()


def _has_changed(module: ModuleType) -> bool:
    path = _file_of(module)
    try:
        return path is not None and _as_imported.get(module) != _read(path)
    except OSError:
        return True


def _needs(name: str, module: ModuleType) -> Iterator[str]:
    """The modules that it imports or may import, and the packages that it and they are in."""
    names = [name]
    source = _as_imported.get(module, (0, b""))[1]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import that would fail if it were reached
                origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
                names += [f"{origin}.{each.name}" for each in node.names]
    for parts in (each.split(".") for each in names):
        yield from (".".join(parts[: count + 1]) for count in range(len(parts)))


def _file_of(module: ModuleType) -> Path | None:
    file = vars(module).get("__file__")
    return Path(file) if isinstance(file, str) else None


def _read(path: Path) -> tuple[int, bytes]:
    return path.stat().st_mtime_ns, path.read_bytes()
