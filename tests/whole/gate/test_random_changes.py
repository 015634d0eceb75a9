"""Rules, grants, halts and previews change at random moments. No start lacks a sufficient yes.

What is enough is worked out here from the test's own record of what it did, without the gate.
"""

import random
from contextlib import suppress

import pytest

from reviewhub import Agent, Preview, Retry, UnknownOutcome, ask, tool
from reviewhub.approvals import actions
from reviewhub.approvals.models import ApprovalRequest, Grant, Halt, Rule
from reviewhub.refusals import Refusal
from reviewhub.runner.actions import start_thread
from reviewhub.runtime.execution import tool_calls
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from tests.support.people import member

pytestmark = pytest.mark.sqlite  # test_scenarios.py has the gate on PostgreSQL

RANKS = {"": 0, "reviewer": 0, "lead": 1, "admin": 2}
PEOPLE = {"rae": "reviewer", "lea": "lead", "leo": "lead", "ada": "admin"}


class World:
    def __init__(self, seed, team):
        self.random, self.team = random.Random(seed), team
        self.people = {name: member(name, team, role) for name, role in PEOPLE.items()}
        self.rules, self.granted, self.halted, self.version = {}, False, False, 0
        self.yeses = {}  # by call: the amount and preview that were allowed, and by whom
        self.votes = {}  # by request
        self.starts, self.breaches, self.calm = 0, [], False

    def agent(self):
        @tool(idempotent=True, retry=Retry(4, delay=0), preview=lambda: Preview(str(self.version)))
        def pay(id: int, amount: int) -> str:
            self.entered(id, amount)
            if id % 2:
                ask("Which account?")
            if not self.calm and self.random.random() < 0.4:
                raise OSError("Try again.")
            return "paid"

        @tool(preview=lambda: Preview(str(self.version)))
        def wire(id: int, amount: int) -> str:
            self.entered(id, amount)
            if not self.calm and self.random.random() < 0.5:
                raise UnknownOutcome("No reply.")
            return "wired"

        return Agent("shop", instructions="", tools=[pay, wire])

    def entered(self, id, amount):
        self.starts += 1
        if not self.may_start(id, amount):
            self.breaches.append((id, amount, dict(self.rules), self.yeses.get(id), self.version))
        self.maybe_change()

    def may_start(self, id, amount):
        matching = [spec for spec, above in self.rules.values() if amount > above]
        asking = [spec for spec in matching if spec.effect == "ask"]
        if self.halted or any(spec.effect == "deny" for spec in matching):
            return False
        if not asking and (matching or (self.granted and id < 4)):
            return True
        shown, votes = self.yeses.get(id, (None, []))
        role = max((RANKS[spec.role] for spec in asking), default=0)
        reason = any(spec.needs_reason for spec in asking)
        enough = [
            name for name, why in votes if RANKS[PEOPLE[name]] >= role and (why or not reason)
        ]
        needed = max((spec.approvals for spec in asking), default=1)
        return shown == (amount, str(self.version)) and len(enough) >= needed

    def maybe_change(self):
        if not self.calm and self.random.random() < 0.5:
            changes = [self.add_rule, self.delete_rule, self.revoke, self.new_preview, self.halt]
            self.random.choices(changes, [3, 4, 2, 2, 1])[0]()

    def add_rule(self):
        pick, terms = self.random.choice, {}
        effect, above = pick(["allow"] * 4 + ["ask"] * 4 + ["deny"]), pick([0, 0, 100])
        if effect == "ask":
            terms = {"approvals": pick([1, 2]), "role": pick(["", "lead"])}
            terms["needs_reason"] = pick([True, False])
        name, condition = str(self.random.random()), f"args.amount > {above}"
        spec = Spec(name, "default", effect, condition=condition, outside=True, **terms)
        self.rules[actions.save_rule(self.people["ada"], spec).pk] = spec, above

    def delete_rule(self):
        if self.rules:
            pk = self.random.choice(sorted(self.rules))
            actions.delete_rule(self.people["ada"], Rule.objects.get(pk=pk))
            del self.rules[pk]

    def revoke(self):
        for grant in Grant.objects.active():
            actions.revoke_grant(self.people["rae"], grant)
        self.granted = False

    def new_preview(self):
        self.version += 1

    def halt(self):
        if self.halted:
            actions.lift_halt(self.people["ada"], Halt.objects.get())
        else:
            actions.halt(self.people["ada"], self.team)
        self.halted = not self.halted

    def click(self, card):
        pick = self.random.choice
        name, reason = pick(sorted(PEOPLE)), pick(["", "Checked."])
        if card.kind == "question":
            actions.decide(self.people[name], card, "answer", answer="The main one.")
            return
        session = card.tool == "pay" and "allow_session" in card.offers and pick([True, False])
        edit = card.editable and card.details["impact"] == str(self.version) and pick([0, 0, 1])
        arguments = card.arguments | ({"amount": pick([6, 600])} if edit else {})
        with suppress(Refusal):
            decision = "allow_session" if session else "allow_once"
            after = actions.decide(
                self.people[name], card, decision, reason, arguments if edit else None
            )
            votes = self.votes.setdefault(card.pk, [])
            votes.append((name, reason))
            self.granted |= session
            if after.status == "allowed":
                self.yeses[arguments["id"]] = (arguments["amount"], card.details["impact"]), votes


@pytest.mark.parametrize("seed", range(20))
def test_no_body_starts_without_a_sufficient_yes(transactional_db, inline, team, monkeypatch, seed):
    world, judge = World(seed, team), tool_calls.judge

    def judge_as_the_policy_moves(*arguments):
        verdict = judge(*arguments)
        if not world.calm and world.random.random() < 0.2:
            world.random.choice([world.add_rule, world.delete_rule, world.revoke])()
        return verdict

    monkeypatch.setattr(tool_calls, "judge", judge_as_the_policy_moves)
    calls = [
        call("pay" if id < 4 else "wire", id=id, amount=[5, 500][id % 3 % 2]) for id in range(6)
    ]
    name = inline.offer(world.agent(), [calls[:2], calls[2:5], calls[5], "Done."])
    thread = start_thread(member("bot", team, "program"), name, "Pay.")
    for step in range(200):
        inline.run()
        if inline.status(thread) == "done":
            break
        world.calm = step > 40
        if world.calm and world.halted:
            world.halt()
        world.maybe_change()
        if cards := list(ApprovalRequest.objects.filter(status="pending").order_by("pk")):
            world.click(world.random.choice(cards))
        world.maybe_change()
    assert (world.breaches, thread.status) == ([], "done")
    assert world.starts or any(event.action == "call.denied" for event in inline.events(thread))
