"""A rule's `assign`, `priority`, `escalate_after` and `risk`: checking and combining them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.gate.cards import PRIORITIES, RISKS, Routing
from reviewhub.runtime.gate.effects.kinds import ORDINARY
from reviewhub.runtime.gate.rules.conditions import Facts
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.spec import LONGEST_TIME, BadRule, Spec, write_duration

ROUTING_FIELDS = ("assign", "priority", "escalate_after", "risk")


def assigned_names(text: str) -> list[str]:
    """No username or group has a comma, a semicolon or a space in it."""
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", text)))


def combine(sure: Sequence[Spec], unsure: Sequence[Spec], facts: Facts) -> Routing:
    """Everyone whom any rule names, the highest priority and risk, and the earliest escalation.

    The `unsure` rules could not be checked, so they may raise a priority or risk but not lower it.
    """
    specs = [*sure, *unsure]
    priorities = [s.priority for s in sure] + [s.priority for s in unsure if s.priority != "low"]
    risks = [s.risk for s in sure if s.risk]
    # A broad rule must not get a push or a deletion decided in bulk or from a chat message.
    dangerous = any(each.kind not in ORDINARY for each in facts.effects)
    if dangerous or unsure or not risks:  # then the call's own risk is the lowest that it can get
        risks += [facts.risk, *(s.risk for s in unsure if s.risk)]
    return Routing(
        tuple(assigned_names(",".join(spec.assign for spec in specs))),
        max(filter(None, priorities), key=PRIORITIES.index, default="normal"),
        min((s.escalate_after for s in specs if s.escalate_after), default=None),
        max(risks, key=RISKS.index) if any(s.risk for s in specs) else "",
    )


def check_routing(spec: Spec) -> None:
    for field, choices in (("priority", PRIORITIES), ("risk", RISKS)):
        if (value := getattr(spec, field)) and value not in choices:
            listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
            raise BadRule(field, f"It must be {listed}, not {value[:40]!r}.")
    if spec.assign and not assigned_names(spec.assign):
        raise BadRule("assign", "It names nobody. Leave it out for the whole team.")
    if spec.escalate_after is not None:
        if not 0 < spec.escalate_after <= LONGEST_TIME:
            raise BadRule("escalate_after", "It must be from one second to 366 days.")
        if spec.deadline and spec.escalate_after >= spec.deadline:
            deadline = write_duration(spec.deadline)
            raise BadRule("escalate_after", f"The deadline of {deadline} would deny it first.")
    for field in ROUTING_FIELDS:
        if spec.effect != "ask" and getattr(spec, field):
            problem = f"A rule that says {spec.effect} raises no card, so only ask can set this."
            raise BadRule(field, problem)


def check_assigned(spec: Spec, inventory: Inventory) -> None:
    if (known := inventory.assignable_in(spec.team)) is None:
        return
    for name in assigned_names(spec.assign):
        if name not in known:
            problem = f"No active reviewer or group is named {name[:150]!r}"
            # Every team's leads read what is wrong with a rule of the whole hub.
            hint = suggest(name, sorted(known)) if spec.team else ""
            where = f"the team {spec.team}" if spec.team else "any team"
            raise BadRule("assign", f"{problem} in {where}. {hint}".strip())


def with_known_spellings(spec: Spec, inventory: Inventory) -> Spec:
    """`@Alice` becomes `alice`, so that what is stored can be compared exactly."""
    known = inventory.assignable_in(spec.team) or set()
    by_fold = {name.casefold(): name for name in sorted(known)}

    def spelt(name: str) -> str:
        bare = name.casefold().removeprefix("@")
        return name if name in known else by_fold.get(name.casefold()) or by_fold.get(bare, name)

    names = dict.fromkeys(map(spelt, assigned_names(spec.assign)))
    return replace(spec, assign=", ".join(names) or spec.assign)
