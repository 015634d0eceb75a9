"""`ThreadWork`: one stretch of work on a thread, from a runner taking it up until it must wait."""

import logging
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Denied, Detached, Pause
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.runtime.models.interface import Models
from reviewhub.runtime.storage.records import Call, CallStatus, Checkpoint, Outcome
from reviewhub.runtime.storage.store import Desk, Store

log = logging.getLogger("reviewhub.runtime")


class Wait(NamedTuple):
    until: float | None  # seconds since 1970; None if it waits for a person
    note: str


@dataclass
class Origin:
    """Where an error came from, as far as that is known."""

    error: BaseException
    author: Actor | None = None  # who denied the call or stopped the thread, or the failed hook
    call: Call | None = None  # the failed call that it reports
    node: str = ""  # the innermost node that it came out of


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
    """

    def __init__(
        self, store: Store, desk: Desk, models: Models, draining: threading.Event | None = None
    ) -> None:
        self.store, self.desk, self.models, self.thread = store, desk, models, store.thread
        self.draining = draining or threading.Event()  # set when the runner is shutting down
        # How attempts ended, until that is committed. If it fails, they become late results.
        self.outcomes: dict[Call, dict[str, Any]] = {}
        self.waits: dict[Call | None, Wait] = {}  # what each paused call is waiting for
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
        self.save(call)

    def report(self, action: Action, call: Call, actor: Actor, **detail: Any) -> None:
        self.save(call)
        self._queued.append(_Report(action, call, actor, detail))

    def ask(
        self, call: Call, card: Card, ruling: Ruling | None = None, story: Call | None = None
    ) -> None:
        self.save(call)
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

    def pause(self, call: Call | None = None, until: float | None = None, note: str = "") -> Pause:
        """The signal to raise when a call must wait: until a time, or else for a person."""
        self.waits[call] = Wait(until, note)
        return Pause()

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
        yield

    def flush(self) -> None:
        if self._unsaved or self._queued:
            with self.transaction():
                pass

    def log_failure(self, what: str, error: BaseException) -> None:
        text = self.thread.secrets.mask("".join(traceback.format_exception(error)))
        log.warning("%s failed\n%s", what, text, extra={"thread_id": self.thread.id})
