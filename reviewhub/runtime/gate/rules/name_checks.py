"""Checks the agents, tools, arguments and requesters that a rule names."""

import re
from collections.abc import Iterable, Iterator

from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate.rules import meaning
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.outline import Outline
from reviewhub.runtime.gate.rules.selectors import (
    claude_name,
    names_in,
    names_meant,
    permissions,
    selects,
    server_meant,
)
from reviewhub.runtime.gate.rules.spec import BadRule, Spec
from reviewhub.runtime.gate.rules.writing import literal

_OUTSIDE = "If the hub cannot see it, as with an outside agent, set `outside`."


def check_names(spec: Spec, outline: Outline, inventory: Inventory) -> None:
    for tool, inner in permissions(spec.tool):
        test = meaning.permission_condition(tool, inner, spec.effect)
        fix = f"the condition {test}" if test else "a condition"
        raise BadRule(
            "tool", f"{tool}({inner}) is Claude Code's own form. Write {tool}, and {fix}."
        )
    for field, known in _known_names(inventory).items():
        _check_selector(spec, field, known)
        for text in outline.compared_with(field):
            names = names_meant(text)
            if text not in known and (names != [text] or "*" in text):
                fix = _test_for(field, names)
                raise BadRule("condition", f"No {field} is named {literal(text)}. Write {fix}.")
    for name in _unknown_requesters(outline, inventory):
        for right in sorted(inventory.accounts or ()):
            if right.casefold() == name.casefold():
                raise BadRule("condition", f"Names are compared exactly. Write {literal(right)}.")
    if not spec.outside:
        _check_known(spec, outline, inventory)
    elif names_in(spec.agent) == [meaning.CLAUDE_CODE] and spec.effect == "allow":
        for field, problem in _claude_misspellings(spec, outline, inventory):
            raise BadRule(field, problem)


def name_warnings(spec: Spec, outline: Outline, inventory: Inventory) -> list[str]:
    """A later account or another outside agent may have these names, so none is refused."""
    found = [
        f"No account is named {literal(name)}, so no requester is."
        for name in _unknown_requesters(outline, inventory)
    ]
    if not spec.outside:
        return found
    found += [problem for _, problem in _claude_misspellings(spec, outline, inventory)]
    for field, known in _known_names(inventory).items():
        for name in names_meant(getattr(spec, field)):
            if field == "agent" and re.fullmatch(r"(?i)claude[ _-]?code", name):
                if name != meaning.CLAUDE_CODE and not spec.read_as_meant:
                    found.append(f"{name!r} does not cover an agent named {meaning.CLAUDE_CODE}.")
            elif " " in name and name not in known and not claude_name(name):
                found.append(f"{name!r} is read as one {field}. Put commas between several.")
    return found


def _unknown_requesters(outline: Outline, inventory: Inventory) -> list[str]:
    if inventory.accounts is None:
        return []
    return [name for name in outline.compared_with("requester") if name not in inventory.accounts]


def _known_names(inventory: Inventory) -> dict[str, set[str]]:
    tools = {tool.name for each in inventory.agents.values() for tool in each}
    return {"agent": set(inventory.agents), "tool": tools}


def _check_selector(spec: Spec, field: str, known: set[str]) -> None:
    selector = getattr(spec, field)
    written, names = names_in(selector), names_meant(selector)
    if known.issuperset(written):
        return
    for name in names:
        if re.search(r"\(\?|[{}]", name):
            raise BadRule(field, "It takes names with commas between, and * as its only wildcard.")
        if " " in name and name not in known and known.issuperset(name.split()):
            raise BadRule(field, f"Put commas between names: {', '.join(name.split())}.")
    if names != written and not (spec.read_as_meant and names):
        problem = "It takes names with commas between, and * as a wildcard."
        raise BadRule(field, f"{problem} Write: {', '.join(names)}" if names else problem)


def _test_for(field: str, names: list[str]) -> str:
    if any("*" in name for name in names):
        return f"{', '.join(names)} in the rule's `{field}`, which takes wildcards"
    return f"{field} == {literal(names[0])}" if len(names) == 1 else f"{field} in {literal(names)}"


def _claude_misspellings(
    spec: Spec, outline: Outline, inventory: Inventory
) -> Iterator[tuple[str, str]]:
    """Each name that would miss Claude Code's calls, with the field that it is in."""
    if not spec.covers_agent(meaning.CLAUDE_CODE) and "claude" not in spec.agent.lower():
        return
    own = _known_names(inventory)["tool"]
    named = [("tool", name) for name in names_in(spec.tool)]
    named += [("condition", name) for name in outline.compared_with("tool")]
    spelt = {name for _, name in named}
    for field, name in named:
        right = f"{name}__*" if server_meant(name) else claude_name(name)
        if right and right not in spelt and name not in own and not spec.read_as_meant:
            yield field, f"{name!r} does not cover Claude Code's {right}. Write {right} for that."
    # One wrong argument is named once, however many of the tools it misses.
    wrong: dict[tuple[str, str], list[str]] = {}
    for tool in meaning.claude_tools_named(spec, outline):
        for pair in meaning.misspelt_arguments(tool, outline).items():
            wrong.setdefault(pair, []).append(tool)
    for (name, right), tools in wrong.items():
        problem = f"Claude Code's {', '.join(tools)} has no argument {name!r}."
        yield "condition", f"{problem} Write args.{right}."


def _check_known(spec: Spec, outline: Outline, inventory: Inventory) -> None:
    advice = "".join(f" A file did not load: {each}" for each in inventory.problems[:3])
    advice = f" {_OUTSIDE}{advice}"
    _require("agent", "agent", names_in(spec.agent), inventory.agents, advice)
    _require("condition", "agent", outline.compared_with("agent"), inventory.agents, advice)
    tools = [t for name, ts in inventory.agents.items() if selects(spec.agent, name) for t in ts]
    names = sorted({tool.name for tool in tools})
    _require("tool", "tool", names_in(spec.tool), names, advice)
    _require("condition", "tool", outline.compared_with("tool"), names, advice)
    taken = [tool.arguments for tool in tools if selects(spec.tool, tool.name)]
    if None not in taken:
        known = sorted({name for each in taken for name in each or ()})
        _require("condition", "argument", outline.arguments, known, advice)


def _require(
    field: str, what: str, names: Iterable[str], known: Iterable[str], advice: str = ""
) -> None:
    for name in names:
        wild = field != "condition" and (name == "*" or any(selects(name, k) for k in known))
        if name not in known and not wild:
            raise BadRule(field, f"There is no {what} {name!r}. {suggest(name, known)}{advice}")
