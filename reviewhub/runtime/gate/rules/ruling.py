"""What the rules together say of a call: deny beats ask, and ask beats allow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.gate.cards import Terms
from reviewhub.runtime.gate.rules.conditions import Facts, holds
from reviewhub.runtime.gate.rules.meaning import condition_for
from reviewhub.runtime.gate.rules.spec import ROLES, Spec, Unsure

UNCHECKED = "could not be checked"


@dataclass(frozen=True)
class Ruling:
    """What the rules together say of a call."""

    effect: Literal["allow", "ask", "deny"]
    author: Actor
    reason: str = ""
    terms: Terms = field(default_factory=Terms)


@dataclass(frozen=True)
class ActiveRule:
    """A rule that is switched on, in the version that it now has."""

    id: int
    version: int
    spec: Spec

    @property
    def actor(self) -> Actor:
        name = f"the rule “{self.spec.name}”, version {self.version}"
        return Actor("rule", f"{self.id}@{self.version}", name)

    def says(self, what: str) -> str:
        return f"The rule “{self.spec.name}” (version {self.version}) {what}"


def rule_on(rules: Iterable[ActiveRule], facts: Facts) -> Ruling | None:
    allowing = None
    asking: list[tuple[ActiveRule, str]] = []
    for rule in rules:
        spec = rule.spec
        condition = condition_for(spec, facts.agent, facts.tool)
        if condition is None:
            continue
        try:
            if condition and not holds(condition, facts, surely=spec.effect == "allow"):
                continue
        except Unsure as doubt:
            might = "might deny this call but " if spec.effect == "deny" else ""
            asking.append((rule, rule.says(f"{might}{UNCHECKED}, so it asks: {doubt}.")))
            continue
        if spec.effect == "deny":
            return Ruling("deny", rule.actor, spec.message or rule.says("denies this call."))
        if spec.effect == "allow":
            allowing = allowing or rule
        else:
            asking.append((rule, f"{rule.says('asks.')} {spec.message}".strip()))
    if asking:
        return _strictest(asking)
    return Ruling("allow", allowing.actor, allowing.spec.message) if allowing else None


def _strictest(asking: list[tuple[ActiveRule, str]]) -> Ruling:
    """One ruling with the terms of all these rules, in the name of the most demanding."""
    specs = [rule.spec for rule, _ in asking]
    terms = Terms(
        max(spec.approvals for spec in specs),
        max((spec.role for spec in specs), key=ROLES.index),
        any(spec.needs_reason for spec in specs),
        min((spec.deadline for spec in specs if spec.deadline), default=None),
    )
    author = max((rule for rule, _ in asking), key=_demands)
    return Ruling("ask", author.actor, " ".join(note for _, note in asking), terms)


def _demands(rule: ActiveRule) -> tuple[int, ...]:
    spec = rule.spec
    return spec.approvals, ROLES.index(spec.role), spec.needs_reason, bool(spec.deadline)
