"""What the runtime needs of whoever runs it. The hub and `reviewhub.testing` each supply both."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.media import Files
from reviewhub.runtime.gate.cards import Card, Request
from reviewhub.runtime.gate.edited_calls import EditedCall
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.runtime.storage.records import Call, Checkpoint, Outcome, SentSignal, ThreadInfo


class Store(Protocol):
    """One thread's storage. Writes happen only inside `transaction`."""

    thread: ThreadInfo

    @property
    def files(self) -> Files:
        """Each transaction also commits those that have been added."""

    def transaction(self) -> AbstractContextManager[None]:
        """Commit together, with `thread` as it then stands, or raise Fenced or StoreLost."""

    def checkpoint(self, id: int) -> Checkpoint: ...

    def chain(self, id: int) -> tuple[str | None, list[str]]:
        """The nearest snapshot along the base links, and the changes since, oldest first."""

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Store it and give it an id."""

    def calls(self, checkpoint: int) -> dict[str, Call]:
        """This thread's ledger entries under a checkpoint, by path."""

    def save_call(self, call: Call, beside: Checkpoint | None = None) -> None:
        """`beside` is a checkpoint of this transaction that may already hold the result."""

    def save_late(self, call: Call, attempt: int, outcome: dict[str, Any]) -> None:
        """Note how an attempt ended. Needs no transaction, and works when fenced."""

    def repeats(self, effect: bytes) -> list[Call]:
        """Calls with this effect that have started on other branches of the family."""

    def keyed(self, key: bytes) -> Call | None:
        """The `key_holder` among this branch's calls with this key."""

    def has_signal(self, name: str) -> bool: ...

    def take_signal(self, name: str) -> SentSignal | None:
        """Remove the oldest signal of this name. Needs an open transaction."""

    def definition(self, agent: str, current: dict[str, Any]) -> dict[str, Any]:
        """The agent's definition as this thread first saw it."""

    def park(self, outcome: Outcome) -> None:
        """Leave the thread waiting, or end it."""

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def open_transactions(self) -> int:
        """How many the calling OS thread is inside, on the connection that this store uses."""

    def release(self, *, exiting: bool = False) -> None:
        """Give back the calling OS thread's database connection."""


class Desk(Protocol):
    """Reviewers, their policy and the audit trail. What writes needs an open transaction."""

    def policy(self) -> Policy: ...

    def ask(self, call: Call, card: Card, ruling: Ruling | None, story: Call) -> Request:
        """Raise a request for `call`. The trail files it under `story`."""

    def withdraw(self, call: Call, reason: str) -> None:
        """Cancel the call's request, if it is still pending."""

    def edits_to_preview(self, call: Call) -> dict[int, dict[str, Any]]:
        """The edited arguments that reviewers of the call's card wait to see, by the edit's id."""

    def show_edit(self, edit: int, found: EditedCall) -> None: ...

    def preview_seen(self, request: Request) -> EditedCall:
        """What the author of the request's edit was shown of it; empty if nothing."""

    def report(self, action: Action, call: Call, actor: Actor, detail: dict[str, Any]) -> None: ...
