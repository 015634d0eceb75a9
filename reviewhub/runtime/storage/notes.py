"""What a call in the ledger must remember, so that a replay or another runner can go on with it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NotRequired, TypedDict

Writes = dict[str, Any]  # what a node, tool or hook writes to the state


class InterruptPlace(TypedDict):
    """The interrupt of a hosted graph that is waiting for a call."""

    id: str
    task: str
    shape: str
    position: NotRequired[int]  # among the calls that the interrupt asks about


class QuestionRound(TypedDict):
    """What an MCP server asked in place of giving a call's result."""

    questions: dict[str, dict[str, Any]]  # by the server's keys
    state: str | None  # the server's own, which goes back to it with the answers
    is_held: bool  # the request is still open, on the connection of the runner that sent it


@dataclass
class Notes:
    """Stored as JSON, without the fields that are at their default."""

    # Recognising the call on a replay.
    ref: str = ""  # the model's own id for it
    first_fingerprint: str = ""  # as it was first made, if a hook or an edit has changed it since

    # Its newest card, and so what a yes covers.
    needs_person: bool = False
    shown_fingerprint: str = ""
    shown_preview: str = ""
    repeats: Sequence[int] = ()  # the same call on other branches
    offered_call: int = 0  # the one of those whose result the card offers
    applied_edit: str = ""  # the request whose edit has been applied
    edited: Sequence[str] = ()  # the arguments that a person changed
    # Each note that came with a yes to it or to a call inside it: the request, and the words.
    for_model: Sequence[Sequence[str]] = ()

    # Its attempts.
    failures: int = 0
    crashes: int = 0
    retry_at: float = 0
    waits_inside: bool = False  # its body paused only at its own cards, signals and sleeps
    left_open_because: str = ""  # why its own runner gave up on the open attempt
    unknown_because: str = ""  # what the card about an unknown outcome says

    # Its ending.
    updates: Sequence[Writes] = ()
    order: int = 0  # in which the updates of one turn's calls apply
    reason: str = ""  # for a denial
    stop: str | None = None  # why it stopped the thread, if it did
    traceback: str = ""  # of the error that its last attempt raised
    log: Sequence[str] = ()  # what that attempt had logged
    side_by_side: bool = False  # it ran together with its neighbours

    # A call of an MCP server's tool.
    rounds: Sequence[QuestionRound] = ()

    # A sleep, or a wait for a signal.
    until: float | None = None

    # A model call.
    message_count: int | None = None  # how many it was sent
    sent: dict[str, Any] | None = None  # its arguments, if a hook changed them
    view: dict[str, Any] | None = None  # how what it was sent differed from what is stored
    turn_so_far: Sequence[dict[str, Any]] = ()  # the blocks of a turn that the model has paused
    continuations: int = 0  # how often it has paused that turn
    unusable_replies: int = 0
    rate_limited_since: float = 0
    retry_reason: str = ""  # why it will be tried again
    before: Sequence[Writes] = ()  # what hooks wrote before it
    after: Sequence[Writes] = ()

    # A subgraph.
    head: int = 0  # its newest checkpoint
    namespace: str = ""  # LangGraph's name for it

    # A call in a hosted LangGraph graph.
    node: str = ""
    arguments_before_edit: dict[str, Any] | None = None  # a person's first edit
    arguments_converted: bool = False  # its arguments have been through its tool's own schema
    interrupt: InterruptPlace | None = None
    allowed_decisions: list[str] | None = None  # by its interrupt, if the graph asked about it
    description: Any = ""  # the interrupt's own words
    schema: dict[str, Any] | None = None  # for edits, if the interrupt gave one
    question_and_schema: Sequence[Any] = ()  # the interrupt's value, and the schema of its answer
    resume_values: Sequence[Any] = ()  # what its interrupt gets for Allow and for Deny
    answered_by: Sequence[Any] = ()  # who answered the question that this call follows
    is_resume: bool = False  # its body is whatever the graph does once it is resumed
    held: bool = False  # it had to wait when its ToolNode was about to run it
    result_is_partial: bool = False  # the tool also returned a Command or an artifact
    output: Sequence[Any] = ()  # what the tool returned, if more than text, until the graph has it

    def to_json(self) -> dict[str, Any]:
        values = vars(self).items()
        return {_KEYS.get(name, name): v for name, v in values if v != _DEFAULTS[name] and v != []}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Notes":
        return cls(**{_FIELDS.get(key, key): value for key, value in stored.items()})


# The fields that are stored under another name. Hubs hold these keys, so they cannot change.
_KEYS = {
    "first_fingerprint": "asked",
    "needs_person": "ask",
    "shown_preview": "shown",
    "waits_inside": "blocked",
    "unknown_because": "why",
    "offered_call": "offered",
    "left_open_because": "doubt",
    "retry_reason": "busy",
    "message_count": "messages",
    "arguments_before_edit": "given",
    "arguments_converted": "typed",
    "allowed_decisions": "allows",
    "question_and_schema": "asks",
    "is_resume": "resumes",
}
_FIELDS = {key: name for name, key in _KEYS.items()}
_DEFAULTS = {each.name: each.default for each in fields(Notes)}
