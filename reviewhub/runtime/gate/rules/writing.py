"""Writes the pieces of a condition, for the rule builder and for suggestions."""

import json
from collections.abc import Iterable
from typing import Any

from reviewhub.runtime.gate.effects.kinds import Effect


def literal(value: Any) -> str:
    """A text, number, boolean or list of them. CEL writes these as JSON does."""
    return json.dumps(value, ensure_ascii=False)


def argument(name: str) -> str:
    plain = name.isascii() and name.isidentifier() and name not in ("in", "true", "false", "null")
    return f"args.{name}" if plain else f"args[{literal(name)}]"


def effect_test(effect: Effect, project: str) -> str:
    """True of an effect `e` that is like this one. With no target, its kind is enough."""
    kind = f"e.kind == {literal(effect.kind)}"
    if not effect.target:
        return kind
    if effect.is_on_files_of(project):
        return f"{kind} && e.target == project"
    return f"{kind} && e.target == {literal(effect.target)}"


def has_argument(name: str) -> str:
    written = argument(name)
    return f"has({written})" if written == f"args.{name}" else f"{literal(name)} in args"


def any_effect(effects: Iterable[Effect], project: str) -> str:
    """For a rule that denies or asks: the call has an effect like one of these."""
    return f"effects.exists(e, {_one_of(effects, project)})"


def only_effects(effects: Iterable[Effect], project: str) -> str:
    """For a rule that allows: each effect of the call is like one of these."""
    return f"effects.all(e, {_one_of(effects, project)})"


def _one_of(effects: Iterable[Effect], project: str) -> str:
    tests = [effect_test(effect, project) for effect in dict.fromkeys(effects)]
    return " || ".join(f"({test})" for test in tests) if len(tests) > 1 else tests[0]
