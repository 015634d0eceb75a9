"""Checks a rule before it is saved. Otherwise a deny rule with a typo would deny nothing."""

import re
from collections.abc import Iterable
from contextlib import suppress

from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate.cards import RISKS
from reviewhub.runtime.gate.rules.budget import Budget, OverBudget
from reviewhub.runtime.gate.rules.cel_evaluator import LOOPS, TYPES, Evaluator
from reviewhub.runtime.gate.rules.cel_functions import FUNCTIONS, regular_expression
from reviewhub.runtime.gate.rules.cel_operators import ORDERINGS, kind
from reviewhub.runtime.gate.rules.cel_syntax import (
    BadSyntax,
    Call,
    Literal,
    Node,
    Variable,
    parse,
    walk,
)
from reviewhub.runtime.gate.rules.conditions import HELPERS, VARIABLES, Facts
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.spec import (
    EFFECTS,
    ROLES,
    BadRule,
    Spec,
    Unsure,
    names_in,
    selects,
)

LENGTHS = {"name": 100, "agent": 500, "tool": 500, "condition": 2000, "message": 500}
MOST_APPROVALS = 10
_LONGEST_DEADLINE = 366 * 86400

_OUTSIDE = "If the hub cannot see it, as with an outside agent, set `outside`."
_EQUALITIES = ("==", "!=", "in")
_SAMPLE_CALL = Facts({}, "", "", "", "low", False).variables()
# The functions whose kind of result does not depend on what they are given.
_RESULT_KINDS = {
    **dict.fromkeys((*_EQUALITIES, *ORDERINGS, *HELPERS, "has", "all", "exists"), kind(True)),
    **dict.fromkeys(("!", "&&", "||", "contains", "startsWith", "endsWith", "matches"), kind(True)),
    **dict.fromkeys(("string", "lowerAscii", "upperAscii", "trim", "replace", "join"), kind("")),
    **dict.fromkeys(("size", "int", "uint", "double"), kind(0)),
    "type": kind(type),
}


class Outline:
    """What a condition mentions. One that is empty or not valid CEL mentions nothing."""

    def __init__(self, source: str) -> None:
        self.nodes: list[Node] = []
        with suppress(BadSyntax):
            self.nodes = list(walk(parse(source)))
        self.arguments: list[str] = []
        self.loop_variables: set[str] = set()
        # Each comparison's operator, its left side, and what that is compared with.
        self.comparisons: list[tuple[str, Node, list[Node]]] = []
        for node in self.nodes:
            match node:
                case Call("[]", [Variable("args"), Literal(str(name))]):
                    self.arguments.append(name)
                case Call("in", [Literal(str(name)), Variable("args")]):
                    self.arguments.append(name)
                case Call("in", [left, Literal(list(values))]):
                    self.comparisons.append(("in", left, [Literal(value) for value in values]))
                case Call(name, [left, right]) if name in ("==", "!=", *ORDERINGS):
                    self.comparisons.append((name, left, [right]))
                case Call(name, [_, Variable(variable), *_]) if name in LOOPS:
                    self.loop_variables.add(variable)
        # True if it uses `args` as a whole, or with a key that is not written in the condition.
        self.reads_any_argument = self.nodes.count(Variable("args")) > len(self.arguments)

    def compared_with(self, variable: str) -> list[str]:
        """The texts that the variable is tested against with `==`, `!=` or `in`."""
        return [
            other.value
            for name, left, others in self.comparisons
            if name in _EQUALITIES and left == Variable(variable) and self.kind_of(left)
            for other in others
            if isinstance(other, Literal) and isinstance(other.value, str)
        ]

    def kind_of(self, node: Node) -> str | None:
        """None if it depends on the call, or if it is null, which compares with anything."""
        match node:
            case Literal(value) if value is not None:
                return kind(value)
            case Variable(name) if name in _SAMPLE_CALL and name not in self.loop_variables:
                return kind(_SAMPLE_CALL[name])
        return _RESULT_KINDS.get(node.name) if isinstance(node, Call) else None


def check(spec: Spec, inventory: Inventory) -> None:
    """Raise BadRule for the first mistake."""
    _check_fields(spec)
    _check_terms(spec)
    if spec.condition:
        _check_condition(spec.condition)
    # A stored rule that can no longer match, say because its agent has gone, can be switched off.
    if spec.enabled:
        _check_kinds(Outline(spec.condition))
        if not spec.outside:
            _check_names(spec, inventory)


def problem_with(spec: Spec, inventory: Inventory) -> str:
    """Why a stored rule that is in force would be refused if it were saved today, if it would."""
    try:
        if spec.enabled:
            check(spec, inventory)
    except BadRule as mistake:
        return mistake.problem
    return ""


def _check_fields(spec: Spec) -> None:
    for field, most in LENGTHS.items():
        text = getattr(spec, field)
        if len(text) > most:
            raise BadRule(field, f"It may have {most:,} characters, and has {len(text):,}.")
        # In a name to be matched, an invisible character would make the rule miss.
        hidden = "" if field in ("name", "message") else "\u200b-\u200f\ufeff"
        hidden += "" if field == "condition" else "\n\t"
        if odd := re.search(f"[\0-\x08\x0b-\x1f\ud800-\udfff{hidden}]", text):
            raise BadRule(field, f"It holds the hidden character U+{ord(odd[0]):04X}.")
    if not spec.name:
        raise BadRule("name", "A rule needs a name.")
    if spec.effect not in EFFECTS:
        raise BadRule("effect", f"It must be allow, ask or deny, not {spec.effect[:40]!r}.")
    for field in ("agent", "tool"):
        if getattr(spec, field) and not names_in(getattr(spec, field)):
            raise BadRule(field, "It names nothing. Leave it out to cover all.")
    if spec.effect == "allow" and not (spec.agent or spec.tool or spec.condition):
        raise BadRule("tool", "This would allow every call. If you mean that, write *.")


def _check_terms(spec: Spec) -> None:
    if not 1 <= spec.approvals <= MOST_APPROVALS:
        raise BadRule("approvals", f"It must be from 1 to {MOST_APPROVALS}, not {spec.approvals}.")
    if spec.role not in ROLES:
        raise BadRule("role", f"It must be reviewer, lead or admin, not {spec.role[:40]!r}.")
    if spec.deadline is not None and not 0 < spec.deadline <= _LONGEST_DEADLINE:
        raise BadRule("deadline", "It must be from one second to 366 days.")
    for field in ("approvals", "role", "needs_reason", "deadline"):
        if spec.effect != "ask" and field in spec.as_written():
            raise BadRule(
                field, f"Only a rule that asks can set this, and this is a {spec.effect}."
            )


def _check_condition(source: str) -> None:
    try:
        tree = parse(source)
    except BadSyntax as error:
        hint = " Use straight quotes." if re.search("[\u2018\u2019\u201c\u201d]", source) else ""
        raise BadRule("condition", f"It is not valid CEL {error}.{hint}") from None
    outline = Outline(source)
    for node in outline.nodes:
        match node:
            case Variable(name) if name not in (*VARIABLES, *TYPES, *outline.loop_variables):
                known = f"{suggest(name, VARIABLES)} An argument is written args.{name}."
                raise BadRule("condition", f"There is no variable {name!r}. {known}")
            case Call(name, [_, Variable(), _]) if name in LOOPS:
                pass
            case Call("map", [_, Variable(), _, _]) | Call("has", [Call("[]", [_, Literal()])]):
                pass
            case Call(name) if name in (*LOOPS, "has"):
                example = "has(args.path)" if name == "has" else f"args.to.{name}(x, x != '')"
                raise BadRule("condition", f"{name} is written as in {example}.")
            case Call(name, operands) if name in HELPERS and len(operands) != 2:
                raise BadRule("condition", f"{name} takes a value, and one text or a list of them.")
            case Call("matches", [_, Literal(str(pattern))]):
                try:
                    regular_expression(pattern)
                except Unsure:
                    problem = f"{pattern!r} is not a regular expression."
                    raise BadRule("condition", problem) from None
            case Call(name) if name.isidentifier() and name != "in":
                _require("condition", "function", [name], (*HELPERS, *FUNCTIONS))
    _require("condition", "risk", outline.compared_with("risk"), RISKS)
    with suppress(Unsure, OverBudget):
        if not isinstance(Evaluator(Budget(), {}).value(tree, _SAMPLE_CALL), bool):
            raise BadRule("condition", "It must come out as true or false.")


def _check_kinds(outline: Outline) -> None:
    """Refuse a condition that would fail, and so ask, whatever the call."""
    if outline.nodes and outline.kind_of(outline.nodes[0]) not in (None, kind(True)):
        raise BadRule("condition", "It must come out as true or false.")
    for _, left, others in outline.comparisons:
        ours, theirs = outline.kind_of(left), [outline.kind_of(other) for other in others]
        if ours and theirs and None not in theirs and ours not in theirs:
            raise BadRule("condition", f"It compares {ours} with {theirs[0]}, which always fails.")


def _check_names(spec: Spec, inventory: Inventory) -> None:
    outline = Outline(spec.condition)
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
