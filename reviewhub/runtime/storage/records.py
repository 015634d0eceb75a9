"""The plain data that passes between the runtime and whatever stores it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.gate.cards import Request
from reviewhub.runtime.gate.decisions import is_blank
from reviewhub.runtime.gate.steering import DO_NOT_REPEAT
from reviewhub.runtime.storage.notes import Notes

HOSTED_REPLY = "reply"  # the name of a hosted graph's model call, of which only the text is known

CheckpointKind = Literal["input", "node", "enter", "fork", "edit", "route", "close"]
CallKind = Literal[
    "tool", "model", "confirm", "question", "graph", "breakpoint", "retry", "signal", "sleep"
]
CallStatus = Literal[
    "new",  # not gated yet
    "waiting",  # a person has been asked, or a signal or a time has yet to come
    "running",  # an attempt is open
    "paused",  # the last attempt paused, or the next is not due yet
    "unknown",  # an attempt never reported back, and a person has been asked
    "returned",  # the body is over and hooks have yet to see its result
    "done",
    "failed",
    "denied",
    "cancelled",
]
FINISHED = frozenset({"done", "failed", "denied", "cancelled"})


@dataclass
class ThreadInfo:
    """What the runtime knows and changes of a thread."""

    id: str
    family: str  # the same in a thread and all its forks, and in no other thread anywhere
    head: int = 0  # the newest checkpoint of the outermost graph
    tip: int = 0  # the newest checkpoint at any depth
    usage: Usage = field(default_factory=Usage)
    secrets: Secrets = field(default_factory=Secrets)
    pause_requested: bool = False
    context: dict[str, Any] = field(default_factory=dict)
    given_secrets: dict[str, Any] = field(default_factory=dict)  # `secrets` hides their values
    shared_session: str = ""  # if its grants cover the calls of other threads too
    other_names: Sequence[str] = ()  # by which rules and halts may know a hosted graph

    @property
    def grants_key(self) -> str:
        """What a grant's keys are made from, so that they fit no call outside its session."""
        return self.shared_session or self.family


@dataclass(frozen=True)
class Outcome:
    """Where a thread stands once the runtime can do no more for it."""

    status: Literal["done", "waiting", "queued", "failed", "cancelled"]
    message: str = ""
    wake_at: float | None = None  # seconds since 1970
    author: Actor = RUNNER


@dataclass(frozen=True)
class SentSignal:
    value: Any
    sender: Actor


@dataclass
class Checkpoint:
    kind: CheckpointKind
    node: str  # a path, such as "review/check"
    next: list[str]  # names within the same graph
    change: str  # see changes.py
    parent: int | None = None  # the checkpoint before, at any depth
    base: int | None = None  # the checkpoint whose state `change` applies to
    anchor: int | None = None  # in a subgraph: the checkpoint that the enclosing node runs from
    slot: str = ""  # in a subgraph: the path of the call that entered it
    graph: str = ""  # in a subgraph: its name
    step: int = 0  # nodes run in this graph since its last input
    snapshot: str | None = None
    id: int = 0

    @property
    def prefix(self) -> str:
        """The path of this checkpoint's graph, ending in a slash unless it is the outermost."""
        return self.node[: self.node.rfind("/") + 1]


@dataclass(eq=False)
class Call:
    """One entry of the ledger. `path` is its parent's path and its own ordinal."""

    checkpoint: int
    path: str
    kind: CallKind
    name: str
    arguments: dict[str, Any]
    status: CallStatus = "new"
    attempts: int = 0
    result: Any = None  # the message, if it failed or was denied
    author: Actor | None = None
    usage: Usage = field(default_factory=Usage)
    effect: bytes | None = None  # finds the same call with effects on another branch
    key: bytes | None = None
    finished_after: int | None = None  # the thread's tip when the call finished
    notes: Notes = field(default_factory=Notes)
    late: dict[str, Any] | None = None  # how an attempt ended, told by a runner that was cut off
    request: Request | None = None  # the newest
    thread: str = ""
    id: int = 0
    takes_note: bool = False  # a model would read a note on its card. Not stored

    @property
    def finished(self) -> bool:
        return self.status in FINISHED

    @property
    def fingerprint(self) -> str:
        return codec.digest(self.kind, self.name, self.arguments).hex()

    def with_remarks(self, result: str) -> str:
        """The result as a model reads it: followed by what its reviewers had to say."""
        said = [words for _, words in self.notes.for_model]
        if self.status == "denied" and is_blank(self.notes.reason):
            said.append(DO_NOT_REPEAT)
        return "\n\n".join(filter(None, (result, *said)))

    def change_arguments(self, arguments: dict[str, Any]) -> None:
        """A replay makes the call with its first arguments, and must still find it."""
        if not codec.same(arguments, self.arguments):
            self.notes.first_fingerprint = self.notes.first_fingerprint or self.fingerprint
            self.arguments = codec.copy(arguments)

    def on_branch(self, thread: str, past: dict[str, int]) -> bool:
        """Whether it is in a thread's history. `past` maps each ancestor to its fork point."""
        if self.thread == thread:
            return True
        return self.finished and (self.finished_after or 0) < past.get(self.thread, 0)


def key_holder(calls: Iterable[Call]) -> Call | None:
    """Of the calls with one key, the first with a result, or else one that may have had effect."""

    def in_doubt(call: Call) -> bool:
        given_up = call.status in ("denied", "cancelled") and call.effect is not None
        asked_again = call.status == "waiting" and bool(call.notes.unknown_because)
        return given_up or asked_again or call.status in ("running", "returned", "unknown")

    holders = [call for call in calls if call.status == "done" or in_doubt(call)]
    return min(holders, key=lambda c: (c.status != "done", c.finished, c.id), default=None)
