"""Checks a rule before it is saved. Otherwise a deny rule with a typo would deny nothing."""

import re

from reviewhub.runtime.gate.rules.condition_checks import (
    check_kinds,
    check_syntax,
    check_texts,
    text_warnings,
)
from reviewhub.runtime.gate.rules.effect_checks import check_effects
from reviewhub.runtime.gate.rules.effect_warnings import effect_warnings
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.name_checks import check_names, name_warnings
from reviewhub.runtime.gate.rules.notation import look_of
from reviewhub.runtime.gate.rules.outline import Outline
from reviewhub.runtime.gate.rules.routing import check_assigned, check_routing
from reviewhub.runtime.gate.rules.selectors import names_in
from reviewhub.runtime.gate.rules.spec import EFFECTS, LONGEST_TIME, ROLES, BadRule, Spec

LENGTHS = {"name": 100, "agent": 500, "tool": 500, "condition": 2000, "message": 500, "assign": 500}
MOST_APPROVALS = 10


def check(spec: Spec, inventory: Inventory) -> None:
    """Raise BadRule for the first mistake."""
    _check_fields(spec)
    _check_terms(spec)
    check_routing(spec)
    if spec.condition:
        check_syntax(spec.condition)
    # A stored rule that can no longer match, say because its agent has gone, can be switched off.
    if spec.enabled:
        outline = Outline(spec.condition)
        check_effects(outline)
        check_kinds(outline)
        check_texts(outline, spec.effect)
        check_names(spec, outline, inventory)
        check_assigned(spec, inventory)


def wording_warnings(spec: Spec, inventory: Inventory) -> list[str]:
    """What looks like a mistake in the rule's own words but may be meant, so is not refused."""
    outline = Outline(spec.condition)
    names = name_warnings(spec, outline, inventory)
    return names + text_warnings(outline) + effect_warnings(spec, outline)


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
    if not look_of(spec.name):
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
    if spec.deadline is not None and not 0 < spec.deadline <= LONGEST_TIME:
        raise BadRule("deadline", "It must be from one second to 366 days.")
    for field in ("approvals", "role", "needs_reason", "deadline"):
        if spec.effect != "ask" and field in spec.as_written():
            raise BadRule(
                field, f"Only a rule that asks can set this, and this is a {spec.effect}."
            )
