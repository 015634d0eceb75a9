"""`Caller`: a running node, tool or hook, with its place in the ledger and its writes so far."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Failure, Pause, Signal, StateError
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.hooks import Hook
from reviewhub.runtime.execution.call_order import CallOrder
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.gate.steering import as_reviewers_words
from reviewhub.runtime.storage.changes import State
from reviewhub.runtime.storage.frames import Frame
from reviewhub.runtime.storage.lazy_copy import without_lazy_copies
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Call, CallKind, ThreadInfo

current: ContextVar["Caller"] = ContextVar("reviewhub_caller")

BRANCH = "branch."  # with its number, the part of a ledger path that is a branch of `parallel`

# Lifting a halt wakes the thread. Check again anyway, in case that happened just before we paused.
_HALT_RECHECK_SECONDS = 30.0
_HALT_POLL_SECONDS = 1.0


@dataclass
class Step:
    """One run of a node, with its part of the ledger."""

    work: ThreadWork
    graph: Graph
    frame: Frame
    node: str  # as a path
    hooks: list[Hook]  # its graph's own, and those inherited
    calls: dict[str, Call]
    outer: "Caller | None"  # where its graph was entered from


@dataclass
class Siblings:
    """What the branches that were started together share."""

    overlap: bool  # false if they run one at a time after all
    stopping: BaseException | None = None  # raised by one of them, and ends the thread's run


@dataclass(eq=False)
class Caller:
    """It numbers the calls that its code makes, so that a replay finds each in the ledger."""

    step: Step
    path: str = ""
    parent: "Caller | None" = None
    call: Call | None = None  # the tool call that this is, or is part of
    repeatable: bool = True  # false inside a tool whose body has effects of its own
    card_fields: dict[str, Any] = field(default_factory=dict)  # what cards say of that call
    hook: Hook | None = None  # if this is a hook's body
    updates: list[Writes] = field(default_factory=list)
    signal: Signal | None = None  # once set, this code gets no further call through
    lock: threading.Lock = field(default_factory=threading.Lock)  # held during each of its calls
    overdue: Future[Any] | None = None  # its body, if that timed out and is still running
    timeout: float | None = None  # of its body
    has_effects: bool = False  # it is the body of a tool that must not run twice
    transactions_before: int = 0  # open on its OS thread as its body began
    returned: bool = False  # its body has ended
    siblings: Siblings | None = None  # if it is a branch
    log_lines: deque[str] | None = None  # inside a tool: where its log lines are kept
    # For an async body. See `call_order` and `async_calls`.
    call_order: CallOrder = field(default_factory=CallOrder)
    run_deferred_reads: Callable[[], None] | None = None
    task: asyncio.Task[Any] | None = None  # the one that runs the body itself
    unawaited_effects: int = 0  # calls with effects that it has made and not yet awaited
    _ordinal: int = 0
    _seen: tuple[State, int, State] | None = None  # caches `state`

    @property
    def work(self) -> ThreadWork:
        return self.step.work

    @property
    def thread(self) -> ThreadInfo:
        return self.work.thread

    @property
    def node(self) -> str:
        return self.step.node

    @property
    def in_branch(self) -> bool:
        """Whether other code of this thread may be running at the same time."""
        return any(each.siblings and each.siblings.overlap for each in self.self_and_ancestors())

    def self_and_ancestors(self) -> Iterator["Caller"]:
        """Itself, and then each caller that it is inside, out to the outermost node."""
        caller: Caller | None = self
        while caller is not None:
            yield caller
            caller = caller.parent or caller.step.outer

    def _current_branch(self) -> "Caller":
        """Itself, or its branch that is running: a function given to `parallel` shares `ctx`."""
        running = caller = current.get(self)
        while caller.siblings and caller.parent:
            caller = caller.parent
            if caller is self:
                return running
        return self

    @property
    def steps_taken(self) -> int:
        return self.step.frame.head.step

    @property
    def idempotency_key(self) -> str:
        place = (
            self.thread.family,
            self.thread.id,
            self.step.frame.head.id,
            self._current_branch().path,
        )
        return codec.digest(place, self.call.arguments if self.call else None).hex()

    @property
    def state(self) -> State:
        """The checkpoint's state with the writes made so far. Shared: never change it."""
        return self._current_branch()._own_state()

    def _own_state(self) -> State:
        below = self.parent._own_state() if self.parent else self.step.frame.state
        if not self.updates:
            return below
        if not (self._seen and self._seen[0] is below and self._seen[1] == len(self.updates)):
            state = self.step.frame.schema.reduce(below, self.updates)
            self._seen = (below, len(self.updates), state)
        return self._seen[2]

    def write(self, writes: Any) -> None:
        """Take writes from an author's code."""
        if (branch := self._current_branch()) is not self:
            branch.write(writes)
        elif writes is not None:
            writes = without_lazy_copies(writes)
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

    def calls_inside(self, call: Call) -> list[Call]:
        """The entries that this call's body, hooks and preview have made."""
        return [each for path, each in self.step.calls.items() if path.startswith(f"{call.path}/")]

    def path_to(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    def next_path(self) -> str:
        self._ordinal += 1
        return self.path_to(str(self._ordinal - 1))

    def child(self, path: str, call: Call | None = None) -> "Caller":
        inherited = (call or self.call, self.repeatable, self.card_fields)
        return Caller(self.step, path, self, *inherited, log_lines=self.log_lines)

    def within(self, hook: Hook) -> bool:
        """Whether this code was set going by that hook, however indirectly."""
        return any(each.hook and each.hook.fn is hook.fn for each in self.self_and_ancestors())

    def pass_on_note(self, call: Call) -> None:
        """Keep the note on this call's card with the nearest call whose result a model reads."""
        reader = call if call.notes.ref else self._made_by_a_model()
        call.takes_note, request = reader is not None, call.request
        if not (reader and request and request.note_to_agent):
            return
        if all(each != request.id for each, _ in reader.notes.for_model):
            what = "this call" if reader is call else f"a step of this call ({call.name})"
            words = as_reviewers_words(request.note_to_agent, what)
            reader.notes.for_model = [*reader.notes.for_model, [request.id, words]]
            self.work.save(reader)

    def _made_by_a_model(self) -> Call | None:
        return next(
            (c.call for c in self.self_and_ancestors() if c.call and c.call.notes.ref), None
        )

    def entry(
        self, path: str, kind: CallKind, name: str, arguments: dict[str, Any], ref: str = ""
    ) -> Call:
        """The ledger's entry at this place, which must be for this same call, or a new one.

        `ref` is a model's own id for the call, and outranks the arguments once it has run.
        """
        self.check_siblings()
        fresh = Call(self.step.frame.head.id, path, kind, name, arguments)
        fresh.notes.ref = ref
        fresh.notes.side_by_side = bool(self.siblings and self.siblings.overlap)
        old = self.step.calls.get(path)
        fresh.takes_note = bool(ref or self._made_by_a_model())
        if old is not None:
            self.pass_on_note(old)
            first = old.notes.first_fingerprint or old.fingerprint
            if first == fresh.fingerprint or (ref and old.notes.ref == ref and _acted(old)):
                return old
            if _acted(old):
                raise Failure(self._mismatch(old, fresh))
            self.work.withdraw(old, "The call changed while it was waiting.")
            fresh.id, fresh.attempts, fresh.request = old.id, old.attempts, old.request
            fresh.notes.needs_person = bool(old.request or old.notes.needs_person)
            fresh.notes.shown_fingerprint = old.notes.shown_fingerprint or old.fingerprint
            fresh.notes.for_model = old.notes.for_model
        self.step.calls[path] = fresh
        return fresh

    def unchanged_entry(self, path: str, name: str, given: Any, ref: str) -> Call | None:
        """This same tool call, if it has finished or its card is still pending.

        Every replay passes each of those again, so they are spared the check of their arguments.
        """
        old = self.step.calls.get(path)
        if old is None or (old.kind, old.name, old.notes.ref) != ("tool", name, ref):
            return None
        if old.finished:
            same = ref or (not old.notes.first_fingerprint and codec.same(old.arguments, given))
        else:
            pending = old.request is not None and old.request.status == "pending"
            same = ref and pending and old.status == "waiting"
        if not same:
            return None
        self.pass_on_note(old)
        return old

    def check_siblings(self) -> None:
        """Start nothing more once another branch has stopped or failed the thread.

        A tool with effects that has begun is left to finish, or a retry would run it again.
        """
        for each in self.self_and_ancestors():
            if each.has_effects:
                return
            if each.siblings and each.siblings.stopping:
                raise Pause

    def _mismatch(self, old: Call, new: Call) -> str:
        def show(call: Call) -> str:
            arguments = codec.encode(self.work.thread.secrets.mask(call.arguments))
            return f"{call.name}({arguments[1:-1][:200]})"

        return (
            f"The node {self.step.node!r} took another path when it ran again: it called "
            f"{show(new)} where it had called {show(old)}. Up to a pause, a node must make the "
            "same calls each time; read whatever can change through a read-only tool."
        )

    def wait_to_retry(self, call: Call, note: str) -> None:
        """Free the worker until the retry is due.

        Inside a tool with effects it sleeps instead, because coming back would repeat them.
        """
        if (left := call.notes.retry_at - self.work.store.now()) <= 0:
            return
        if self.repeatable:
            raise self.work.pause(call, call.notes.retry_at, note)
        self.work.flush()
        with self.work.unlocked():
            self.work.store.sleep(left)

    def wait_out_halt(self, call: Call, note: str) -> None:
        """As `wait_to_retry`, until the halt is lifted."""
        work = self.work
        if self.repeatable:
            raise work.pause(call, work.store.now() + _HALT_RECHECK_SECONDS, note)
        while work.policy.halt_reason:
            with work.unlocked():
                work.store.sleep(_HALT_POLL_SECONDS)
            with work.transaction():  # which raises if the thread has been cancelled
                work.policy = work.desk.policy()


def _acted(call: Call) -> bool:
    """Whether the entry stands for something that happened. A person can always be asked anew."""
    if call.kind in ("confirm", "question"):
        return False
    return call.status not in ("new", "waiting", "paused") or bool(call.notes.unknown_because)
