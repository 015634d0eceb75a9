"""What the rules together say of a call: deny beats ask, and ask beats allow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.gate.cards import Routing, Terms
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.kinds import KINDS, Effect
from reviewhub.runtime.gate.rules.conditions import Facts, holds, mentions_effects
from reviewhub.runtime.gate.rules.meaning import condition_for
from reviewhub.runtime.gate.rules.routing import combine
from reviewhub.runtime.gate.rules.spec import ROLES, Spec

UNCHECKED = "could not be checked"


@dataclass(frozen=True)
class Ruling:
    """What the rules together say of a call."""

    effect: Literal["allow", "ask", "deny"]
    author: Actor
    reason: str = ""
    terms: Terms = field(default_factory=Terms)
    effects: tuple[Effect, ...] = ()  # those that it is about, if it is not about the whole call
    routing: Routing = field(default_factory=Routing)

    def is_about(self, effect: Effect) -> bool:
        return not self.effects or effect in self.effects


@dataclass(frozen=True)
class ActiveRule:
    """A rule that is switched on, in the version that it now has."""

    id: int
    version: int
    spec: Spec
    agent_name: str = ""  # to try it with, in place of the one that the thread was started by

    def for_agent(self, name: str, other_names: Sequence[str]) -> list["ActiveRule"]:
        """Itself, and a copy for each of the agent's other names that it was written with.

        An allow rule gets no copy. If its condition has such a name, it may mean to leave the
        agent out, so it is dropped.
        """
        spec = self.spec
        quoted = [
            n for n in other_names if f'"{n}"' in spec.condition or f"'{n}'" in spec.condition
        ]
        if spec.effect == "allow":
            return [] if quoted and name not in spec.condition else [self]
        selected = [n for n in other_names if spec.covers_agent(n) and not spec.covers_agent(name)]
        return [self, *(replace(self, agent_name=n) for n in dict.fromkeys(quoted + selected))]

    @property
    def actor(self) -> Actor:
        name = f"the rule “{self.spec.name}”, version {self.version}"
        return Actor("rule", f"{self.id}@{self.version}", name)

    def says(self, what: str) -> str:
        return f"The rule “{self.spec.name}” (version {self.version}) {what}"


def rule_on(rules: Iterable[ActiveRule], given: Facts) -> Ruling | None:
    allowing = None
    watching = None  # a deny or ask rule on effects, which found none of its own
    allowed: dict[Effect, ActiveRule] = {}
    asking: list[tuple[ActiveRule, str]] = []
    asked_about: list[Effect] = []
    matched: list[Spec] = []  # those in `asking` whose condition surely holds
    for rule in rules:
        spec = rule.spec
        facts = replace(given, agent=rule.agent_name) if rule.agent_name else given
        condition = condition_for(spec, facts.agent, facts.tool)
        if condition is None:
            continue
        by_effect = mentions_effects(spec.condition)
        try:
            if by_effect and spec.effect == "allow":
                allowed = dict.fromkeys(_matching_effects(spec, condition, facts), rule) | allowed
                continue
            if condition and not holds(condition, facts, surely=spec.effect == "allow"):
                watching = watching or (rule if by_effect else None)
                continue
            if by_effect and spec.effect == "ask":
                asked_about += _matching_effects(spec, condition, facts)
        except Unsure as doubt:
            might = "might deny this call but " if spec.effect == "deny" else ""
            asking.append((rule, rule.says(f"{might}{UNCHECKED}, so it asks: {doubt}.")))
            continue
        if spec.effect == "deny":
            return Ruling("deny", rule.actor, spec.message or rule.says("denies this call."))
        if spec.effect == "allow":
            allowing = allowing or rule
        else:
            matched.append(spec)
            asking.append((rule, f"{rule.says('asks.')} {spec.message}".strip()))
    if allowing and watching and any(each.suspect for each in given.effects):
        # Otherwise a broad allow rule would pass a push that stands in an unreadable part.
        why = f"{UNCHECKED}, so it asks: part of the call could not be read."
        asking.append((watching, watching.says(why)))
    if asking:
        unsure = [rule.spec for rule, _ in asking if rule.spec not in matched]
        routing = combine(matched, unsure, given)
        return replace(_strictest(asking), effects=tuple(asked_about), routing=routing)
    if allowing:
        return Ruling("allow", allowing.actor, allowing.spec.message)
    if allowed:  # in the name of the rule that allows the weightiest of them
        rule = allowed[max(allowed, key=lambda effect: KINDS.index(effect.kind))]
        return Ruling("allow", rule.actor, rule.spec.message, effects=tuple(allowed))
    return None


def _matching_effects(spec: Spec, condition: str, facts: Facts) -> list[Effect]:
    """Each is tried alone, so that one rule may allow `git add` and another `git commit`."""
    surely = spec.effect == "allow"
    return [
        each
        for each in facts.effects
        if holds(condition, replace(facts, effects=(each,)), surely=surely)
    ]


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
    return Ruling("ask", author.actor, " ".join(dict.fromkeys(note for _, note in asking)), terms)


def _demands(rule: ActiveRule) -> tuple[int, ...]:
    spec = rule.spec
    return spec.approvals, ROLES.index(spec.role), spec.needs_reason, bool(spec.deadline)
