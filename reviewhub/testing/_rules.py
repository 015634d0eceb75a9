"""Reads the rules that a test passes to `run`."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.policy_files import policy_from_file
from reviewhub.runtime.gate.rules import files

Rules = str | os.PathLike[str] | Sequence[Mapping[str, Any]]


def policy_from(rules: Rules, agent: str, team: str | None) -> Policy:
    return policy_from_file(_as_file(rules) if rules else b"rules: []", agent, team)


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
