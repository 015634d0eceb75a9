"""Narrow allow rules, learnt from one team's past cards."""

import re
from collections.abc import Iterable
from dataclasses import replace

from reviewhub.rulebook.by_argument import suggest_by_argument
from reviewhub.rulebook.by_effect import suggest_by_effect
from reviewhub.rulebook.records import PastCard, Suggestion
from reviewhub.runtime.gate.effects.claude_tools import ASK_THE_USER, BOOKKEEPING
from reviewhub.runtime.gate.judge import Ask, Policy, judge
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.ruling import ActiveRule


def is_plain_name(name: str) -> bool:
    """Whether a rule can name it without it being taken for a pattern or a list."""
    return bool(re.fullmatch(r"[\w.@+-]+", name))


def suggest(
    team: str, cards: Iterable[PastCard], rules: tuple[ActiveRule, ...]
) -> list[Suggestion]:
    """Those that would save most come first. `rules` are the ones in force now."""
    usable = [
        card
        for card in cards
        if is_plain_name(card.agent + card.call.tool)
        # These ask for an answer, or only when there is something unusual about the call.
        and not (card.outside and card.call.tool in ASK_THE_USER | BOOKKEEPING)
    ]
    found = [
        *suggest_by_effect(team, [card for card in usable if card.call.effects]),
        *suggest_by_argument(team, [card for card in usable if not card.call.effects]),
    ]
    useful = [each for each in found if _would_help(each, rules)]
    return sorted(useful, key=lambda each: (-each.saves_with_others, each.spec.name))


def as_rule_file(suggestions: list[Suggestion], heading: Iterable[str] = ()) -> str:
    """YAML that `rules import` takes, with each rule's evidence as a comment."""
    lines = [f"# {line}".rstrip() for line in heading]
    lines.append("rules:" if suggestions else "rules: []")
    for each in suggestions:
        warning = " Its tool is declared high risk." if each.high_risk else ""
        lines.append(f"  # {each.evidence}{warning}")
        lines += files.as_yaml({"rules": [each.spec.as_written()]}).splitlines()[1:]
    return "\n".join(lines) + "\n"


def _would_help(suggestion: Suggestion, rules: tuple[ActiveRule, ...]) -> bool:
    """False if today's rules already allow what it would, or overrule it."""
    with_it = (*rules, ActiveRule(0, 1, suggestion.spec))
    for card in suggestion.cards[:10]:
        policy = Policy(card.agent, suggestion.spec.team, Place(card.project), rules)
        call = replace(card.call, asks_by_default=True)
        if isinstance(before := judge(call, policy), Ask) and not before.ruling:
            after = judge(call, replace(policy, rules=with_it))
            if not isinstance(after, Ask) or (not after.ruling and after.effects != before.effects):
                return True
    return False
