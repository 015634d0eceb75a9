"""The order in which rules, grants and declarations decide a call."""

from dataclasses import dataclass, field
from typing import Any, Literal

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.gate.cards import Terms

Effect = Literal["allow", "ask", "deny"]


@dataclass(frozen=True)
class Proposal:
    """A call with its final arguments."""

    tool: str
    arguments: dict[str, Any]
    risk: str
    read_only: bool
    asks: bool  # the tool's own declaration
    scope: str = ""  # the digest that a grant must hold; empty if the tool forbids grants


@dataclass(frozen=True)
class Ruling:
    """What the rules together say of a call."""

    effect: Effect
    author: Actor
    reason: str = ""
    terms: Terms = field(default_factory=Terms)


@dataclass(frozen=True)
class Standing:
    """Everything outside the call that bears on it, as of now."""

    ruling: Ruling | None = None
    grant: Actor | None = None
    halt: str = ""  # why calls with effects are held, if they are


@dataclass(frozen=True)
class Verdict:
    effect: Effect | Literal["hold"]
    author: Actor | None = None
    reason: str = ""
    ruling: Ruling | None = None  # the ask rule, if one is asking


def judge(
    proposal: Proposal, standing: Standing, *, allowed_by: Actor | None = None, ask: bool = False
) -> Verdict:
    """Decide a call, or look once more at one that `allowed_by` has allowed and is now starting.

    `ask` is for a call that has asked before: no allow rule or declaration can pass it now.
    """
    ruling = standing.ruling
    if ruling and ruling.effect == "deny":
        return Verdict("deny", ruling.author, ruling.reason)
    if allowed_by is None or allowed_by.kind == "grant":
        if ruling and ruling.effect == "ask":
            return Verdict("ask", ruling.author, ruling.reason, ruling)
        if standing.grant:
            allowed_by = standing.grant
        elif allowed_by:
            return Verdict("ask", reason="The session grant that allowed this call has ended.")
        elif ask or (proposal.asks and not ruling):
            return Verdict("ask")
        else:
            name = f"the declaration of {proposal.tool}"
            allowed_by = ruling.author if ruling else Actor("tool", proposal.tool, name)
    if standing.halt and not proposal.read_only:
        return Verdict("hold", allowed_by, standing.halt)
    return Verdict("allow", allowed_by)
