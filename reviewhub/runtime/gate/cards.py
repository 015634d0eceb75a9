"""What a person is asked, and what they answered."""

from dataclasses import dataclass, field
from typing import Any, Literal

from reviewhub.runtime.basics.actors import Actor

RISKS = ("low", "medium", "high")


@dataclass(frozen=True)
class Terms:
    """What it takes to allow a request."""

    approvals: int = 1
    role: str = ""
    reason: bool = False
    deadline: float | None = None  # seconds after the request is raised


@dataclass(frozen=True)
class Card:
    """What a person is asked."""

    kind: Literal["approval", "question", "breakpoint", "unknown_outcome"]
    source: Literal["gate", "repeat", "confirm", "ask", "interrupt", "breakpoint", "attempt"]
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
    scope: str = ""  # what Allow for session would cover, as a digest
    scope_arguments: tuple[str, ...] = ()
    secret_arguments: tuple[str, ...] = ()


@dataclass
class Request:
    """Where a card stands."""

    id: str
    status: str = "pending"
    terms: Terms = field(default_factory=Terms)
    author: Actor | None = None
    reason: str = ""
    answer: Any = None
    edited: dict[str, Any] | None = None
