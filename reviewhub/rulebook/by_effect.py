"""Suggests a rule for each ordinary effect that people keep allowing, such as running pytest."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from reviewhub.rulebook.records import PastCard, Suggestion, allow_rule
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.effects.kinds import ORDINARY, Effect
from reviewhub.runtime.gate.effects.targets import is_wide
from reviewhub.runtime.gate.grants import includes
from reviewhub.runtime.gate.outside_tools import is_claude_code_tool
from reviewhub.runtime.gate.rules.writing import literal, only_effects

FEWEST_SESSIONS = 2
_PROJECT = "\0"  # stands for each session's own project, and can be no real target
# A grant given on one of these covers the others, so a rule must too, though they had no card.
_TOOLS_BY_KIND = {
    "read": ("Read", "Grep", "Glob", "Bash"),
    "edit": ("Edit", "MultiEdit", "Write", "NotebookEdit", "Bash"),
}


class Habit(NamedTuple):
    agent: str
    tool: str  # empty for all of Claude Code's own
    effect: Effect


def suggest_by_effect(team: str, cards: list[PastCard]) -> Iterator[Suggestion]:
    allowed: defaultdict[Habit, list[PastCard]] = defaultdict(list)
    refused: set[Habit] = set()
    for card in cards:
        if card.allowed:
            for habit in _habits(card):
                allowed[habit].append(card)
        elif all(each.kind in ORDINARY for each in card.asked):
            # A no to `pytest && git push` is about the push, which no suggestion would pass.
            refused.update(_habits(card))
    habits = {
        habit
        for habit, seen in allowed.items()
        if len({card.session for card in seen}) >= FEWEST_SESSIONS
        and _may_be_a_rule(habit.effect)
        and not any(_would_pass(habit, each) for each in refused)
    }
    for habit in habits:
        seen, effect = allowed[habit], habit.effect
        usual = _TOOLS_BY_KIND.get(effect.kind, ()) if not habit.tool else ()
        tools = ", ".join(dict.fromkeys([*usual, *sorted(card.call.tool for card in seen)]))
        what = effect.in_words(_PROJECT) + (f" with {habit.tool}" if habit.tool else "")
        yield Suggestion(
            allow_rule(team, seen[0], what, tools, _condition(effect)),
            tuple(seen),
            saves=sum(len(card.asked) == 1 for card in seen),
            saves_with_others=sum(_habits(card) <= habits for card in seen),
        )


def _habits(card: PastCard) -> set[Habit]:
    call = card.call
    tool = "" if card.outside and is_claude_code_tool(call.tool, call.arguments) else call.tool
    return {
        Habit(card.agent, tool, Effect(e.kind, _PROJECT if e.target == card.project else e.target))
        for e in card.asked
    }


def _would_pass(habit: Habit, other: Habit) -> bool:
    same_tool = (habit.agent, habit.tool) == (other.agent, other.tool)
    return same_tool and includes(habit.effect, other.effect)


def _may_be_a_rule(effect: Effect) -> bool:
    if effect.kind not in ORDINARY or MASK in effect.target:
        return False
    if effect.kind == "run":  # a script outside the project may be anything by tomorrow
        return not any(word.startswith("/") for word in effect.target.split())
    return effect.target == _PROJECT or (effect.target.isprintable() and not is_wide(effect.target))


def _condition(effect: Effect) -> str:
    if effect.kind == "read" and effect.target != _PROJECT:
        return (
            f'effects.all(e, e.kind == "read" && path_inside(e.target, {literal(effect.target)}))'
        )
    return only_effects([effect], _PROJECT)
