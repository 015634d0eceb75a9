"""Reads a tool's call into effects, from the roles of its arguments."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import bracex

from reviewhub.runtime.gate.budget import OverBudget
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.command_lines import LONGEST, CommandLine
from reviewhub.runtime.gate.effects.entries import Roles
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.effects.tables import in_force
from reviewhub.runtime.gate.effects.targets import Targets
from reviewhub.runtime.gate.paths import Place, project_of

_MOST_EFFECTS = 50


def effects_of(roles: Roles, arguments: dict[str, Any], place: Place) -> tuple[Effect, ...]:
    """Each once, in the order of the call. None at all means that the tool cannot be read."""
    if not roles:
        return ()
    effects: list[Effect] = []
    try:
        place = _moved(place, [arguments.get(name) for name, role in roles if role == "runs_in"])
        targets = Targets(place, in_force())
        for name, role in roles:
            value = arguments.get(name)
            if role == "matches":
                effects += _of_pattern(value, roles, arguments, targets)
            elif role not in ("ignores", "runs_in"):
                # A list given as a command may be its words, or several commands.
                is_command = role in ("runs", "runs_other", "unlisted")
                for each in value if isinstance(value, list) and not is_command else [value]:
                    effects += _of_argument(name, role, each, targets, place)
    except Unsure as doubt:
        effects.append(Effect("code", str(doubt), suspect=True))
    except OverBudget:
        effects.append(Effect("code", "it names too many files", suspect=True))
    return _unique_and_capped(effects) or (Effect("read", project_of(place)),)


def command_line(text: str, place: Place) -> CommandLine:
    """Where links are followed, the same text may mean something else a moment later."""
    read = _remembered_line if not place.local and len(text) < 4000 else CommandLine
    return read(text, place, in_force())


_remembered_line = lru_cache(maxsize=256)(CommandLine)


def _moved(place: Place, folders: list[Any]) -> Place:
    """The place of a call that names its own working folder."""
    for folder in filter(None, folders):
        cwd = Targets(place, in_force()).resolve(str(folder))
        place = replace(place, cwd=cwd, project=place.project or place.cwd)
    return place


def _of_argument(name: str, role: str, value: Any, targets: Targets, place: Place) -> list[Effect]:
    if role == "unlisted":
        return [Effect("code", f"it sets {name}")]
    if role == "itself":
        return [Effect("run", name)]
    if role == "runs_other" and isinstance(value, list):
        value = " ".join(map(str, value))
    if value in (None, "") and role in ("reads", "lists"):
        value = "."
    if value is None:
        return [Effect("code", f"it has no {name}")]
    if not isinstance(value, str):
        return [Effect("code", f"its {name} is not a text", suspect=True)]
    match role:
        case "runs":
            return _of_command(value, place)
        case "runs_other":
            risky = [each for each in _of_command(value, place) if each.risky]
            unknown = "a command for a shell that is not known"
            return [*risky, Effect("code", unknown, value, suspect=_is_suspect(value))]
        case "searches":
            found = [Effect("fetch", "a search engine")]
        case "loads" if _is_suspect(value):
            found = [Effect("code", f"the skill {value}", suspect=True)]
        case "loads":
            found = [Effect("run", f"the skill {value}")]
        case "fetches":
            found = targets.of_url(value)
        case _:
            found = targets.of_path(role, value, file="file" in name.lower())
    return [replace(each, part=value) for each in found]


def _of_command(text: str, place: Place) -> list[Effect]:
    effects = command_line(text, place).effects
    suspect = any(each.kind == "code" for each in effects) and _is_suspect(text)
    return [replace(e, suspect=True) if suspect and e.kind == "code" else e for e in effects]


def _is_suspect(text: str) -> bool:
    """What could not be read may still say "push" or "delete"."""
    return len(text) > LONGEST or in_force().has_word("risky", text)


def _of_pattern(
    pattern: Any, roles: Roles, arguments: dict[str, Any], targets: Targets
) -> list[Effect]:
    """A wildcard for the files under the tool's folder. It may lead out of it, or pick out keys."""
    name, role = roles[0]
    folder = arguments.get(name) or ""
    if not (pattern and isinstance(pattern, str) and isinstance(folder, str)):
        return []
    try:
        expanded = bracex.expand(pattern, limit=100, keep_escapes=True)
    except bracex.ExpansionLimitException:
        return [Effect("code", "its pattern has too many parts", pattern)]
    patterns = {each for text in expanded for each in (text, *re.split(r"[,\s]+", text))}
    paths = (targets.from_folder(folder, p) for p in sorted(patterns) if p and p[0] != "!")
    return [replace(e, part=pattern) for p in paths for e in targets.of_path(role, p, wild=True)]


def _unique_and_capped(effects: list[Effect]) -> tuple[Effect, ...]:
    unique: dict[Effect, Effect] = {}
    for each in effects:
        if each not in unique or each.suspect:
            unique[each] = each
    found = list(unique.values())
    if len(found) <= _MOST_EFFECTS:
        return tuple(found)
    # A rule that looks for a kind must still find it.
    one_of_each = {each.kind: each for each in found[_MOST_EFFECTS:]}
    more = Effect("code", "it has too many effects to list", suspect=True)
    return (*found[:_MOST_EFFECTS], *one_of_each.values(), more)
