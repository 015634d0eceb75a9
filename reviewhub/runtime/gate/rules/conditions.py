"""Runs a rule's CEL condition on a call."""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from reviewhub.runtime.gate.budget import Budget, OverBudget
from reviewhub.runtime.gate.doubt import Unsure, all_true, any_true
from reviewhub.runtime.gate.effects.arguments import command_line
from reviewhub.runtime.gate.effects.command_lines import LONGEST, CommandLine
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.paths import Paths, Place, Reading, project_of
from reviewhub.runtime.gate.rules import shell
from reviewhub.runtime.gate.rules.cel_evaluator import Evaluator
from reviewhub.runtime.gate.rules.cel_syntax import BadSyntax, Call, Variable, parse, walk
from reviewhub.runtime.gate.rules.patterns import also_meant

VARIABLES = (
    "args",
    "agent",
    "tool",
    "team",
    "risk",
    "read_only",
    "effects",
    "project",
    "requester",
    "context",
)
_PATH_HELPERS = ("path_matches", "path_inside", "shell_touches")
HELPERS = (*_PATH_HELPERS, "shell_runs", "shell_only")


@dataclass
class Facts:
    """A call, as conditions see it."""

    args: dict[str, Any]
    agent: str
    tool: str
    team: str
    risk: str
    read_only: bool
    place: Place = field(default_factory=Place)
    effects: tuple[Effect, ...] = ()
    requester: str = ""
    context: dict[str, Any] = field(default_factory=dict)
    _lines: dict[str, CommandLine] = field(default_factory=dict)

    def variables(self) -> dict[str, Any]:
        effects = [{"kind": each.kind, "target": each.target} for each in self.effects]
        values = vars(self) | {"effects": effects, "project": project_of(self.place)}
        return {name: values[name] for name in VARIABLES}

    def command_line(self, text: str) -> CommandLine:
        """Parsed once, however many rules look at it."""
        if text not in self._lines:
            self._lines[text] = command_line(text, self.place)
        return self._lines[text]


def holds(source: str, facts: Facts, *, surely: bool) -> bool:
    """Whether the condition is true under any reading of its paths, or `surely` under all.

    Raises Unsure if that cannot be told.
    """
    budget = Budget()

    def holds_under(reading: Reading) -> bool:
        helpers = {name: partial(_helper, name, facts, reading, budget) for name in HELPERS}
        return Evaluator(budget, helpers).truth(parse(source), facts.variables())

    try:
        return (all_true if surely else any_true)(holds_under, _readings(source))
    except BadSyntax:
        raise Unsure("its condition is not valid CEL") from None
    except OverBudget:
        raise Unsure("its condition takes too much work on arguments this large") from None


@lru_cache(maxsize=2048)
def mentions_effects(source: str) -> bool:
    try:
        return "effects" in source and Variable("effects") in walk(parse(source))
    except BadSyntax:
        return False


@lru_cache(maxsize=2048)
def _readings(source: str) -> list[Reading]:
    called = {node.name for node in walk(parse(source)) if isinstance(node, Call)}
    return list(Reading) if called.intersection(_PATH_HELPERS) else [Reading.WRITTEN]


def _helper(
    name: str, facts: Facts, reading: Reading, budget: Budget, text: Any, patterns: Any
) -> bool:
    patterns = [patterns] if isinstance(patterns, str) else patterns
    if not isinstance(text, str):
        raise Unsure(f"{name} was given something other than text")
    if not isinstance(patterns, list) or not all(type(p) is str and p.strip() for p in patterns):
        raise Unsure(f"{name} takes a text, or a list of texts, as its second argument")
    budget.spend_once(("meant", *patterns), 30 * len(patterns) + sum(map(len, patterns)))
    # A stored rule may have "curl, wget" for a list. What it means must not widen an allow rule.
    meant = also_meant(name, patterns)
    test = partial(_test, name, facts, reading, budget, text)
    if name in _PATH_HELPERS:
        return test(patterns + meant if reading == Reading.LOOSE else patterns)
    found = test(patterns)
    if meant and not found and test(meant):
        raise Unsure(f"{name} takes a list of plain commands, and its text is not one")
    return found


def _test(
    name: str, facts: Facts, reading: Reading, budget: Budget, text: str, patterns: list[str]
) -> bool:
    pattern_size = len(patterns) + sum(map(len, patterns)) // 10
    budget.spend(15 + 5 * pattern_size)
    paths = Paths(facts.place, reading, budget)
    if name == "path_matches":
        return any_true(partial(paths.matches, text), patterns)
    if name == "path_inside":
        return any_true(partial(paths.inside, text), patterns)
    budget.spend_once(("command", text), 50 + 6 * min(len(text), LONGEST))
    line = facts.command_line(text)
    budget.spend_once(("words", text), len(line.words))
    budget.spend((2 * len(line.invocations) + len(text) // 500) * pattern_size)
    if name == "shell_touches":
        return shell.touches(line, patterns, paths)
    return (
        shell.runs(line, patterns, budget) if name == "shell_runs" else shell.only(line, patterns)
    )
