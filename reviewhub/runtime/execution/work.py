"""`ThreadWork`: one stretch of work on a thread, from a runner taking it up until it must wait."""

import logging
import threading
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Denied, Detached, Pause
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.runtime.models.interface import Models
from reviewhub.runtime.storage.records import Call, CallStatus, Checkpoint, Outcome
from reviewhub.runtime.storage.store import Desk, Store

log = logging.getLogger("reviewhub.runtime")

NOBODY_TO_ASK = "The thread has failed, so nobody can be asked."


# A `delay` is a back-off or a halt. `same_key` is a wait for an earlier call with that key.
WaitsFor = Literal["person", "delay", "sleep", "signal", "same_key"]


class Wait(NamedTuple):
    until: float | None  # seconds since 1970; None if no time ends it
    note: str
    kind: WaitsFor


@dataclass
class Origin:
    """Where an error came from, as far as that is known."""

    error: BaseException
    author: Actor | None = None  # who denied the call or stopped the thread, or the failed hook
    call: Call | None = None  # the failed call that it reports
    node: str = ""  # the innermost node that it came out of
    beside: list[BaseException] = field(default_factory=list)  # what other branches raised


class _Report(NamedTuple):
    action: Action
    call: Call
    actor: Actor
    detail: dict[str, Any]


class _NewCard(NamedTuple):
    call: Call
    card: Card
    ruling: Ruling | None
    story: Call


class _Withdrawal(NamedTuple):
    call: Call
    reason: str


class ThreadWork:
    """Holds changes to the ledger, cards and audit events until the next commit.

    They are always committed before an author's code runs again. Holding them until then saves a
    commit: a call's result and its node's checkpoint go in together.

    Branches share this object, so it has a lock. The runtime's code always holds it, from the
    moment that the object is made, and lets go only around an author's code and a model call.
    """

    def __init__(
        self, store: Store, desk: Desk, models: Models, draining: threading.Event | None = None
    ) -> None:
        self.store, self.desk, self.models, self.thread = store, desk, models, store.thread
        self.draining = draining or threading.Event()  # set when the runner is shutting down
        # How attempts ended, until that is committed. If it fails, they become late results.
        self.outcomes: dict[Call, dict[str, Any]] = {}
        self.waits: dict[Call | None, Wait] = {}  # what each paused call is waiting for
        self.running_call_ids: set[int] = set()  # tool calls whose body has been entered
        self.ended: Literal["", "failed", "cancelled"] = ""  # set while `on_stop` hooks are told
        self.cards_raised = self.calls_refused = 0
        self.runaway: Call | None = None  # asks whether to go on, once either count is too high
        self._lock = threading.Lock()
        self._lock.acquire()
        self._call_left = threading.Condition(self._lock)
        self._blocked: list[tuple[set[int], int]] = []  # the arguments of each `wait_for_call`
        self.finished_count_by_key: Counter[bytes | None] = Counter()
        self._origins: dict[int, Origin] = {}
        self._unsaved: dict[Call, None] = {}
        self._queued: list[_Report | _NewCard | _Withdrawal | Outcome] = []
        self._detached: Detached | None = None

    @cached_property
    def policy(self) -> Policy:
        """The policy as it was last read. The gate checks it again as it commits a verdict."""
        return self.desk.policy()

    def save(self, call: Call) -> None:
        self._unsaved[call] = None

    def finish(self, call: Call, status: CallStatus, result: Any) -> None:
        call.status, call.result, call.finished_after = status, result, self.thread.tip
        self.waits.pop(call, None)
        self.finished_count_by_key[call.key] += bool(call.key)
        self.save(call)

    def report(self, action: Action, call: Call, actor: Actor, **detail: Any) -> None:
        self.save(call)
        self._queued.append(_Report(action, call, actor, detail))

    def uncommitted(self, action: Action) -> list[tuple[Call, Actor, dict[str, Any]]]:
        """The reports of this action that are still being held."""
        reports = (each for each in self._queued if isinstance(each, _Report))
        return [(each.call, each.actor, each.detail) for each in reports if each.action == action]

    def ask(
        self, call: Call, card: Card, ruling: Ruling | None = None, story: Call | None = None
    ) -> None:
        if self.ended:
            raise self.denial(NOBODY_TO_ASK, RUNNER)
        self.save(call)
        self.cards_raised += 1
        if call.takes_note and card.kind in ("approval", "unknown_outcome"):
            card = replace(card, takes_note=True)
        self._queued.append(_NewCard(call, card, ruling, story or call))

    def withdraw(self, call: Call, reason: str) -> None:
        if call.request and call.request.status == "pending":
            call.request.status = "cancelled"
            self.waits.pop(call, None)
            self._queued.append(_Withdrawal(call, reason))

    def park(self, outcome: Outcome) -> None:
        """Have the next commit leave the thread as `outcome` says."""
        self._queued.append(outcome)

    def pause(
        self,
        call: Call | None = None,
        until: float | None = None,
        note: str = "",
        kind: WaitsFor | None = None,
    ) -> Pause:
        """What to raise when a call must wait: by default until a time, or else for a person."""
        self.waits[call] = Wait(until, note, kind or ("delay" if until else "person"))
        pause = Pause()
        pause.calls = [call]
        return pause

    def same_key_has_finished(self, raised: BaseException | None) -> bool:
        """Whether it is a pause of a call, and another with that call's key has since finished."""
        keys = raised.keys if isinstance(raised, Pause) else {}
        return any(ended != self.finished_count_by_key[key] for key, ended in keys.items())

    def leave_call(self, call: Call) -> None:
        """Note that a tool call has ended or paused."""
        self.running_call_ids.discard(call.id)
        self._call_left.notify_all()

    def wait_for_call(self, call_id: int, inside: set[int]) -> bool:
        """Wait, from inside these calls, until a call on another branch has ended or paused.

        Returns False at once if that call is itself waiting for one of them.
        """
        awaited = {call_id}
        for _ in self._blocked:
            awaited |= {other for around, other in self._blocked if around & awaited}
        if awaited & inside:
            return False
        self._blocked.append((inside, call_id))
        self._call_left.wait_for(lambda: call_id not in self.running_call_ids)
        self._blocked.remove((inside, call_id))
        return True

    def raise_if_taken_over(self) -> None:
        """Raise Detached if the thread was cancelled, or another runner has it."""
        with self.transaction():
            pass

    def denial(self, reason: str, author: Actor | None) -> Denied:
        denied = Denied(reason, _by=author)
        self.origin(denied).author = author
        return denied

    def origin(self, error: BaseException) -> Origin:
        return self._origins.setdefault(id(error), Origin(error))

    @contextmanager
    def transaction(self, checkpoint: Checkpoint | None = None) -> Iterator[None]:
        """A transaction that ends by writing everything that is being held."""
        if self._detached:
            raise self._detached
        try:
            with self.store.transaction():
                yield
                for call in self._unsaved:
                    self.store.save_call(call, checkpoint)
                self._write_queued()
        except Detached as error:
            self._detached = error
            raise
        self._unsaved.clear()
        self._queued.clear()
        self.outcomes.clear()

    def _write_queued(self) -> None:
        for item in self._queued:
            match item:
                case _Report():
                    self.desk.report(*item)
                case _NewCard():
                    item.call.request = self.desk.ask(*item)
                case _Withdrawal():
                    self.desk.withdraw(*item)
                case Outcome():
                    self.store.park(item)

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """Let the thread's other branches go on. Nothing of this object may be used meanwhile."""
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()

    def locked(self) -> AbstractContextManager[object]:
        return self._lock

    def flush(self) -> None:
        if self._unsaved or self._queued:
            with self.transaction():
                pass

    def log_failure(self, what: str, error: BaseException) -> None:
        text = self.thread.secrets.mask("".join(traceback.format_exception(error)))
        log.warning("%s failed\n%s", what, text, extra={"thread_id": self.thread.id})
