"""Runs a graph's nodes until it ends or must wait."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER, Actor
from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, describe, origin
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.graph import START, Graph, Node
from reviewhub.runtime.definitions.retry import delay_after
from reviewhub.runtime.execution import ledger, routing
from reviewhub.runtime.execution.asking import wait_for_person
from reviewhub.runtime.execution.bodies import run_body
from reviewhub.runtime.execution.caller import Scope, Step
from reviewhub.runtime.execution.hooks import Hook, HookFailed, fire_all
from reviewhub.runtime.execution.work import Run
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import ModelError
from reviewhub.runtime.storage.frames import Frame
from reviewhub.runtime.storage.records import Call, CheckpointKind

BREAKPOINT = "breakpoint"  # its path in the ledger
_REROUTE = "reroute"  # the path under which edges are followed again
_FAILED_NODE = "_reviewhub_node"


@dataclass(frozen=True)
class Outcome:
    """Where a thread stands once the runtime can do no more for it."""

    status: Literal["done", "waiting", "queued", "failed", "cancelled"]
    message: str = ""
    wake_at: float | None = None
    author: Actor = RUNNER


def run_thread(graph: Graph, run: Run) -> Outcome:
    """Take a thread as far as it will go. Raises Detached if it is no longer ours."""
    store = run.store
    try:
        frame = Frame(store, graph._schema, store.checkpoint(run.thread.head))
        Walk(run, graph, frame, graph._hooks).to_end()
        outcome = Outcome("done")
    except Pause as pause:
        outcome = Outcome("waiting" if pause.for_person else "queued", pause.note, pause.until)
    except (Stop, Denied) as stop:
        outcome = Outcome("cancelled", describe(stop), author=stop._by or RUNNER)
    except Failure as failure:
        outcome = Outcome("failed", str(failure))
    except Exception as error:
        if not isinstance(error, ModelError):
            run.log_failure("The thread", error)
        ledger.reopen(run, error)
        outcome = Outcome("failed", explain(error))
    return outcome


def explain(error: Exception) -> str:
    """A node's failure, with the node's name and the author's line."""
    if isinstance(error, ModelError | HookFailed):
        return str(error)
    node, place = getattr(error, _FAILED_NODE, None), origin(error)
    start = f"The node {node!r} failed: " if node else ""
    return f"{start}{describe(error)}{f' ({place})' if place else ''}"


class Walk:
    """One graph, from its frame's head to its end."""

    def __init__(
        self, run: Run, graph: Graph, frame: Frame, hooks: list[Hook], outer: Scope | None = None
    ) -> None:
        self.run, self.graph, self.frame, self.hooks, self.outer = run, graph, frame, hooks, outer
        self.entry: Call | None = None  # in a subgraph: the call that keeps its place
        self.calls: dict[str, Call] = run.store.calls(frame.head.id)

    def to_end(self) -> None:
        while True:
            head = self.frame.head
            held = BREAKPOINT in self.calls
            if held:
                self._hold(self.calls[BREAKPOINT].arguments["why"])
            if head.kind in ("fork", "edit") and self._reroute():
                continue
            if not held and (why := self._reason_to_hold()):
                self._hold(why)
            if not head.next:
                return
            if self.run.draining.is_set() and self._scope().repeatable:
                raise Pause("Its runner is shutting down.", until=self.run.store.now())
            if head.step >= self.graph._max_steps and head.next[0] != START:
                raise Failure(self.graph._limit_message())
            self._step(head.next[0])

    def _scope(self, node: str | None = None) -> Scope:
        head = self.frame.head
        node = node or next(iter(head.next), None)
        path = head.prefix + node if node else head.node
        step = Step(self.run, self.graph, self.frame, path, self.hooks, self.calls, self.outer)
        return Scope(step, repeatable=self.outer.repeatable if self.outer else True)

    def _begun(self) -> bool:
        """Whether the next node has made any call."""
        return any(not path.startswith((BREAKPOINT, _REROUTE)) for path in self.calls)

    def _stops_after(self) -> bool:
        head = self.frame.head
        last = head.node.removeprefix(head.prefix)
        return head.kind in ("node", "fork") and last in self.graph._interrupt_after

    def _reason_to_hold(self) -> str:
        head, graph = self.frame.head, self.graph
        if self._begun():
            return ""
        if self._stops_after():
            return f"Stopped after {head.node}."
        if head.next and head.next[0] in graph._interrupt_before:
            return f"Stopped before {head.prefix}{head.next[0]}."
        if head.next and self.run.thread.pause_requested and self._scope().repeatable:
            return f"Paused before {head.prefix}{head.next[0]}."
        return ""

    def _hold(self, why: str) -> None:
        scope, head = self._scope(), self.frame.head
        details = {"after": head.node, "next": [head.prefix + name for name in head.next]}
        offers = ("allow_once", "deny")
        card = Card(
            "breakpoint", "breakpoint", offers, details=details, node=scope.step.node, note=why
        )
        call = scope.entry(BREAKPOINT, "breakpoint", "", {"why": why})
        if call.status == "new":
            self.run.thread.pause_requested = False
        try:
            wait_for_person(scope, call, card)
        except Denied as denial:
            # Not left as a denial, which a tool around this graph would take for its own result.
            stop = Stop(str(denial))
            stop._by = denial._by
            if self.outer is None:
                self._stopped(scope, stop)
            raise stop from None

    def _reroute(self) -> bool:
        """Follow the last node's edges again, now that a person has changed the state."""
        head = self.frame.head
        plan = codec.decode(head.change).get("reroute")
        if plan is None or self._begun():
            return False
        scope = self._scope(plan["from"])
        scope.path = _REROUTE  # apart from the calls of the next node's own router
        names = routing.next_nodes(scope, plan["from"], plan["keep"], None, ending=False)
        if names == head.next:
            return False
        self._commit("route", scope, next=names)
        return True

    def _step(self, name: str) -> None:
        node = Node() if name == START else self.graph._nodes.get(name)
        if node is None:
            raise Failure(
                f"The node {name!r} is no longer in {self.graph.name}. "
                "Put it back and retry, or cancel the thread."
            )
        while True:
            scope = self._scope(name)
            if (tries := self.calls.get("retry")) and "retry_at" in tries.notes:
                scope.wait_until(tries.notes["retry_at"], tries.result)
            try:
                self._attempt(scope, name, node)
                return
            except (Stop, Denied) as stop:
                if self.outer is None:
                    self._stopped(scope, stop)
                raise
            except Exception as error:
                if not hasattr(error, _FAILED_NODE):
                    setattr(error, _FAILED_NODE, scope.step.node)
                if not self._will_retry(scope, node, error):
                    raise

    def _attempt(self, scope: Scope, name: str, node: Node) -> None:
        head, chosen = self.frame.head, None
        if name != START:
            fire_all("before_node", scope)
            if node.builtin:
                chosen = node.builtin(scope)
            elif node.graph:
                from reviewhub.runtime.execution.subgraphs import run_mounted

                run_mounted(scope, node.graph)
            elif fn := node.fn:
                state = routing.own_state(scope)
                scope.write(run_body(scope, lambda: fn(state, Context(scope))))
            fire_all("after_node", scope)
        names = routing.next_nodes(scope, name, head.next[1:], chosen)
        kind: CheckpointKind = "route" if name == START else "node"
        self._commit(
            kind, scope, node=scope.step.node, next=names, step=head.step + (name != START)
        )

    def _will_retry(self, scope: Scope, node: Node, error: Exception) -> bool:
        if node.retry is None:
            return False
        tries = scope.entry("retry", "retry", "", {})
        tries.attempts += 1
        delay = delay_after(node.retry, error, tries.attempts)
        self.run.save(tries)
        if delay is None:
            tries.attempts, tries.notes = 0, {}  # a person's retry starts the count again
            return False
        tries.result = codec.clean_text(f"{explain(error)}. It will be tried again.")
        tries.notes["retry_at"] = self.run.store.now() + delay
        ledger.reopen(self.run, error)
        return True

    def _stopped(self, scope: Scope, stop: Stop | Denied) -> None:
        """Give the last word to the on_stop hooks, and results to an agent's open calls."""
        last = Scope(scope.step)
        if isinstance(self.graph, Agent):
            uses = transcript.open_calls(self.frame.last_turn())
            last.updates = transcript.closing_writes(uses, self.calls, "The thread was stopped.")
        with suppress(Stop, Denied):  # it is stopping already
            fire_all("on_stop", last, tag=".stopped", stopped=describe(stop))
        self._commit("close", last, node=scope.step.node, next=[])

    def _commit(self, kind: CheckpointKind, scope: Scope, **fields: Any) -> None:
        self.graph._check_writes(scope.updates)
        state = scope.state
        change = self.frame.change_for(scope.updates, state)
        checkpoint = self.frame.draft(kind, change, state, **fields)
        self._leave(self.calls)
        with self.run.writing(checkpoint):
            self.frame.append(checkpoint, state)
            if self.entry:
                self.entry.notes["head"] = checkpoint.id
                self.run.save(self.entry)
            if kind == "node" and not (self.outer or checkpoint.next or self._stops_after()):
                self.run.done()
        self.calls = {}

    def _leave(self, calls: dict[str, Call]) -> None:
        """Close what a node leaves open, down through the subgraphs that stopped short."""
        heads = [
            c.notes["head"] for c in calls.values() if "head" in c.notes and c.status != "done"
        ]
        if heads and calls is self.calls:
            self.run.flush()  # their entries are about to be read back
        for head in heads:
            self._leave(self.run.store.calls(head))
        for call in calls.values():
            self.run.withdraw(call, "Its node went on without it.")
            if not call.finished and call.status != "unknown":
                self.run.finish(call, "cancelled", call.result)
