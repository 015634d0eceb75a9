"""Runs a graph's nodes until it ends or must wait."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, describe
from reviewhub.runtime.definitions import executor
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.graph import START, Graph, Node
from reviewhub.runtime.definitions.hooks import Hook
from reviewhub.runtime.definitions.retry import delay_after
from reviewhub.runtime.execution import agent_loop, ledger, routing, subgraphs
from reviewhub.runtime.execution.bodies import from_body, run_body
from reviewhub.runtime.execution.breakpoints import (
    BREAKPOINT,
    STOPS_AGAIN,
    note_new_route,
    stop_at_breakpoint,
)
from reviewhub.runtime.execution.caller import Caller, Step
from reviewhub.runtime.execution.endings import (
    AFTER_FAILURE,
    ENDINGS,
    explain,
    outcome_of,
    tell_of_cancel,
    tell_of_failure,
)
from reviewhub.runtime.execution.hooks import fire_all
from reviewhub.runtime.execution.model_calls import compact
from reviewhub.runtime.execution.tool_calls import call_from_code
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.models import transcript
from reviewhub.runtime.storage.frames import Frame
from reviewhub.runtime.storage.records import Call, CheckpointKind, Outcome

_REROUTE = "reroute"  # the path in the ledger under which edges are followed again


def run_thread(graph: Graph, work: ThreadWork) -> Outcome:
    """Take a thread as far as it will go. Raises Detached if it is no longer ours."""
    with _executing(graph, work, work.thread.head) as outermost:
        try:
            outermost.to_end()
        except ENDINGS as ending:
            if not isinstance(ending, Pause | Stop | Denied):
                tell_of_failure(outermost.caller(), ending)
            return outcome_of(work, ending)
    return Outcome("done")


def run_cancel_hooks(graph: Graph, work: ThreadWork, checkpoint: int, why: str) -> None:
    """Tell the `on_stop` hooks that the thread was cancelled at this checkpoint."""
    with _executing(graph, work, checkpoint) as outermost:
        tell_of_cancel(outermost.caller(), why)


@contextmanager
def _executing(graph: Graph, work: ThreadWork, checkpoint: int) -> Iterator["GraphExecutor"]:
    token = executor.current.set(executor.Executor(call_from_code, _invoke, compact))
    try:
        with work.store.files.in_use():
            frame = Frame(work.store, graph._schema, work.store.checkpoint(checkpoint))
            yield GraphExecutor(work, graph, frame, graph._hooks)
    finally:
        executor.current.reset(token)


class GraphExecutor:
    """Runs one graph or subgraph, from its newest checkpoint to its end."""

    def __init__(
        self,
        work: ThreadWork,
        graph: Graph,
        frame: Frame,
        hooks: list[Hook],
        outer: Caller | None = None,
        entry: Call | None = None,
    ) -> None:
        self.work, self.graph, self.frame, self.hooks = work, graph, frame, hooks
        # In a subgraph: the code that entered it, and the call that keeps its place.
        self.outer, self.entry = outer, entry
        self.calls: dict[str, Call] = work.store.calls(frame.head.id)

    def to_end(self) -> None:
        while True:
            head = self.frame.head
            held = self.calls.get(BREAKPOINT)
            undecided = held and held.request and held.request.status == "pending"
            # Ahead of the decision, so that its card can name the node that will really run.
            if undecided and head.kind == "edit" and self._reroute(held):
                continue
            if held:
                self._stop_at_breakpoint(held.arguments["why"])
            if head.kind in ("fork", "edit") and self._reroute():
                continue
            if held and held.arguments.get(STOPS_AGAIN):
                # The yes stays with the old checkpoint, so the new node's own breakpoint will ask.
                self._commit("route", self.caller(), next=head.next)
                continue
            if not held and (why := self._breakpoint_reason()):
                self._stop_at_breakpoint(why)
            if not head.next:
                return
            if self.work.draining.is_set() and self.caller().repeatable:
                raise self.work.pause(None, self.work.store.now(), "Its runner is shutting down.")
            if head.step >= self.graph._max_steps and head.next[0] != START:
                raise Failure(self.graph._limit_message())
            if self.outer:
                self.outer.check_siblings()
            self._step(head.next[0])

    def caller(self, node: str | None = None) -> Caller:
        head = self.frame.head
        node = node or next(iter(head.next), None)
        path = head.prefix + node if node else head.node
        step = Step(self.work, self.graph, self.frame, path, self.hooks, self.calls, self.outer)
        return Caller(step, repeatable=self.outer.repeatable if self.outer else True)

    def _begun(self) -> bool:
        """Whether the next node has made any call."""
        return any(
            not path.startswith((BREAKPOINT, _REROUTE, AFTER_FAILURE)) for path in self.calls
        )

    def _stops_after(self) -> bool:
        head = self.frame.head
        last = head.node.removeprefix(head.prefix)
        return head.kind in ("node", "fork") and last in self.graph._interrupt_after

    def _breakpoint_reason(self) -> str:
        head, graph = self.frame.head, self.graph
        if self._begun():
            return ""
        if self._stops_after():
            return f"Stopped after {head.node}."
        if head.next and head.next[0] in graph._interrupt_before:
            return f"Stopped before {head.prefix}{head.next[0]}."
        if head.next and self.work.thread.pause_requested and self.caller().repeatable:
            return f"Paused before {head.prefix}{head.next[0]}."
        return ""

    def _stop_at_breakpoint(self, why: str) -> None:
        caller = self.caller()
        try:
            stop_at_breakpoint(caller, why)
        except Denied as denial:
            # Not left as a denial, which a tool around this graph would take for its own result.
            stop = Stop(str(denial))
            self.work.origin(stop).author = self.work.origin(denial).author
            if self.outer is None:
                self._stopped(caller, stop)
            raise stop from None

    def _reroute(self, held: Call | None = None) -> bool:
        """Follow the last node's edges again, now that a person has changed the state."""
        head = self.frame.head
        plan = codec.decode(head.change).get("reroute")
        if plan is None or self._begun():
            return False
        caller = self.caller(plan["from"])
        caller.path = _REROUTE  # apart from the calls of the next node's own router
        names = routing.next_nodes(caller, plan["from"], plan["keep"], None, ending=False)
        if names == head.next:
            return False
        if held:
            note_new_route(held, head.next, names, self.graph._interrupt_before)
        self._commit("route", caller, held, next=names)
        return True

    def _step(self, name: str) -> None:
        node = Node() if name == START else self.graph._nodes.get(name)
        if node is None:
            raise Failure(
                f"The node {name!r} is no longer in {self.graph.name}. "
                "Put it back and retry, or cancel the thread."
            )
        while True:
            caller = self.caller(name)
            if tries := self.calls.get("retry"):
                caller.wait_to_retry(tries, tries.result)
            try:
                self._attempt(caller, name, node)
                return
            except (Stop, Denied) as stop:
                if self.outer is None:
                    self._stopped(caller, stop)
                raise
            except Exception as error:
                origin = self.work.origin(error)
                origin.node = origin.node or caller.node
                if not self._will_retry(caller, node, error):
                    raise

    def _attempt(self, caller: Caller, name: str, node: Node) -> None:
        head, chosen = self.frame.head, None
        if name != START:
            fire_all("before_node", caller)
            if isinstance(self.graph, Agent) and node.builtin == "model":
                chosen = agent_loop.model_node(caller, self.graph)
            elif isinstance(self.graph, Agent) and node.builtin == "tools":
                chosen = agent_loop.tools_node(caller, self.graph)
            elif node.graph:
                entry = caller.entry("0", "graph", node.graph.name, {})
                subgraphs.run(caller, entry, node.graph, None, _to_end)
            elif fn := node.fn:
                state = routing.own_state(caller)
                caller.write(run_body(caller, lambda: fn(state, Context(caller))))
            fire_all("after_node", caller)
        names = routing.next_nodes(caller, name, head.next[1:], chosen)
        kind: CheckpointKind = "route" if name == START else "node"
        self._commit(
            kind, caller, node=caller.step.node, next=names, step=head.step + (name != START)
        )

    def _will_retry(self, caller: Caller, node: Node, error: Exception) -> bool:
        if node.retry is None:
            return False
        tries = caller.entry("retry", "retry", "", {})
        tries.attempts += 1
        delay = delay_after(node.retry, error, tries.attempts)
        self.work.save(tries)
        if delay is None:
            tries.attempts, tries.notes.retry_at = 0, 0  # a person's retry starts the count again
            return False
        tries.result = codec.clean_text(f"{explain(self.work, error)}. It will be tried again.")
        tries.notes.retry_at = self.work.store.now() + delay
        ledger.reopen_causes(self.work, error)
        return True

    def _stopped(self, caller: Caller, stop: Stop | Denied) -> None:
        """Run the on_stop hooks, and give an agent's open calls their results."""
        last = Caller(caller.step)
        if isinstance(self.graph, Agent):
            uses = transcript.open_calls(self.frame.last_turn())
            last.updates = transcript.closing_writes(uses, self.calls, "The thread was stopped.")
        with suppress(Stop, Denied):  # it is stopping already
            fire_all("on_stop", last, tag=".stopped", stopped=describe(stop))
        self._commit("close", last, node=caller.step.node, next=[])

    def _commit(
        self, kind: CheckpointKind, caller: Caller, held: Call | None = None, **fields: Any
    ) -> None:
        """`held` is a breakpoint that stays in force, at the new checkpoint."""
        self.graph._check_writes(caller.updates)
        state = caller.state
        change = self.frame.change_for(caller.updates, state)
        checkpoint = self.frame.draft(kind, change, state, **fields)
        if held:
            del self.calls[BREAKPOINT]
        self._cancel_unfinished(self.calls)
        with self.work.transaction(checkpoint):
            self.frame.append(checkpoint, state)
            if held:
                held.checkpoint = checkpoint.id
                self.work.save(held)
            if self.entry:
                self.entry.notes.head = checkpoint.id
                self.work.save(self.entry)
            if kind == "node" and not (self.outer or checkpoint.next or self._stops_after()):
                self.work.park(Outcome("done"))  # with its last checkpoint, to save a commit
        self.calls = {BREAKPOINT: held} if held else {}

    def _cancel_unfinished(self, calls: dict[str, Call]) -> None:
        """Cancel the calls that a node leaves unfinished, in its unfinished subgraphs too."""
        heads = [c.notes.head for c in calls.values() if c.notes.head and c.status != "done"]
        if heads and calls is self.calls:
            self.work.flush()  # their entries are about to be read back
        for head in heads:
            self._cancel_unfinished(self.work.store.calls(head))
        for call in calls.values():
            self.work.withdraw(call, "Its node went on without it.")
            if not call.finished and call.status != "unknown":
                self.work.finish(call, "cancelled", call.result)


def _to_end(outer: Caller, entry: Call, graph: Graph, frame: Frame, hooks: list[Hook]) -> None:
    GraphExecutor(outer.work, graph, frame, hooks, outer, entry).to_end()


def _invoke(graph: Graph, input: Any) -> dict[str, Any]:
    return from_body(
        f"{graph.name}.invoke",
        lambda caller, path: subgraphs.invoke(caller, path, graph, input, _to_end),
    )
