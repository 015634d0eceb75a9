"""The runtime's `Store` and `Desk`, kept in memory."""

import copy
import itertools
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.media import Files
from reviewhub.runtime.gate.cards import Card, Request, Routing, Terms
from reviewhub.runtime.gate.edited_calls import EditedCall
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.rules.ruling import Ruling
from reviewhub.runtime.storage.records import (
    Call,
    Checkpoint,
    Outcome,
    SentSignal,
    ThreadInfo,
    key_holder,
)


@dataclass
class Family:
    """What a thread and its forks share."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    calls: dict[int, Call] = field(default_factory=dict)
    owners: dict[int, str] = field(default_factory=dict)  # the thread that made each checkpoint
    files: Files = field(default_factory=Files)
    skipped: float = 0.0  # waits are skipped by moving the clock


@dataclass(frozen=True)
class Event:
    action: str
    actor: Actor
    tool: str
    detail: dict[str, Any]


class MemoryStore:
    def __init__(self, family: Family, id: str, past: dict[str, int]) -> None:
        self.family = family
        self.past = past
        self.files = family.files
        self.thread = ThreadInfo(id, family.id)
        self.definitions: dict[str, dict[str, Any]] = {}
        self.requests: dict[int, Request] = {}  # each call's newest
        self.outcome = Outcome("queued")
        self.signals: defaultdict[str, deque[SentSignal]] = defaultdict(deque)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        yield

    def checkpoint(self, id: int) -> Checkpoint:
        return self.family.checkpoints[id]

    def chain(self, id: int) -> tuple[str | None, list[str]]:
        changes: list[str] = []
        link: int | None = id
        while link is not None:
            checkpoint = self.checkpoint(link)
            if checkpoint.snapshot:
                return checkpoint.snapshot, changes[::-1]
            changes.append(checkpoint.change)
            link = checkpoint.base
        return None, changes[::-1]

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        checkpoint.id = next(self.family.ids)
        self.family.checkpoints[checkpoint.id] = checkpoint
        self.family.owners[checkpoint.id] = self.thread.id

    def own_calls(self) -> list[Call]:
        return [call for call in self.family.calls.values() if call.thread == self.thread.id]

    def calls(self, checkpoint: int) -> dict[str, Call]:
        found = copy.deepcopy([call for call in self.own_calls() if call.checkpoint == checkpoint])
        for call in found:
            call.request = copy.deepcopy(self.requests.get(call.id))
        return {call.path: call for call in found}

    def save_call(self, call: Call, beside: Checkpoint | None = None) -> None:
        call.id, call.thread = call.id or next(self.family.ids), self.thread.id
        stored = copy.deepcopy(call)
        stored.late = self.family.calls.get(call.id, stored).late
        self.family.calls[call.id] = stored

    def abandon_calls(self) -> None:
        for call in self.own_calls():
            if not call.finished:
                is_open = call.kind == "tool" and call.status in ("running", "unknown")
                call.status = "unknown" if is_open else "cancelled"

    def save_late(self, call: Call, attempt: int, outcome: dict[str, Any]) -> None:
        with self.files.in_use():
            self.family.calls[call.id].late = {"attempt": attempt, **codec.clean(outcome)}

    def repeats(self, effect: bytes) -> list[Call]:
        calls = (call for call in self.family.calls.values() if call.effect == effect)
        return [call for call in calls if not call.on_branch(self.thread.id, self.past)]

    def keyed(self, key: bytes) -> Call | None:
        calls = (call for call in self.family.calls.values() if call.key == key)
        return key_holder(call for call in calls if call.on_branch(self.thread.id, self.past))

    def has_signal(self, name: str) -> bool:
        return bool(self.signals[name])

    def take_signal(self, name: str) -> SentSignal | None:
        return self.signals[name].popleft() if self.signals[name] else None

    def definition(self, agent: str, current: dict[str, Any]) -> dict[str, Any]:
        return self.definitions.setdefault(agent, current)

    def park(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def now(self) -> float:
        return time.time() + self.family.skipped

    def sleep(self, seconds: float) -> None:
        self.family.skipped += max(seconds, 0)

    def open_transactions(self) -> int:
        return 0

    def release(self, *, exiting: bool = False) -> None:
        pass


@dataclass
class RaisedCard:
    card: Card
    terms: Terms
    routing: Routing
    request: Request
    call: Call
    notes: list[tuple[str, str]] = field(default_factory=list)  # each voter's name and note


class MemoryDesk:
    def __init__(self, store: MemoryStore, policy: Policy) -> None:
        self.store = store
        self.in_force = policy
        self.cards: list[RaisedCard] = []
        self.events: list[Event] = []

    def policy(self) -> Policy:
        return self.in_force

    def ask(self, call: Call, card: Card, ruling: Ruling | None, story: Call) -> Request:
        request = self.store.requests[call.id] = Request(uuid.uuid4().hex)
        terms, routing = (ruling.terms, ruling.routing) if ruling else (Terms(), Routing())
        for earlier in self.cards if story is not call else ():
            if earlier.call.id == story.id:
                routing = earlier.routing.for_a_step(card.risk)
        self.cards.append(RaisedCard(copy.deepcopy(card), terms, routing, request, call))
        return copy.copy(request)

    def withdraw(self, call: Call, reason: str) -> None:
        request = self.store.requests[call.id]
        if request.status == "pending":
            request.status, request.reason = "cancelled", reason

    # Only a page previews an edit, so in a test no edit waits for a preview or has had one.

    def edits_to_preview(self, call: Call) -> dict[int, dict[str, Any]]:
        return {}

    def show_edit(self, edit: int, found: EditedCall) -> None:
        raise LookupError(edit)

    def preview_seen(self, request: Request) -> EditedCall:
        return EditedCall()

    def report(self, action: Action, call: Call, actor: Actor, detail: dict[str, Any]) -> None:
        self.events.append(
            Event(action.value, actor, call.name, self.store.thread.secrets.mask(detail))
        )
