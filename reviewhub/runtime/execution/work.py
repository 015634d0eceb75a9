"""One stretch of work on a thread, and the writes that it has yet to commit."""

import logging
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.errors import Detached
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.judge import Ruling
from reviewhub.runtime.storage.records import Call, CallStatus, Checkpoint
from reviewhub.runtime.storage.store import Gate, Models, Store

log = logging.getLogger("reviewhub.runtime")


class Run:
    """Changes to the ledger wait here for the next commit.

    They are always committed before an author's code runs again, so the only thing saved by
    waiting is a commit: a call's result and its node's checkpoint go in together.
    """

    def __init__(
        self, store: Store, gate: Gate, models: Models, draining: threading.Event | None = None
    ) -> None:
        self.store = store
        self.gate = gate
        self.models = models
        self.thread = store.thread
        self.draining = draining or threading.Event()
        # How attempts ended, until that is committed; the host passes these on if it never is.
        self.outcomes: dict[Call, dict[str, Any]] = {}
        # A host's way to mark the thread as done in the commit of its last checkpoint.
        self.when_done: Callable[[], None] = lambda: None
        self._calls: dict[Call, None] = {}
        self._then: list[Callable[[], None]] = []
        self._detached: Detached | None = None

    def save(self, call: Call) -> None:
        self._calls[call] = None

    def finish(self, call: Call, status: CallStatus, result: Any) -> None:
        call.status, call.result, call.finished_after = status, result, self.thread.tip
        self.save(call)

    def report(self, action: str, call: Call, actor: Actor, **detail: Any) -> None:
        self.save(call)
        self._then.append(lambda: self.gate.report(action, call, actor, detail))

    def ask(
        self, call: Call, card: Card, ruling: Ruling | None = None, story: Call | None = None
    ) -> None:
        def raise_request() -> None:
            call.request = self.gate.ask(call, card, ruling, story or call)

        self.save(call)
        self._then.append(raise_request)

    def withdraw(self, call: Call, reason: str) -> None:
        if call.request and call.request.status == "pending":
            call.request.status = "cancelled"
            self._then.append(lambda: self.gate.withdraw(call, reason))

    def done(self) -> None:
        self._then.append(self.when_done)

    @contextmanager
    def writing(self, checkpoint: Checkpoint | None = None) -> Iterator[None]:
        """A transaction that ends by writing everything that is waiting."""
        if self._detached:
            raise self._detached
        try:
            with self.store.transaction():
                yield
                for call in self._calls:
                    self.store.save_call(call, checkpoint)
                for action in self._then:
                    action()
        except Detached as error:
            self._detached = error
            raise
        self._calls.clear()
        self._then.clear()
        self.outcomes.clear()

    def flush(self) -> None:
        if self._calls or self._then:
            with self.writing():
                pass

    def flush_with(self, last: Callable[[], None]) -> None:
        """Commit what is waiting, with one more action at the end."""
        self._then.append(last)
        self.flush()

    def log_failure(self, what: str, error: BaseException) -> None:
        text = self.thread.secrets.mask("".join(traceback.format_exception(error)))
        log.warning("%s failed\n%s", what, text, extra={"thread_id": self.thread.id})
