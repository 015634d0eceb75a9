"""A short chaos run, and proof that its checker can fail."""

import copy
from dataclasses import replace

import pytest

from tests.chaos.checker import PROMISES, check
from tests.chaos.run import Chaos, Plan
from tests.support.browser import Tabs


@pytest.fixture(scope="module")
def evidence(postgres, browser):
    plan = Plan(calls=30, runners=2, gap=2, once=True, at_once=8, dawdle=0.1)
    tabs = Tabs(browser)
    try:
        return Chaos(plan, postgres, tabs).run()
    finally:
        tabs.close()


def broken(evidence):
    return {promise: found for promise, found in check(evidence).items() if found}


@pytest.mark.postgres  # which has every kind of fault
def test_a_short_run_through_every_kind_of_fault_is_clean(evidence):
    assert broken(evidence) == {}
    assert (evidence["server_errors"], evidence["refused_by_the_model"]) == (0, [])


def _unasked_payment(evidence):
    evidence["effects"].append({"tool": "pay", "ref": "t0-0", "amount": 101, "at": 1e12})


def _forgotten_decision(evidence):
    click = next(click for click in evidence["clicks"] if click["status"] == 200)
    click["who"] = "somebody else"


FORGERIES = [
    _unasked_payment,
    lambda evidence: evidence["effects"].append(evidence["effects"][0]),
    _forgotten_decision,
    lambda evidence: evidence["threads"][0].update(status="running"),
    lambda evidence: evidence["requests"].extend(evidence["requests"]),
    lambda evidence: evidence["pages"][0]["shown"].append("settled long ago"),
    lambda evidence: evidence.update(export=evidence["export"].partition("\n")[2]),
]


@pytest.mark.postgres
@pytest.mark.parametrize(("promise", "forge"), list(zip(PROMISES, FORGERIES, strict=True)))
def test_each_check_notices_its_own_kind_of_breach(evidence, promise, forge):
    forged = copy.deepcopy(evidence)
    forge(forged)
    assert promise in broken(forged)


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("without", "cancel_rate", "promise"),
    [("ledger", 0, "no effect twice"), ("epoch", 1, "no acknowledged decision lost")],
)
def test_the_checker_fails_a_hub_with_a_safeguard_taken_out(without, cancel_rate, promise):
    """Without the epoch check, a runner carries on with a thread that was cancelled."""
    plan = Plan(calls=4, runners=1, webs=1, gap=0, at_once=6, dawdle=0.15, patience=2)
    plan.without, plan.cancel_rate = without, cancel_rate
    # A run may miss the moment that the safeguard is there for, so it gets several.
    runs = (Chaos(replace(plan, seed=seed), None, None).run() for seed in range(1, 9))
    assert any(promise in broken(evidence) for evidence in runs)
