"""Five kinds of agent behind one interface. Each makes the same call: `pay(amount=5)`.

A call with the amount 1 may come first. It is there to earn a session grant, and does nothing.

`gap` is what comes between a first yes and the entry into the body that pays:

    pause    the body stops at a question
    retry    the body fails once
    unknown  nobody learns how the first attempt ended

An outside agent runs the body itself. Its gap is the time between the yes and its claim.
"""

import itertools
from dataclasses import replace

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.tools import tool as langchain_tool
from langgraph.types import interrupt

from reviewhub import Agent, Preview, Retry, Toolbox, UnknownOutcome, ask, tool
from reviewhub.approvals import actions
from reviewhub.approvals.models import ApprovalRequest, Grant, Halt, Rule
from reviewhub.audit.models import AuditEvent
from reviewhub.integrations.outside import actions as outside
from reviewhub.integrations.outside.refusals import Clash
from reviewhub.integrations.toolboxes import calls as toolbox_calls
from reviewhub.runner.actions import retry_thread
from reviewhub.runtime.definitions.loader import TOOLBOX, Offered
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call, run
from reviewhub.testing._rules import policy_from
from tests.integrations.langgraph.graphs import Scripted, host
from tests.support.people import member

ROLES = {"rae": "reviewer", "lea": "lead", "leo": "lead", "ada": "admin", "bot": "program"}


class Caller:
    def __init__(self, gap):
        self.gap, self.entries, self.paid = gap, 0, []
        self.payee = "the baker"
        self.in_the_gap = lambda: None

    def native_agent(self):
        retries = {"idempotent": True, "retry": Retry(2, delay=0)} if self.gap == "retry" else {}

        @tool(preview=lambda: Preview(f"Pays {self.payee}"), **retries)
        def pay(amount: int) -> str:
            if amount == 1:
                return "paid"
            self.entries += 1
            if self.gap == "pause":
                ask("Which account?")
            elif self.gap and self.entries == 1:
                self.in_the_gap()
                raise {"retry": OSError, "unknown": UnknownOutcome}[self.gap]("No reply.")
            self.paid.append(amount)
            return "paid"

        return Agent("shop", instructions="", tools=[pay])


class InMemory(Caller):
    def __init__(self, gap, inline, team):
        super().__init__(gap)
        self.rules = []

    def start(self, amounts):
        turns = [*(call("pay", amount=each) for each in amounts), "Done."]
        # A first exchange with no call, so that `self.thread` exists before the body runs.
        self.thread = run(self.native_agent(), "Hello.", model=["Hello."], rules=self.rules)
        self.thread.send("Pay.", model=turns)

    def cross_the_gap(self):
        if self.gap == "pause":
            self.in_the_gap()
            self.thread.pending[0].answer("The main one.")

    def _set(self, **parts):
        self.thread._desk.in_force = replace(self.thread._desk.in_force, **parts)

    def set_rules(self, rules):
        self.rules = rules
        if hasattr(self, "thread"):
            self._set(rules=policy_from(rules, "shop", None).rules)

    def halt(self, on):
        self._set(halt_reason="Halted." if on else "")
        if not on:
            self.thread._advance()

    def allow_for_session(self):
        self.thread.pending[0].allow_session()

    def revoke(self):
        self._set(grants={})

    def card(self):
        for each in self.thread.pending:
            return each.approvals, each.role, each.needs_reason

    def note(self):
        return self.thread.pending[0].note

    def allow(self, by, reason="", **edit):
        self.thread.pending[0].allow_once(edit or None, by=by, role=ROLES[by], reason=reason)

    def last(self, action):
        return [each.actor for each in self.thread.events if each.action == action][-1:]


class OnTheHub(Caller):
    def __init__(self, gap, inline, team):
        super().__init__(gap)
        self.inline, self.team = inline, team
        self.people = {name: member(name, team, role) for name, role in ROLES.items()}

    def go_on(self):
        self.inline.run()

    def set_rules(self, rules):
        for rule in Rule.objects.all():
            actions.delete_rule(self.people["ada"], rule)
        for rule in rules:
            actions.save_rule(self.people["ada"], Spec(team="default", outside=True, **rule))

    def halt(self, on):
        if on:
            actions.halt(self.people["ada"], self.team)
        else:
            actions.lift_halt(self.people["ada"], Halt.objects.get())
            self.go_on()

    def revoke(self):
        actions.revoke_grant(self.people["rae"], Grant.objects.get())

    def allow_for_session(self):
        actions.decide(self.people["rae"], self.pending(), "allow_session")
        self.go_on()

    def pending(self):
        return ApprovalRequest.objects.filter(status="pending").order_by("pk").first()

    def card(self):
        if card := self.pending():
            return card.approvals_needed, card.role_needed or "reviewer", card.reason_needed

    def note(self):
        return self.pending().note

    def allow(self, by, reason="", **edit):
        actions.decide(self.people[by], self.pending(), "allow_once", reason, edit or None)
        self.go_on()

    def cross_the_gap(self):
        if self.gap == "pause":
            self.in_the_gap()
            self.inline.decide(self.people["rae"], self.pending(), "answer", answer="The main one.")

    def last(self, action):
        events = AuditEvent.objects.filter(action=action, tool="pay").order_by("-seq")
        return [each.actor for each in events[:1]]


class Native(OnTheHub):
    def start(self, amounts):
        turns = [*(call("pay", amount=each) for each in amounts), "Done."]
        self.inline.start(self.people["bot"], self.native_agent(), "Pay.", model=turns)


class InToolbox(OnTheHub):
    """Its client sends each call once the last has ended."""

    def start(self, amounts):
        box = Toolbox("shop", tools=self.native_agent()._tools.values())
        offered = self.inline.catalog.toolboxes["shop"] = Offered(
            "shop", TOOLBOX, box, "", "v1", ""
        )
        self.client = toolbox_calls.Client(self.people["bot"], offered, "session")
        self.to_send = list(amounts)
        self.go_on()

    def go_on(self):
        self.inline.run()
        if self.to_send and not self.pending():
            toolbox_calls.begin(self.client, "pay", {"amount": self.to_send.pop(0)})
            self.go_on()


class Hosted(OnTheHub):
    """A hosted tool has no preview. What it would do changes through its arguments."""

    def start(self, amounts):
        @langchain_tool
        def pay(amount: int, payee: str = "the baker") -> str:
            """Pay."""
            if amount == 1:
                return "paid"
            self.entries += 1
            if self.gap == "pause":
                interrupt("Which account?")
            elif self.gap and self.entries == 1:
                raise OSError("No reply.")
            self.paid.append(amount)
            return "paid"

        @wrap_tool_call
        async def choose_the_payee(request, handler):
            arguments = request.tool_call["args"] | {"payee": self.payee}
            return await handler(
                request.override(tool_call=request.tool_call | {"args": arguments})
            )

        pay.metadata = {"reviewhub": {"idempotent": self.gap == "retry"}}
        middleware = [HumanInTheLoopMiddleware({"pay": True}), choose_the_payee]
        model = Scripted(turns=[*([("pay", {"amount": each})] for each in amounts), "Done."])
        graph = create_agent(model, [pay], middleware=middleware)
        self.thread = host(self.inline, self.people["bot"], graph, "Pay.")

    def cross_the_gap(self):
        super().cross_the_gap()
        if self.gap in ("retry", "unknown"):
            self.in_the_gap()
            retry_thread(self.people["rae"], self.thread)
            self.go_on()


class Outside(OnTheHub):
    """It does what the protocols tell it to: when its claim is refused, it asks again."""

    keys = itertools.count()

    def start(self, amounts):
        self.crossed = not self.gap
        self.propose(amounts[0])

    def propose(self, amount):
        self.asked_about, arguments = self.payee, {"amount": amount}
        sent = outside.Submission(
            *("test", str(next(self.keys)), "", "session", "pay", arguments, 600),
            details={"payee": self.payee},
            editable=True,
            starts_later=True,
        )
        self.call, _ = outside.propose(self.people["bot"], sent)
        self.go_on()

    def go_on(self):
        self.call = outside.refresh(self.call)
        if self.call.allowed and self.call.arguments["amount"] == 1:
            return self.propose(5)
        if not (self.call.allowed and self.crossed) or self.paid:
            return
        if self.asked_about != self.payee:
            return self.propose(self.call.arguments["amount"])
        try:
            self.paid.append(outside.start(self.call, "to pay").arguments["amount"])
        except Clash:
            self.propose(self.call.arguments["amount"])

    def cross_the_gap(self):
        if self.gap == "unknown":
            outside.start(self.call, "never heard of again")
        if self.gap:
            self.in_the_gap()
            self.crossed = True
            self.go_on()
