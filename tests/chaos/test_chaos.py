"""A short chaos run, and proof that its checker can fail."""

import copy
from dataclasses import replace

import pytest

from tests.chaos import checker
from tests.chaos.evidence import Evidence
from tests.chaos.report import gated_calls
from tests.chaos.run import KINDS, Chaos, Plan
from tests.support.browser import Tabs


@pytest.fixture(scope="module")
def evidence(postgres, browser):
    plan = Plan(calls=24, runners=2, gap=2, once=True, at_once=6, dawdle=0.1)
    plan.rules_last = 1.5
    tabs = Tabs(browser)
    try:
        return Chaos(plan, postgres, tabs).run()
    finally:
        tabs.close()


def broken(evidence):
    return {promise: found for promise, found in checker.check(evidence).items() if found}


@pytest.mark.postgres  # which has every kind of fault
def test_a_short_run_through_every_kind_of_fault_is_clean(evidence):
    assert broken(evidence) == {}
    assert (evidence["server_errors"], evidence["refused_by_the_model"]) == (0, [])
    assert gated_calls(Evidence(evidence)).keys() == set(KINDS)


def _pay(evidence, amount):
    """Notes of a payment in a session of its own, long after all that really happened."""
    call = {"tool": "pay", "ref": "forged-0", "amount": amount, "pid": 1, "at": 1e12}
    evidence["notes"] += [{"what": what, **call} for what in ("nearing", "entered")]


def _rule(evidence, at, **rules):
    evidence["policies"].append({"rules": rules, "sent": at, "acknowledged": at + 1})


def _payment_under_a_deleted_rule(evidence):
    _rule(evidence, 1e10, allow=101)
    _rule(evidence, 1e11)
    _pay(evidence, 101)


def _payment_under_a_deny_rule(evidence):
    _rule(evidence, 1e11, deny=100)
    _pay(evidence, 100)


def _second_effect(evidence):
    evidence["notes"].append(next(n for n in evidence["notes"] if n["what"] == "effect"))


def _forgotten_decision(evidence):
    click = next(click for click in evidence["clicks"] if click["status"] == 200)
    click["who"] = "somebody else"


def _forgotten_revocation(evidence):
    evidence["revocations"].append({"grant": "unheard-of", "sent": 1, "acknowledged": 2})


def _wrong_author(evidence):
    evidence["export"] = evidence["export"].replace('"actor_kind":"tool"', '"actor_kind":"hook"')


FORGERIES = [
    (checker.runs_without_an_allow, lambda e: _pay(e, 101)),
    (checker.runs_without_an_allow, _payment_under_a_deleted_rule),
    (checker.runs_under_a_deny_rule, _payment_under_a_deny_rule),
    (checker.repeated_effects, _second_effect),
    (checker.lost_decisions, _forgotten_decision),
    (checker.lost_policy_changes, _forgotten_revocation),
    (checker.lost_policy_changes, lambda e: _rule(e, 1e11, unheard_of=1)),
    (checker.outcomes_without_an_author, _wrong_author),
    (checker.outcomes_without_an_author, lambda e: e["started"]["t5"]["refs"].append("t5-9")),
    (checker.untrue_results, lambda e: e["told"].update({"t4-9": "t4-9 went out"})),
    (checker.stuck_work, lambda e: e["threads"][0].update(status="running")),
    (checker.work_done_twice_or_after_the_end, lambda e: e["requests"].extend(e["requests"])),
    (checker.untrue_pages, lambda e: e["pages"][0]["shown"].append("settled long ago")),
    (checker.broken_chain, lambda e: e.update(export=e["export"].partition("\n")[2])),
]


@pytest.mark.postgres
def test_each_check_notices_its_own_kind_of_breach(evidence):
    assert {find for find, _ in FORGERIES} == set(checker.PROMISES.values())
    for find, forge in FORGERIES:
        forged = copy.deepcopy(evidence)
        forge(forged)
        assert list(find(Evidence(forged))), forge


@pytest.mark.sqlite
def test_the_checker_fails_a_hub_with_its_safeguards_taken_out():
    noticed_by = {
        "ledger": checker.repeated_effects,
        "epoch": checker.lost_decisions,  # a runner carries on with a thread that was cancelled
        "deny-rules": checker.runs_under_a_deny_rule,
        "revocation": checker.runs_without_an_allow,
    }
    plan = Plan(calls=16, kinds=("graph",), runners=1, webs=1, gap=0, at_once=12, patience=2)
    plan = replace(plan, dawdle=0.25, cancel_rate=0.4, grant_rate=0.8)
    plan = replace(plan, rules_last=100, grants_last=0.3)
    # A run may miss the moment that a safeguard is there for, so there can be several.
    for seed in range(1, 9):
        evidence = Evidence(
            Chaos(replace(plan, seed=seed, without=tuple(noticed_by)), None, None).run()
        )
        noticed_by = {name: find for name, find in noticed_by.items() if not any(find(evidence))}
        if not noticed_by:
            break
    assert noticed_by == {}
