"""Suggests rules for tools whose effects cannot be read, such as "refunds up to 50"."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from reviewhub.rulebook.records import PastCard, Suggestion, allow_rule
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.tables import in_force
from reviewhub.runtime.gate.outside_tools import COMMAND_ARGUMENTS, has_risky_name, is_look_up
from reviewhub.runtime.gate.rules.conditions import Facts, holds
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.runtime.gate.rules.writing import argument, has_argument, literal

FEWEST_SESSIONS = 3
_MOST_VALUES = 3  # an argument with more than this many values is an id or free text
# A suggested limit ignores the largest allowed amount if it is over this many times the next one.
_OUTLIER = 3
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
    if first.call.read_only or is_look_up(tool):
        seen = tuple(sorted({name for card in cards for name in card.call.arguments}))
        if not any(in_force().has_word("reaches_secrets", name) for name in (tool, *seen)):
            yield allow_rule(
                team, first, f"look up with {tool}", tool, _only_arguments(first, seen)
            )
        return
    calls = [card.call.arguments for card in cards if tuple(sorted(card.call.arguments)) == names]
    columns = {name: [call[name] for call in calls] for name in names}
    bounded = {name: test for name in names if (test := _bound(name, columns[name]))}
    tests = {n: test for n in names if (test := bounded.get(n) or _choice(n, columns[n]))}
    nested = any(isinstance(value, list | dict) for call in calls for value in call.values())
    free = [name for name in names if name not in tests]
    pays_anyone = any(in_force().has_word("recipients", name) for name in free)
    if bounded and not nested and not pays_anyone:  # a list could hold more amounts
        what = " and ".join(f"{name} up to {literal(_highest(columns[name]))}" for name in bounded)
        what += f", for any {' and '.join(free)}" if free else ""
        yield _rule(team, first, what, names, tests)
    elif names and tests.keys() >= set(names):
        yield _rule(team, first, "its usual arguments", names, tests)
    elif first.narrowed_to:  # its author has said which arguments matter
        for values in _distinct(first.narrowed_to, calls):
            what = " and ".join(f"{name} {value}" for name, value in values.items())
            same = {name: f"{argument(name)} == {literal(value)}" for name, value in values.items()}
            if all(map(_can_be_written, values.values())):
                yield _rule(team, first, what, names, same)


def _distinct(names: tuple[str, ...], calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each set of values that the calls have for these arguments, once."""
    each = ({name: call.get(name) for name in names} for call in calls)
    return list({literal(values): values for values in each}.values())


def _only_arguments(card: PastCard, names: tuple[str, ...]) -> str:
    """An outside tool may take more arguments than anyone has seen."""
    if not card.outside:
        return ""
    return f"args.all(name, name in {literal(names)})" if names else "size(args) == 0"


def _can_be_written(value: Any) -> bool:
    text = literal(value)
    return not isinstance(value, list | dict) and len(text) <= 100 and MASK not in text


def _rule(
    team: str, card: PastCard, what: str, names: tuple[str, ...], tests: dict[str, str]
) -> Spec:
    parts = [f"{has_argument(name)} && {test}" for name, test in tests.items()]
    parts += filter(None, [_only_arguments(card, names)])
    tool = card.call.tool
    return allow_rule(team, card, f"call {tool} with {what}", tool, " && ".join(parts))


def _bound(name: str, values: list[Any]) -> str:
    as_text = all(isinstance(value, str) and _DECIMAL.fullmatch(value) for value in values)
    as_numbers = all(type(value) in (int, float) and 0 <= value < 10**15 for value in values)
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
    few = len(counts) <= _MOST_VALUES and len(counts) * 2 <= len(values)
    if not (few and all(map(_can_be_written, values))):
        return ""
    return f"{argument(name)} in [{', '.join(sorted(counts))}]"


def _matches(spec: Spec, card: PastCard) -> bool:
    facts = Facts(card.call.arguments, card.agent, card.call.tool, spec.team, "", False)
    try:
        return not spec.condition or holds(spec.condition, facts, surely=True)
    except Unsure:
        return False
