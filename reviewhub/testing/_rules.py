"""Reads the rules that a test passes to `run`."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.checks import check
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.ruling import ActiveRule
from reviewhub.runtime.gate.rules.spec import BadRule

Rules = str | os.PathLike[str] | Sequence[Mapping[str, Any]]


def policy_from(rules: Rules, agent: str, team: str | None) -> Policy:
    return policy_from_file(_as_file(rules) if rules else b"rules: []", agent, team)


def policy_from_file(content: bytes, agent: str, team: str | None) -> Policy:
    """The rules are read and checked as `rules import` does, except for the names in them."""
    entries = files.load(content)
    problems = []
    for entry in entries:
        try:
            check(replace(entry.spec, outside=True), Inventory())
        except BadRule as mistake:
            problems.append(entry.locate(mistake))
    files.refuse_if_any(problems)
    teams = sorted({entry.spec.team for entry in entries} - {""})
    if team is None and len(teams) > 1:
        raise Invalid(f"The rules are for the teams {', '.join(teams)}. Choose one with team=.")
    team = team or next(iter(teams), "default")
    # Their names were not checked, so they are read as an outside rule's are.
    specs = [replace(e.spec, outside=True) for e in entries if e.spec.team in ("", team)]
    specs = [spec for spec in specs if spec.enabled]
    active = tuple(ActiveRule(number, 1, spec) for number, spec in enumerate(specs, 1))
    return Policy(agent, team, Place(os.getcwd(), os.path.expanduser("~"), local=True), active)


def _as_file(rules: Rules) -> bytes:
    if isinstance(rules, str) and ("\n" in rules or ": " in rules):
        return rules.encode()
    if isinstance(rules, str | os.PathLike):
        return Path(rules).read_bytes()
    return files.as_yaml(json.loads(json.dumps(rules, default=_plain))).encode()


def _plain(value: Any) -> Any:
    """A tool or an agent stands for its name."""
    if isinstance(value, Tool | Graph):
        return value.name
    raise Invalid(f"A rule cannot hold a {type(value).__name__}. Write it as a rules file would.")
