"""One table of scenarios, for every kind of caller and for the dry run."""

from dataclasses import dataclass, field, replace

import pytest

from reviewhub.approvals.dry_run import try_rule
from reviewhub.approvals.models import Rule
from reviewhub.runtime.gate.rules.spec import Spec
from tests.whole.gate.callers import Hosted, InMemory, InToolbox, Native, Outside


def rule(effect, **fields):
    return {
        "name": f"{effect} {'-'.join(fields)}".strip(),
        "effect": effect,
        "tool": "pay",
        **fields,
    }


ALLOW, DENY = rule("allow"), rule("deny")
A_LEAD, TWO_LEADS = rule("ask", role="lead"), rule("ask", approvals=2, role="lead")
REASON_ABOVE_100 = rule("ask", condition="args.amount > 100", needs_reason=True)
DENY_ABOVE_100 = rule("deny", condition="args.amount > 100")

# The terms of a card: approvals, role and reason.
ANYONE, BY_TWO_LEADS = (1, "reviewer", False), (2, "lead", False)


@dataclass
class Scenario:
    expected: object  # "runs", "denied", "held", or the terms of the card that comes
    rules: list = field(default_factory=list)
    yes: dict | str | None = None  # a person's first decision, or "grant"
    gap: str = ""
    then: object = None  # what changes in the gap: the new rules, or a word
    pays: int = 5
    dry_run: tuple | None = None  # what it says of the new rules: from and to


RAE = {"by": "rae"}
SCENARIOS = {
    "a yes": Scenario("runs", yes=RAE),
    "an edit": Scenario("runs", yes=RAE | {"amount": 7}, pays=7),
    "an edit that needs a reason": Scenario(
        (1, "lead", True), [A_LEAD, REASON_ABOVE_100], {"by": "lea", "amount": 5000}, pays=5000
    ),
    "an edit that has its reason": Scenario(
        "runs",
        [A_LEAD, REASON_ABOVE_100],
        {"by": "lea", "amount": 5000, "reason": "Agreed."},
        pays=5000,
    ),
    "an edit by one of two approvers": Scenario(
        BY_TWO_LEADS, [TWO_LEADS], {"by": "lea", "amount": 7}, pays=7
    ),
    "an edit into a deny rule": Scenario("denied", [DENY_ABOVE_100], RAE | {"amount": 5000}),
    "an unknown outcome": Scenario(ANYONE, yes=RAE, gap="unknown"),
    "an unknown outcome and a new rule": Scenario(
        BY_TWO_LEADS, yes=RAE, gap="unknown", then=[TWO_LEADS]
    ),
}
TO_TWO_LEADS = "ask (2 approvers, lead role)"
for gap in ("pause", "retry"):
    SCENARIOS |= {
        f"{name}, in a {gap}": replace(scenario, gap=gap)
        for name, scenario in {
            "no change after a yes": Scenario("runs", yes=RAE),
            "no change after a rule's yes": Scenario("runs", [ALLOW]),
            "no change after a grant's yes": Scenario("runs", yes="grant"),
            "a rule replaced": Scenario(
                BY_TWO_LEADS, [ALLOW], then=[TWO_LEADS], dry_run=("allow", TO_TWO_LEADS)
            ),
            "a rule deleted": Scenario(ANYONE, [ALLOW], then=[], dry_run=("allow", "ask")),
            "a rule added": Scenario(
                BY_TWO_LEADS, yes=RAE, then=[TWO_LEADS], dry_run=("ask", TO_TWO_LEADS)
            ),
            "a rule added that the yes meets": Scenario("runs", yes={"by": "lea"}, then=[A_LEAD]),
            "a rule added over a grant": Scenario(BY_TWO_LEADS, yes="grant", then=[TWO_LEADS]),
            "a deny rule added": Scenario("denied", yes=RAE, then=[DENY], dry_run=("ask", "deny")),
            "a halt": Scenario("held", [ALLOW], then="halt"),
            "a revoked grant": Scenario(ANYONE, yes="grant", then="revoke"),
            "a changed preview": Scenario(ANYONE, yes=RAE, then="preview"),
            "a changed preview after an edit": Scenario(
                ANYONE, yes=RAE | {"amount": 7}, then="preview", pays=7
            ),
        }.items()
    }


def change(caller, scenario):
    match scenario.then:
        case "halt":
            caller.halt(True)
        case "revoke":
            caller.revoke()
        case "preview":
            caller.payee = "a stranger"
        case list() as rules:
            if scenario.dry_run and not isinstance(caller, InMemory):
                assert dry_run(caller, rules) == [(*scenario.dry_run, 1)]
            caller.set_rules(rules)


def dry_run(caller, rules):
    old = Rule.objects.first()
    draft = Spec(team="default", **rules[0]) if rules else replace(old.spec, enabled=False)
    return try_rule(caller.people["ada"], caller.team, draft, old).summary


@pytest.mark.parametrize("kind", [Native, Hosted, Outside, InToolbox, InMemory])
@pytest.mark.parametrize("name", SCENARIOS)
def test_every_caller_meets_the_same_gate(inline, team, kind, name):
    scenario = SCENARIOS[name]
    caller = kind(scenario.gap, inline, team)
    caller.in_the_gap = lambda: change(caller, scenario)
    caller.set_rules(scenario.rules)
    caller.start([1, 5] if scenario.yes == "grant" else [5])
    if scenario.yes == "grant":
        caller.allow_for_session()
    elif scenario.yes:
        caller.allow(**scenario.yes)
    caller.cross_the_gap()

    if scenario.expected == "denied":
        assert (caller.paid, caller.card(), caller.last("call.denied")[0].kind) == (
            [],
            None,
            "rule",
        )
        return
    if scenario.expected == "held":
        assert (caller.paid, caller.card()) == ([], None)
        caller.halt(False)
    elif scenario.expected != "runs":
        assert (caller.paid, caller.card()) == ([], scenario.expected)
        for lead in ("lea", "leo")[: scenario.expected[0]]:
            assert caller.paid == []
            caller.allow(lead, "Checked.")
        assert [each.name for each in caller.last("call.started")] == [lead]
    assert (caller.paid, caller.card()) == ([scenario.pays], None)
