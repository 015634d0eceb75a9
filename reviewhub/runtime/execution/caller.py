"""Where running code stands: in which node, under which call, and with which writes so far."""

import threading
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Failure, Pause, Signal, StateError
from reviewhub.runtime.execution.work import Run
from reviewhub.runtime.storage.changes import State
from reviewhub.runtime.storage.frames import Frame
from reviewhub.runtime.storage.records import Call, CallKind, Writes

if TYPE_CHECKING:
    from reviewhub.runtime.definitions.graph import Graph
    from reviewhub.runtime.execution.hooks import Hook

current: ContextVar["Scope"] = ContextVar("reviewhub_scope")


@dataclass
class Step:
    """One run of a node, with its part of the ledger."""

    run: Run
    graph: "Graph"
    frame: Frame
    node: str  # as a path
    hooks: list["Hook"]  # its graph's own, and those inherited
    calls: dict[str, Call]
    outer: "Scope | None"  # where its graph was entered from


@dataclass(eq=False)
class Scope:
    """A body that is running: a node, a tool or a hook. It numbers the calls made from it."""

    step: Step
    path: str = ""
    parent: "Scope | None" = None
    call: Call | None = None  # the tool call that this is, or is part of
    repeatable: bool = True  # false inside a tool whose body has effects of its own
    about: dict[str, Any] = field(default_factory=dict)  # what cards say of that call
    hook: "Hook | None" = None  # if this is a hook's body
    updates: list[Writes] = field(default_factory=list)
    signal: Signal | None = None  # once set, nothing more happens in this scope
    lock: threading.Lock = field(default_factory=threading.Lock)  # held during each of its calls
    _ordinal: int = 0
    _seen: tuple[State, int, State] | None = None

    @property
    def run(self) -> Run:
        return self.step.run

    @property
    def state(self) -> State:
        """The checkpoint's state with the writes made so far. Shared: never change it."""
        below = self.parent.state if self.parent else self.step.frame.state
        if not self.updates:
            return below
        if not (self._seen and self._seen[0] is below and self._seen[1] == len(self.updates)):
            state = self.step.frame.schema.reduce(below, self.updates)
            self._seen = (below, len(self.updates), state)
        return self._seen[2]

    def write(self, writes: Any) -> None:
        """Take writes from an author's code."""
        if writes is not None:
            self.step.frame.schema.check(writes)
            for key, value in writes.items():
                codec.check(value, f"The state field {key!r}")
            self.step.graph._check_writes([writes])
            self.updates.append(codec.copy(writes))
            try:
                self.state  # noqa: B018 - so that a reducer's refusal reaches the code that wrote
            except StateError:
                self.updates.pop()
                raise

    def path_to(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def next_path(self) -> str:
        self._ordinal += 1
        return self.path_to(str(self._ordinal - 1))

    def child(self, path: str, call: Call | None = None) -> "Scope":
        return Scope(self.step, path, self, call or self.call, self.repeatable, self.about)

    def within(self, hook: "Hook") -> bool:
        """Whether this code was set going by that hook, however indirectly."""
        if self.hook and self.hook.fn is hook.fn:
            return True
        around = self.parent or self.step.outer
        return around is not None and around.within(hook)

    def entry(
        self, path: str, kind: CallKind, name: str, arguments: dict[str, Any], ref: str = ""
    ) -> Call:
        """The ledger's entry at this place, which must be for this same call, or a new one.

        `ref` is a model's own id for the call, and outranks the arguments once it has run.
        """
        fresh = Call(self.step.frame.head.id, path, kind, name, arguments)
        if ref:
            fresh.notes["ref"] = ref
        old = self.step.calls.get(path)
        if old is not None:
            asked = old.notes.get("asked") or fingerprint(old)
            if asked == fingerprint(fresh) or (ref and old.notes.get("ref") == ref and _acted(old)):
                return old
            if _acted(old):
                raise Failure(self._mismatch(old, fresh))
            self.run.withdraw(old, "The call changed while it was waiting.")
            fresh.id, fresh.attempts, fresh.request = old.id, old.attempts, old.request
            if old.request or old.notes.get("ask"):
                fresh.notes["ask"] = True
        self.step.calls[path] = fresh
        return fresh

    def _mismatch(self, old: Call, new: Call) -> str:
        def show(call: Call) -> str:
            arguments = codec.encode(self.run.thread.secrets.mask(call.arguments))
            return f"{call.name}({arguments[1:-1][:200]})"

        return (
            f"The node {self.step.node!r} took another path when it ran again: it called "
            f"{show(new)} where it had called {show(old)}. Up to a pause, a node must make the "
            "same calls each time; read whatever can change through a read-only tool."
        )

    def wait_until(self, moment: float, note: str) -> None:
        """Give up the worker until then, unless that would run a body with effects again."""
        if (left := moment - self.run.store.now()) <= 0:
            return
        if self.repeatable:
            raise Pause(note, until=moment)
        self.run.flush()
        self.run.store.sleep(left)


def fingerprint(call: Call) -> str:
    return codec.digest(call.kind, call.name, call.arguments).hex()


def _acted(call: Call) -> bool:
    """Whether the entry stands for something that happened. A person can always be asked anew."""
    if call.kind in ("confirm", "question"):
        return False
    return call.status not in ("new", "waiting", "paused")
