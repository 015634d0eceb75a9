"""A policy from a rules file alone, for tests and simulations that have no hub."""

import os
from dataclasses import replace

from reviewhub.refusals import Invalid
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.checks import check
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.ruling import ActiveRule
from reviewhub.runtime.gate.rules.spec import BadRule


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
