"""Loads the files in `data/`, which say what programs, their options and outside tools do.

An admin extends them with a file of the same format, which docs/leads/effects.md explains.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate.effects.entries import ROLES, TOOL_ROLES, Option, Program, Tables
from reviewhub.runtime.gate.effects.kinds import KINDS

VARIABLE = "REVIEWHUB_EFFECTS"

_LISTS = (
    *("secret", "not_secret", "protected", "scratch"),
    *("safe_variables", "unsafe_variables", "secret_variables"),
)
_TRAITS = (
    *("one_dash", "any_depth", "unseen", "finds"),
    *("filters", "appends", "downloads", "builtin"),
)


def in_force() -> Tables:
    return _load(os.environ.get(VARIABLE, "").strip())


@cache
def _load(admins_file: str) -> Tables:
    tables = Tables()
    for file in sorted(files(__package__).joinpath("data").iterdir(), key=str):
        _add(tables, yaml.load(file.read_bytes(), yaml.BaseLoader))
    if admins_file:
        try:
            with Path(admins_file).expanduser().open("rb") as content:
                _add(tables, yaml.load(content, yaml.BaseLoader))
        except (OSError, yaml.YAMLError, Invalid) as error:
            raise Invalid(f"{VARIABLE}: {admins_file} cannot be used. {error}") from None
    return tables


def _add(tables: Tables, content: Any) -> None:
    sections = ("programs", "tools", "claude-code", "words", *_LISTS)
    for section, body in _mapping(content or {}, "The file", sections).items():
        if section == "programs":
            _add_programs(tables.programs, body, "programs")
        elif section in _LISTS:
            tables.lists.setdefault(section, []).extend(_words(body, section))
        elif section == "words":
            for name, words in _mapping(body, section).items():
                tables.words.setdefault(name, []).extend(_words(words, name))
        else:
            table = tables.tools if section == "tools" else tables.claude_code
            for tool, raw in _mapping(body, section).items():
                roles = _mapping(raw, tool, TOOL_ROLES).items()
                table[tool] = tuple((n, role) for role, names in roles for n in _words(names, tool))


def _add_programs(table: dict[str, Program], body: Any, where: str) -> None:
    for names, raw in _entries(body, where):
        # Programs are looked up as macOS and Windows do, whatever the letter case.
        names = [name.casefold() for name in names] if where == "programs" else names
        program = _program(table.get(names[0]) or Program(names[0]), raw, f"{where}: {names[0]}")
        synonyms = [name for name, each in table.items() if each.name == program.name]
        table.update(dict.fromkeys((*synonyms, *names), program))


def _program(known: Program, raw: Any, where: str) -> Program:
    keys = ("does", "alone", "host", "operands", "traits", "options", "commands")
    raw = _mapping({"does": raw} if isinstance(raw, str) else raw, where, keys)
    changes: dict[str, Any] = {"options": dict(known.options), "commands": dict(known.commands)}
    for key, value in raw.items():
        if key == "options":
            for names, option in _entries(value, where):
                made = _option(names[0], option, f"{where}: {names[0]}")
                changes[key].update(dict.fromkeys(names, made))
        elif key == "commands":
            _add_programs(changes[key], value, where)
        elif key == "operands":
            changes[key] = _operands(value, where)
        elif key == "traits":
            changes[key] = frozenset(_words(value, where, _TRAITS))
        else:
            changes[key] = _one(value, where, None if key == "host" else KINDS)
    return replace(known, **changes)


def _option(name: str, raw: Any, where: str) -> Option:
    if isinstance(raw, str):
        words = _words(raw, where, ("flag", *ROLES, *KINDS))
        raw = {"value" if w in ROLES else "adds": w for w in words if w != "flag"}
    raw = _mapping(raw, where, ("value", "adds", "instead", "operands", "unless"))
    choices = {"value": ROLES, "adds": KINDS, "instead": KINDS}
    return Option(
        name,
        **{key: _one(raw[key], where, choices[key]) for key in choices if key in raw},
        operands=_operands(raw.get("operands", ""), where),
        unless=tuple(_words(raw.get("unless", ""), where)),
    )


def _operands(raw: Any, where: str) -> tuple[str, ...]:
    return tuple(_words(raw, where, (*ROLES, *(f"{role}..." for role in ROLES))))


def _entries(body: Any, where: str) -> Iterator[tuple[list[str], Any]]:
    """A key lists entries with spaces or commas between, and an entry's synonyms with bars."""
    for key, raw in _mapping(body, where).items():
        yield from ((entry.split("|"), raw) for entry in _words(key, where))


def _mapping(raw: Any, where: str, keys: Iterable[str] | None = None) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise Invalid(f"{where}: expected keys with values, as in `does: run`.")
    for key in raw if keys else ():
        _one(key, where, keys)
    return raw


def _words(raw: Any, where: str, choices: Iterable[str] | None = None) -> list[str]:
    words = raw.replace(",", " ").split() if isinstance(raw, str) else raw
    if not isinstance(words, list):
        raise Invalid(f"{where}: expected words with spaces between, or a list.")
    return [_one(word, where, choices) for word in words]


def _one(word: Any, where: str, choices: Iterable[str] | None) -> str:
    if not isinstance(word, str):
        raise Invalid(f"{where}: expected one word.")
    if choices and word not in choices:
        raise Invalid(f"{where}: {word[:40]!r} is not understood. {suggest(word, choices)}")
    return word
