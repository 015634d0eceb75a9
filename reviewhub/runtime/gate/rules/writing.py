"""Writes the pieces of a condition, for the rule builder and for suggestions."""

import json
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
    if effect.kind in ("read", "edit") and effect.target == project:
        return f"{kind} && e.target == project"
    return f"{kind} && e.target == {literal(effect.target)}"
