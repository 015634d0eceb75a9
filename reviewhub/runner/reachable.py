"""Finds the tools, and other values, that an agent holds or that its code names."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from django.conf import settings

from reviewhub.runtime.definitions.graph import Graph, Node
from reviewhub.runtime.definitions.hooks import Hook
from reviewhub.runtime.definitions.loader import OWN_ENGINES, Offered
from reviewhub.runtime.definitions.tools import Tool


def tools_of(offered: Offered) -> Iterator[Tool]:
    return (value for value in reached_by(offered) if isinstance(value, Tool))


def reached_by(offered: Offered) -> Iterator[Any]:
    """Each value that the agent holds, or that its code names."""
    roots = [offered.target]
    if offered.engine not in OWN_ENGINES:  # we cannot look inside its graph, so search its file
        path = str(Path(settings.REVIEWHUB_AGENTS, offered.file).resolve())
        modules = [m for m in list(sys.modules.values()) if isinstance(m, ModuleType)]
        roots += [vars(m) for m in modules if vars(m).get("__file__") == path]
    return _reached(roots)


def _reached(todo: list[Any]) -> Iterator[Any]:
    """A node or a tool may call any tool that its code names, so the code is followed too."""
    seen: dict[int, Any] = {}
    while todo:
        value = todo.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            yield value
            todo += _leads_to(value)


def _leads_to(value: Any) -> list[Any]:
    if isinstance(value, Tool):
        return [value.fn]
    if isinstance(value, Graph | Node | Hook):
        return list(vars(value).values())
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [item for item in items if not isinstance(item, str | int | float)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if not isinstance(value, FunctionType):
        return _members(value)
    found = [inspect.unwrap(value)]
    for cell in value.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            found.append(cell.cell_contents)
    if _is_library(value.__module__, value.__code__.co_filename):
        return found
    names = set(_names(value.__code__))
    found += [value.__globals__[name] for name in names & value.__globals__.keys()]
    modules = [vars(each) for each in found if isinstance(each, ModuleType)]
    return found + [module[name] for module in modules for name in names & module.keys()]


def _members(value: Any) -> list[Any]:
    """Of one of the author's own classes, or of an instance of one."""
    kind = value if isinstance(value, type) else type(value)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not file or _is_library(kind.__module__, file):
        return []
    return [kind, *kind.__bases__, *getattr(value, "__dict__", {}).values()]


def _is_library(module: str | None, path: str) -> bool:
    package, file = (module or "").partition(".")[0], Path(path)
    if file.is_relative_to(Path(settings.REVIEWHUB_AGENTS).resolve()):
        return False
    return package in (*sys.stdlib_module_names, "reviewhub") or "site-packages" in file.parts


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
