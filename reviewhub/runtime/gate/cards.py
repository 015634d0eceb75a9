"""What a person is asked, and what they answered."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from reviewhub.runtime.basics.actors import Actor

RISKS = ("low", "medium", "high")
PRIORITIES = ("low", "normal", "high", "urgent")
ROLES = ("reviewer", "lead", "admin")  # each may do what those before it may
EDITED = "The arguments were edited, and need approval as they now stand."
# The source of a question that is for whoever started the thread, and not for its reviewers.
ASK_STARTER: Final = "ask_starter"


@dataclass(frozen=True)
class Approver:
    """A person who said yes, with the role that they had at the time."""

    name: str
    role: str = "reviewer"
    gave_reason: bool = False


@dataclass(frozen=True)
class Terms:
    """What it takes to allow a request."""

    approvals: int = 1
    role: str = ""  # the lowest that will do; empty for any reviewer
    needs_reason: bool = False
    deadline: float | None = None  # seconds after the request is raised

    def admits(self, role: str) -> bool:
        return ROLES.index(role) >= ROLES.index(self.role or "reviewer")

    def met_by(self, approvers: Iterable[Approver]) -> bool:
        counts = (
            self.admits(a.role) and (a.gave_reason or not self.needs_reason) for a in approvers
        )
        return sum(counts) >= self.approvals


@dataclass(frozen=True)
class Routing:
    """Who is told of a request, and how it stands among the others. The gate never reads this."""

    assign: tuple[str, ...] = ()
    priority: str = "normal"
    escalate_after: float | None = None  # seconds after the request is raised
    risk: str = ""  # empty for the call's own

    def for_a_step(self, risk: str) -> "Routing":
        """For a card from inside the call's body. No rule has seen it, so none lowers its risk."""
        known = [each for each in RISKS if each in (risk, self.risk)]
        return replace(self, risk=known[-1] if known else "")


@dataclass(frozen=True)
class Card:
    """What a person is asked."""

    kind: Literal["approval", "question", "breakpoint", "unknown_outcome"]
    source: Literal[
        "gate", "repeat", "confirm", "ask", "ask_starter", "interrupt", "breakpoint", "attempt"
    ]
    offers: tuple[str, ...]
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    details: Any = field(default_factory=dict)
    risk: str = ""
    node: str = ""
    agent_reason: str = ""
    note: str = ""  # why this is being asked, where that is not obvious
    question: str = ""
    mode: str = ""
    options: tuple[str, ...] = ()
    other: bool = False
    schema: dict[str, Any] | None = None  # of the answer, or of the arguments if they may be edited
    secret_arguments: tuple[str, ...] = ()
    takes_note: bool = False  # a model is there to read a note that comes with an allow
    stops_turn: bool = False  # an outside agent can be told to stop with a denial
    # `approval_cards.complete_card` fills in the rest.
    project: str = ""
    effects: list[dict[str, Any]] = field(default_factory=list)  # kind, target, part and asks
    scope: str = ""  # the tool's key, if the gate would let a grant cover a call of it
    scope_arguments: tuple[str, ...] = ()
    scopes: list[dict[str, Any]] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)


@dataclass
class Request:
    """Where a card stands."""

    id: str
    status: str = "pending"
    author: Actor | None = None  # who or what settled it
    approvers: tuple[Approver, ...] = ()
    reason: str = ""
    answer: Any = None
    edited: dict[str, Any] | None = None
    note_to_agent: str = ""
