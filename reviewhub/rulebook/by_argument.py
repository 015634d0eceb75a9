"""Suggests rules for tools whose effects cannot be read, such as "refunds up to 50"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from reviewhub.rulebook.records import PastCard, Suggestion, allow_rule
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.tables import in_force
from reviewhub.runtime.gate.effects.tool_calls import COMMAND_ARGUMENTS
from reviewhub.runtime.gate.outside_tools import has_risky_name, is_look_up
from reviewhub.runtime.gate.rules.conditions import Facts, holds
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.runtime.gate.rules.writing import argument, has_argument, literal

FEWEST_SESSIONS = 3
_MOST_VALUES = 3  # an argument with more than this many values is an id or free text
_OUTLIER = 3  # one yes to this many times the next amount does not set the bound
_DECIMAL = re.compile(r"[0-9]{1,15}(\.[0-9]{1,6})?")  # as a Decimal is written in JSON


def suggest_by_argument(team: str, cards: list[PastCard]) -> Iterator[Suggestion]:
    by_tool: defaultdict[tuple[str, str], list[PastCard]] = defaultdict(list)
    for card in cards:
        by_tool[card.agent, card.call.tool].append(card)
    for (_, tool), seen in by_tool.items():
        allowed = [card for card in seen if card.allowed]
        for spec in _drafts(team, allowed) if allowed and not has_risky_name(tool) else ():
            matched = [card for card in seen if _matches(spec, card)]
            sessions = {card.session for card in matched}
            if len(sessions) >= FEWEST_SESSIONS and all(card.allowed for card in matched):
                yield Suggestion(spec, tuple(matched), len(matched), len(matched))


def _drafts(team: str, cards: list[PastCard]) -> Iterator[Spec]:
    first, tool = cards[0], cards[0].call.tool
    # A bound says little about a call with other arguments, so keep to the usual ones.
    [(names, _)] = Counter(tuple(sorted(card.call.arguments)) for card in cards).most_common(1)
    if set(names) & set(COMMAND_ARGUMENTS):
        return
    if first.call.read_only or (is_look_up(tool) and not {"query", "sql"} & set(names)):
        yield allow_rule(team, first, f"look up with {tool}", tool, "")
        return
    calls = [card.call.arguments for card in cards if tuple(sorted(card.call.arguments)) == names]
    columns = {name: [call[name] for call in calls] for name in names}
    tests = {n: test for n in names if (test := _bound(n, columns[n]) or _choice(n, columns[n]))}
    bounded = [name for name in names if _bound(name, columns[name])]
    nested = any(isinstance(value, list | dict) for call in calls for value in call.values())
    if bounded and not nested:  # a list could hold more amounts
        what = " and ".join(f"{name} up to {literal(_highest(columns[name]))}" for name in bounded)
        yield _rule(team, first, what, names, tests)
    elif names and tests.keys() >= set(names):
        yield _rule(team, first, "its usual arguments", names, tests)
    elif first.narrowed_to:  # its author has said which arguments matter
        for values in {
            literal([call.get(name) for name in first.narrowed_to]): call for call in calls
        }.values():
            same = {n: _choice(n, [values.get(n)] * FEWEST_SESSIONS) for n in first.narrowed_to}
            if all(same.values()):
                what = " and ".join(f"{name} {values[name]}" for name in same)
                yield _rule(team, first, what, names, same)


def _rule(
    team: str, card: PastCard, what: str, names: tuple[str, ...], tests: dict[str, str]
) -> Spec:
    parts = [f"{has_argument(name)} && {test}" for name, test in tests.items()]
    if card.outside:  # its tool may take more arguments than anyone has seen
        parts.append(f"args.all(name, name in {literal(names)})")
    tool = card.call.tool
    return allow_rule(team, card, f"call {tool} with {what}", tool, " && ".join(parts))


def _bound(name: str, values: list[Any]) -> str:
    as_text = all(isinstance(value, str) and _DECIMAL.fullmatch(value) for value in values)
    as_numbers = all(type(value) in (int, float) and value >= 0 for value in values)
    if not (as_text or as_numbers) or not in_force().has_word("quantities", name):
        return ""
    amount = f"double({argument(name)})" if as_text else argument(name)
    above = ">" if min(map(float, values)) > 0 else ">="
    return f"{amount} {above} 0 && {amount} <= {literal(_highest(values))}"


def _highest(values: list[Any]) -> float:
    ordered = sorted(map(float, values))
    while len(ordered) > FEWEST_SESSIONS and ordered[-1] > _OUTLIER * ordered[-2] > 0:
        ordered.pop()
    return int(ordered[-1]) if ordered[-1].is_integer() else ordered[-1]


def _choice(name: str, values: list[Any]) -> str:
    """For an argument that keeps to a few values, such as a currency."""
    counts = Counter(map(literal, values))
    plain = all(not isinstance(value, list | dict) for value in values)
    short = all(len(text) <= 100 and MASK not in text for text in counts)
    if not (plain and short) or len(counts) > _MOST_VALUES or len(counts) * 2 > len(values):
        return ""
    return f"{argument(name)} in [{', '.join(sorted(counts))}]"


def _matches(spec: Spec, card: PastCard) -> bool:
    facts = Facts(card.call.arguments, card.agent, card.call.tool, spec.team, "", False)
    try:
        return not spec.condition or holds(spec.condition, facts, surely=True)
    except Unsure:
        return False
