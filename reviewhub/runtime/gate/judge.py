"""The one gate. `judge` is asked before every entry into a tool's body, whoever runs the body.

proposal   the call as it would run now
policy     the rules, grants and halts in force now      --->  Deny | Ask | Hold | Start
consent    who said yes, to which arguments and preview, if anyone has
"""

from dataclasses import dataclass, field
from typing import Any

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.gate.cards import Approver
from reviewhub.runtime.gate.effects.kinds import ORDINARY, Effect
from reviewhub.runtime.gate.grants import CallKeys, Grant
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.conditions import Facts
from reviewhub.runtime.gate.rules.ruling import ActiveRule, Ruling, rule_on


@dataclass(frozen=True)
class Proposal:
    """A call with the arguments that its body will get."""

    tool: str
    arguments: dict[str, Any]
    risk: str
    read_only: bool
    asks_by_default: bool  # the tool's own declaration
    effects: tuple[Effect, ...] = ()  # none if the tool cannot be read
    keys: CallKeys | None = None  # by which a grant names the call; None if none may cover it
    needs_person: bool = False  # as after a card: then no allow rule or declaration passes it
    fingerprint: str = ""  # a digest of the tool and its arguments
    preview_digest: str = ""  # a digest of what its preview says now
    # The ids of calls that may have had its effect already: on other branches, or with its key.
    repeats: frozenset[int] = frozenset()
    place: Place | None = None  # where its paths start from, if not where the session's do


@dataclass(frozen=True)
class Policy:
    """What admins and reviewers have set up for one session of one agent."""

    agent: str
    team: str
    place: Place  # where the paths in its calls start from
    rules: tuple[ActiveRule, ...] = ()
    grants: tuple[Grant, ...] = ()
    halt_reason: str = ""  # why calls with effects are held, if they are
    requester: str = ""  # the username of whoever started the thread, or of the outside agent
    context: dict[str, Any] = field(default_factory=dict)  # what the thread was started with

    def place_of(self, call: Proposal) -> Place:
        return call.place or self.place

    def facts(self, call: Proposal) -> Facts:
        return Facts(
            call.arguments,
            self.agent,
            call.tool,
            self.team,
            call.risk,
            call.read_only,
            self.place_of(call),
            call.effects,
            self.requester,
            self.context,
        )


@dataclass(frozen=True)
class Consent:
    """A yes, and the call as it stood when the yes was given.

    Only a person's yes counts. That of a rule or a grant is worked out again from the policy, and
    is passed here just so that a new card can say what has changed.
    """

    author: Actor
    approvers: tuple[Approver, ...] = ()
    fingerprint: str = ""
    preview_digest: str = ""
    repeats: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Deny:
    author: Actor
    reason: str


@dataclass(frozen=True)
class Ask:
    ruling: Ruling | None  # if a rule asks; it holds the terms
    changed: str  # why an earlier yes does not count, if there was one
    effects: tuple[Effect, ...] = ()  # those of the call that make it ask

    @property
    def note(self) -> str:
        return f"{self.changed} {self.ruling.reason if self.ruling else ''}".strip()


@dataclass(frozen=True)
class Hold:
    reason: str


@dataclass(frozen=True)
class Start:
    author: Actor


Verdict = Deny | Ask | Hold | Start


def judge(proposal: Proposal, policy: Policy, consent: Consent | None = None) -> Verdict:
    """Decide whether a call may start now. The first case that applies decides.

    A rule's condition can take a while, so never call this inside a transaction. Call it first,
    and then check inside the transaction that the policy is still the same.
    """
    ruling = rule_on(policy.rules, policy.facts(proposal))
    if ruling and ruling.effect == "deny":
        return Deny(ruling.author, ruling.reason)
    asking = ruling if ruling and ruling.effect == "ask" else None
    changed = _lapsed(consent, proposal, asking) if consent else ""
    person = consent.author if consent and consent.author.kind == "person" else None
    grant, uncovered = _coverage(proposal, policy, None if asking else ruling)
    # Even a tool that is declared not to ask asks about these.
    code_or_risky = tuple(each for each in uncovered if each.kind not in ORDINARY)
    if person and not changed:
        author = person
    elif asking:
        return Ask(asking, changed, asking.effects or code_or_risky)
    elif person or proposal.repeats:
        return Ask(None, changed, uncovered)
    elif grant and not uncovered:
        author = grant.author
    elif proposal.needs_person:
        return Ask(None, changed, uncovered)
    elif ruling and not uncovered:
        author = ruling.author
    elif proposal.asks_by_default or code_or_risky:
        return Ask(None, changed, uncovered if proposal.asks_by_default else code_or_risky)
    else:
        author = Actor("tool", proposal.tool, f"the declaration of {proposal.tool}")
    if policy.halt_reason and not proposal.read_only:
        return Hold(policy.halt_reason)
    return Start(author)


def _coverage(
    proposal: Proposal, policy: Policy, allowing: Ruling | None
) -> tuple[Grant | None, tuple[Effect, ...]]:
    """A grant that covers some of the call, and the effects that no grant or rule covers."""
    keys = proposal.keys.all() if proposal.keys and policy.grants else None
    grants = [each for each in policy.grants if keys is not None and each.keys <= keys]
    if not proposal.effects:
        return next((each for each in grants if each.effects is None), None), ()
    used, uncovered = None, []
    for effect in proposal.effects:
        grant = next((each for each in grants if each.covers(effect)), None)
        by_rule = allowing is not None and allowing.is_about(effect)
        # The trail names one author, so prefer a grant that the call could not do without.
        if grant and not (used and by_rule):
            used = grant
        if not (grant or by_rule):
            uncovered.append(effect)
    return used, tuple(uncovered)


def _lapsed(consent: Consent, proposal: Proposal, asking: Ruling | None) -> str:
    """Why the yes does not cover this call, in words for a card. Empty if it does."""
    if consent.author.kind != "person":
        return f"This call was allowed by {consent.author.name}, which is no longer enough."
    if consent.fingerprint != proposal.fingerprint:
        return "The arguments have changed since this call was allowed."
    if consent.preview_digest != proposal.preview_digest:
        return "What this call would do has changed since it was allowed."
    if not proposal.repeats <= consent.repeats:
        return "Since this call was allowed, another like it may have taken effect."
    if asking and not asking.terms.met_by(consent.approvers):
        return f"{consent.author.name} allowed this call, but a rule asks for more."
    return ""
