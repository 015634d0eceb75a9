"""A thread in memory, with the test in the reviewer's seat."""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from reviewhub.refusals import Conflict, Forbidden, Invalid, NotFound
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.names import check_signal_name, suggest
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.definitions import structure
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.execution import history_edits
from reviewhub.runtime.execution.engine import run_cancel_hooks, run_thread
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.gate.cards import ASK_STARTER, ROLES, Approver
from reviewhub.runtime.gate.decisions import (
    check_decision,
    check_stop,
    count_vote,
    joined_notes,
    read_edit,
    read_note,
    read_scope,
    role_problem,
)
from reviewhub.runtime.gate.grants import Grant
from reviewhub.runtime.gate.judge import Policy
from reviewhub.runtime.gate.scopes import scopes_of
from reviewhub.runtime.gate.steering import stopped_by
from reviewhub.runtime.models.interface import DEFAULT_MODEL, Model, Prompt, Reply
from reviewhub.runtime.storage import changes
from reviewhub.runtime.storage.frames import state_at
from reviewhub.runtime.storage.records import SentSignal
from reviewhub.runtime.storage.state import visible
from reviewhub.testing._memory import Event, Family, MemoryDesk, MemoryStore, RaisedCard
from reviewhub.testing._rules import Rules, policy_from
from reviewhub.testing._script import Script

_numbers = itertools.count(1)

Turns = Sequence[Any] | Model


def run(
    graph: Graph,
    input: Any,
    *,
    model: Turns = (),
    rules: Rules = (),
    team: str | None = None,
    requester: str = "tester",
    context: dict[str, Any] | None = None,
    secrets: dict[str, Any] | None = None,
) -> "Thread":
    """Start a thread, and run it until it ends or waits for a person or a signal.

    Delays and sleeps take no time.

    `rules` is the path of a rule file, its YAML text, or a list of dicts with the same keys.
    `requester` is the username that their conditions see.
    """
    structure.validate(graph)
    context, secrets = context or {}, secrets or {}
    codec.check_input(context, "The context")
    codec.check_input(secrets, "The secrets")
    policy = policy_from(rules, graph.name, team)
    policy = dataclasses.replace(policy, requester=requester, context=context)
    thread = Thread(graph, Family(), {}, model if callable(model) else Script(model), policy)
    info = thread._store.thread
    info.context, info.given_secrets = codec.copy([context, secrets])
    info.secrets = Secrets.given(secrets)
    with thread._store.files.in_use():
        history_edits.start(thread._store, graph, input)
    return thread._advance()


@dataclass(frozen=True)
class Checkpoint:
    id: int
    node: str
    next: list[str]
    _store: MemoryStore

    @property
    def state(self) -> dict[str, Any]:
        return visible(state_at(self._store, self.id))

    @property
    def writes(self) -> dict[str, Any]:
        with self._store.files.in_use():
            change = codec.decode(self._store.checkpoint(self.id).change)
        return visible(changes.merged_writes(change, partial(state_at, self._store, self.id)))


class Thread:
    """Every method runs the thread on until it next ends or waits."""

    def __init__(
        self, graph: Graph, family: Family, past: dict[str, int], model: Model, policy: Policy
    ) -> None:
        self.id = f"test-{next(_numbers)}"
        self.status = "queued"
        self.error: str | None = None
        self.prompts: list[Prompt] = []  # what the model was sent
        self._graph = graph
        self._store = MemoryStore(family, self.id, past)
        self._desk = MemoryDesk(self._store, policy)
        self._model = model

    def __repr__(self) -> str:
        return f"<Thread {self.status}{f': {self.error}' if self.error else ''}>"

    @property
    def state(self) -> dict[str, Any]:
        return visible(state_at(self._store, self._store.thread.head))

    @property
    def next(self) -> list[str]:
        return list(self._store.checkpoint(self._store.thread.head).next)

    @property
    def usage(self) -> Usage:
        return self._store.thread.usage

    @property
    def pending(self) -> list["Pending"]:
        """The requests that wait for a decision, oldest first."""
        return [
            Pending(self, each) for each in self._desk.cards if each.request.status == "pending"
        ]

    @property
    def events(self) -> list[Event]:
        """What the audit trail would say of its calls: `action`, `actor`, `tool`, `detail`."""
        return list(self._desk.events)

    @property
    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first, with those inside subgraphs and those from before a fork."""
        found = []
        id: int | None = self._store.thread.tip
        while id:
            each = self._store.checkpoint(id)
            paths = [each.prefix + name for name in each.next]
            found.append(Checkpoint(id, each.node, paths, self._store))
            id = each.parent
        return found[::-1]

    def send(self, input: Any, *, model: Turns | None = None) -> "Thread":
        """Give a finished thread another input."""
        if self.status == "waiting":
            raise Conflict("The thread is waiting, and takes no input until it has finished.")
        with self._store.files.in_use():
            history_edits.start(self._store, self._graph, input)
        self._store.abandon_calls()
        return self._advance(model)

    def retry(self, *, model: Turns | None = None) -> "Thread":
        if self.status != "failed":
            raise Conflict(f"Only a failed thread can be retried, and this one is {self.status}.")
        return self._advance(model)

    def cancel(self) -> "Thread":
        if self.status == "done":
            raise Conflict("The thread has already finished.")
        if self.status == "cancelled":
            return self
        return self._cancel("Cancelled by reviewer.", "The thread was cancelled.")

    def signal(self, name: str, value: Any = None) -> "Thread":
        """Send the thread a value, which `wait_for(name)` returns now or later."""
        check_signal_name(name)
        with self._store.files.in_use():
            codec.check_input(value, "The value")
        if self.status in ("done", "cancelled"):
            raise Conflict(f"The thread is {self.status}, so it takes no signal.")
        sender = Actor("program", "tester", "tester")
        self._store.signals[name].append(SentSignal(codec.copy(value), sender))
        awaited = any(
            (call.kind, call.name, call.status) == ("signal", name, "waiting")
            for call in self._store.own_calls()
        )
        return self._advance() if awaited and self.status == "waiting" else self

    def skip(self, seconds: float) -> "Thread":
        """Let this much time pass, so that a `wait_for` can time out."""
        self._store.sleep(seconds)
        return self._advance() if self.status == "waiting" else self

    def fork(
        self,
        checkpoint: Checkpoint | int,
        *,
        update: dict[str, Any] | None = None,
        replace: dict[str, Any] | None = None,
        model: Turns | None = None,
    ) -> "Thread":
        """A new thread from a checkpoint. The script goes on from where it stood there."""
        id = checkpoint.id if isinstance(checkpoint, Checkpoint) else checkpoint
        if id not in (each.id for each in self.checkpoints):
            raise NotFound(f"This thread has no checkpoint {id}.")
        store, script = self._store, self._model
        past = {name: min(cut, id) for name, cut in store.past.items()} | {self.id: id}
        if isinstance(script, Script):
            calls = [c for c in store.family.calls.values() if c.kind == "model"]
            script = Script(script.turns, sum(c.attempts for c in calls if c.on_branch("", past)))
        fork = Thread(
            self._graph,
            store.family,
            past,
            script,
            dataclasses.replace(self._desk.in_force, grants=()),
        )
        fork._store.definitions = dict(store.definitions)
        for name in ("secrets", "context", "given_secrets"):
            setattr(fork._store.thread, name, copy.deepcopy(getattr(store.thread, name)))
        source = MemoryStore(store.family, store.family.owners[id], {})
        with store.files.in_use():
            at = store.checkpoint(id)
            history_edits.fork(fork._store, source, self._graph, at, update, replace)
        return fork._advance(model)

    def _advance(self, model: Turns | None = None) -> "Thread":
        if model is not None:
            self._model = model if callable(model) else Script(model)
        while True:
            work = ThreadWork(self._store, self._desk, _Models(self))
            work.park(run_thread(self._graph, work))
            work.flush()
            outcome = self._store.outcome
            # The time-out of a `wait_for` is not skipped, or no test could send its signal.
            delayed = any(wait.kind in ("delay", "sleep") for wait in work.waits.values())
            if outcome.wake_at is None or not delayed or self._desk.in_force.halt_reason:
                return self._end(outcome.status, outcome.message)
            self._store.sleep(outcome.wake_at - self._store.now())

    def _cancel(self, message: str, told_to_model: str) -> "Thread":
        history_edits.abandon(self._store, self._graph, told_to_model)
        work = ThreadWork(self._store, self._desk, _Models(self))
        run_cancel_hooks(self._graph, work, self._store.thread.head, message)
        return self._end("cancelled", message)

    def _end(self, status: str, message: str) -> "Thread":
        message = "" if status == "waiting" else message
        self.status, self.error = status, self._store.thread.secrets.mask(message) or None
        for each in self.pending if status not in ("waiting", "queued") else ():
            each._request.status = "cancelled"
        return self


class _Models:
    default = DEFAULT_MODEL

    def __init__(self, thread: Thread) -> None:
        self._thread = thread

    def answer(self, prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
        self._thread.prompts.append(prompt)
        return self._thread._model(prompt, on_text)

    def on_text(self, text: str, offset: int, node: str, call: str = "") -> None:
        pass


class Pending:
    """A request, as a reviewer would see it."""

    def __init__(self, thread: Thread, raised: RaisedCard) -> None:
        self._thread, self._request, self._call = thread, raised.request, raised.call
        self._notes = raised.notes
        card, terms = self._card, self._terms = raised.card, raised.terms
        self.approvals, self.role, self.needs_reason = (
            terms.approvals,
            terms.role or "reviewer",
            terms.needs_reason,
        )
        mask = thread._store.thread.secrets.mask
        routing = raised.routing
        self.kind, self.tool, self.node = card.kind, card.tool, card.node
        self.risk, self.priority = routing.risk or card.risk, routing.priority
        self.assigned, self.escalate_after = list(routing.assign), routing.escalate_after
        self.arguments, self.details = mask(card.arguments), mask(card.details)
        self.question, self.options = mask(card.question), mask(list(card.options))
        self.mode, self.offers, self.note = card.mode, list(card.offers), mask(card.note)
        self.to = "starter" if card.source == ASK_STARTER else "reviewers"
        self.takes_note = card.takes_note
        self.effects = [{"kind": e["kind"], "target": e["target"]} for e in card.effects]
        self.scopes = [{"id": s.id, "label": s.label} for s in scopes_of(card) if s.id]

    def __repr__(self) -> str:
        return f"<Pending {self.kind} {self.tool} {self.arguments}>"

    def allow_once(
        self,
        arguments: dict[str, Any] | None = None,
        *,
        by: str = "reviewer",
        role: str = "reviewer",
        reason: str = "",
        note: str = "",
    ) -> Thread:
        """`by`, `role` and `reason` are for a rule that asks for more than one reviewer's click.

        `note` goes to the model with the call's result.
        """
        return self._decide("allow_once", reason, arguments, by=by, role=role, note=note)

    def allow_session(self, scope: str | None = None, *, note: str = "") -> Thread:
        """`scope` is the id of one of `scopes`."""
        return self._decide("allow_session", scope=scope, note=note)

    def deny(self, reason: str = "", *, stop: bool = False) -> Thread:
        """With `stop`, the thread is cancelled too."""
        return self._decide("deny", reason, stop=stop)

    def answer(self, answer: Any = None) -> Thread:
        return self._decide("answer", answer=answer)

    def edit_state(
        self, *, update: dict[str, Any] | None = None, replace: dict[str, Any] | None = None
    ) -> None:
        """Change the state at a breakpoint. The thread waits on until it is allowed."""
        if self.kind != "breakpoint" or self._request.status != "pending":
            raise Conflict("State can be changed only at a breakpoint.")
        store = self._thread._store
        breakpoint_call = store.family.calls[self._call.id]
        with store.files.in_use():
            history_edits.edit(store, self._thread._graph, breakpoint_call, update, replace)

    def _decide(
        self,
        decision: str,
        reason: str = "",
        arguments: Any = None,
        answer: Any = None,
        by: str = "reviewer",
        role: str = "reviewer",
        scope: str | None = None,
        note: str = "",
        stop: bool = False,
    ) -> Thread:
        thread, request = self._thread, self._request
        card, terms, desk = self._card, self._terms, thread._desk
        if role not in ROLES:
            raise Invalid(f"There is no role {role!r}. {suggest(role, ROLES)}")
        if problem := role_problem(terms, role, decision):
            raise Forbidden(problem)
        if request.status != "pending":
            raise Conflict(f"This request is already {request.status}.")
        decision, chosen = read_scope(card, decision, scope)
        check_decision(card, terms, decision, reason, arguments, answer)
        check_stop(decision, stop, can_stop=True)
        note, secrets = read_note(card, decision, reason, note), thread._store.thread.secrets
        edited = read_edit(card, chosen, arguments, card.arguments, secrets)
        voter = Approver(by, role, bool(reason.strip()))
        request.status, request.approvers = count_vote(
            terms, request.approvers, voter, decision, edited=edited is not None
        )
        self._notes.append((by, secrets.mask(note)))
        if request.status == "pending":
            return thread
        request.author = Actor("person", by, by)
        request.reason, request.answer, request.edited = reason, answer, edited
        if decision.startswith("allow"):
            request.note_to_agent = joined_notes(self._notes)
        if stop:
            return thread._cancel(*stopped_by(by, card.tool, reason))
        if chosen:
            author = Actor("grant", request.id, f"{by}'s session grant")
            grant = Grant.stored(author, chosen.keys, chosen.effects)
            grants = (*desk.in_force.grants, grant)
            desk.in_force = dataclasses.replace(desk.in_force, grants=grants)
            for other in thread.pending:
                if other._card.scope and grant.settles(other._card.keys, other._card.effects):
                    other._request.status, other._request.author = "allowed", author
        return thread._advance()
