"""Runs a hosted graph until it ends or must wait."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast
from weakref import WeakSet

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl
from langgraph.types import Command, Interrupt

from reviewhub.integrations.langgraph import graphs, history_edits
from reviewhub.integrations.langgraph.asking import Asking
from reviewhub.integrations.langgraph.calls import Offering
from reviewhub.integrations.langgraph.checkpoint_copies import Level, Mirror, link_of
from reviewhub.integrations.langgraph.runner_thread import Relay
from reviewhub.integrations.langgraph.saver import DjangoSaver, address, forget
from reviewhub.integrations.langgraph.tool_node import HELD, guarded
from reviewhub.runtime.basics.errors import Failure, Pause, describe
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.execution import attempts
from reviewhub.runtime.execution.asking import wait_for_person
from reviewhub.runtime.execution.engine import BREAKPOINT
from reviewhub.runtime.execution.work import Run
from reviewhub.runtime.gate.cards import Card
from reviewhub.threads.store import ThreadStore

T = TypeVar("T")

_INTERRUPT, _RESUME, _ERROR = "__interrupt__", "__resume__", "__error__"
_MOST_OFFERS = 3  # of the same answers at the same checkpoint
_only_sync: WeakSet[graphs.Graph] = WeakSet()


class HostedSaver(DjangoSaver):
    """Writes only while the thread is still this runner's, and mirrors in the same commit."""

    def __init__(self, host: "Host") -> None:
        super().__init__()
        self.host, self.owner_id = host, host.store.row.pk

    def _read(self, work: Callable[[], T]) -> T:
        def errand() -> T:
            with self.host.store.guard():
                return work()

        return self.host.relay.call(errand)

    def _write(self, work: Callable[[], T]) -> T:
        def errand() -> T:
            with self.host.run.writing():
                return work()

        return self.host.relay.call(errand)

    async def _soon(self, method: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        return await asyncio.to_thread(method, *args, **kwargs)

    def _stored(self, saved: CheckpointTuple) -> None:
        host, run = self.host, self.host.run
        # A change of state is mirrored once all of it is made, so that a crash begins it afresh.
        ours = saved.config["configurable"]["thread_id"] == run.thread.id
        if ours and saved.metadata.get("source") != "update":
            host.mirror.add(saved)
            if run.thread.pause_requested or run.draining.is_set():
                host.control.request_drain()

    def _written(self, task_id: str, channels: Sequence[str]) -> None:
        if _RESUME in channels or _ERROR not in channels:
            self.host.asking.taken(task_id)


class Meter(BaseCallbackHandler):
    """Counts the tokens of every chat model that the graph calls."""

    def __init__(self, host: "Host") -> None:
        self.host = host

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for choices in filter(None, response.generations):
            if used := getattr(getattr(choices[0], "message", None), "usage_metadata", None):
                cache = used.get("input_token_details", {})
                cached = (cache.get(name) or 0 for name in ("cache_read", "cache_creation"))
                self._count(Usage(used["input_tokens"], used["output_tokens"], *cached))

    def _count(self, usage: Usage) -> None:
        def add() -> None:
            self.host.run.thread.usage += usage

        self.host.relay.call(add)


class Host:
    def __init__(self, source: graphs.Graph, run: Run) -> None:
        self.source, self.run, self.store = source, run, cast(ThreadStore, run.store)
        run.gate = Offering(run.gate)
        self.relay, self.control = Relay(), RunControl()
        self.saver = HostedSaver(self)
        self.graph = source.copy({"checkpointer": self.saver})
        self.mirror = Mirror(run, self.graph)
        self.asking = Asking(self.mirror)

    def to_end(self) -> None:
        offers: Counter[tuple[Any, ...]] = Counter()
        while True:
            input = self._make_moves()
            if input is None:
                for level in list(self.mirror.levels.values()):
                    self._hold(level)
                if not self.mirror.root.frame.head.next:
                    self.asking.gather()
                    self.asking.came_to_rest({"result": "The graph ran to its end."})
                    return
            if self.run.draining.is_set():
                raise Pause("Its runner is shutting down.", until=self.store.now())
            self.asking.gather()
            answers = self.asking.answers
            offers[offer := (self.run.thread.tip, *answers)] += bool(answers)
            if offers[offer] > _MOST_OFFERS:
                raise Failure("The graph does not take the answer to its interrupt.")
            self._go(input if input is not None else Command(resume=answers) if answers else None)

    def _make_moves(self) -> Any:
        """Give the graph a person's changes. Returns their input, if that is all there is."""
        tip = self.store.checkpoint(self.run.thread.tip)
        link = link_of(tip)
        if not link.get("moves"):
            return None
        with self.run.writing():  # whatever an earlier try at this had stored
            forget(history_edits.saved_after(self.run.thread.id, link["last"]))
        input = self.relay.serve(lambda: history_edits.make(self.graph, self.run.thread.id, link))
        if input is None:
            self._catch_up(link["namespace"])
        return input

    def _catch_up(self, namespace: str) -> None:
        if saved := self.saver.get_tuple(address(self.run.thread.id, namespace)):
            with self.run.writing():
                self.mirror.add(saved, "route")

    def _hold(self, level: Level, why: str = "") -> None:
        """Checked here, since LangGraph passes a breakpoint whenever it is resumed at one."""
        held, head = level.calls.get(BREAKPOINT), level.frame.head
        why = held.arguments["why"] if held else why or self._reason_to_hold(level)
        if not why:
            return
        scope = level.scope(self.run)
        call = scope.entry(BREAKPOINT, "breakpoint", "", {"why": why})
        if call.status == "new":
            self.run.thread.pause_requested = False
        details = {"after": head.node, "next": [head.prefix + name for name in head.next]}
        about: Any = {"details": details, "node": scope.step.node, "note": why}
        card = Card("breakpoint", "breakpoint", ("allow_once", "deny"), **about)
        wait_for_person(scope, call, card)

    def _reason_to_hold(self, level: Level) -> str:
        head = level.frame.head
        upcoming = head.prefix + ", ".join(head.next)
        if graph := graphs.graph_in(self.graph, level.namespace):
            if _among(link_of(head)["ran"], graph.interrupt_after_nodes):
                return f"Stopped after {head.node}."
            if _among(head.next, graph.interrupt_before_nodes):
                return f"Stopped before {upcoming}."
        begun = any(c.kind == "graph" or "interrupt" in c.notes for c in level.calls.values())
        if head.next and self.run.thread.pause_requested and not begun:
            return f"Paused before {upcoming}."
        return ""

    def _go(self, input: Any) -> None:
        """Run the graph until it stops of itself, and enter what it stopped for."""
        self.control, tip = RunControl(), self.run.thread.tip
        self.run.flush()
        try:
            raised = self.relay.serve(lambda: self._invoke(input))
        except Exception as error:
            if self.source not in _only_sync and _needs_sync(error):
                _only_sync.add(self.source)
                self.asking.came_to_rest({"paused": True})
                return
            self.asking.came_to_rest({"error": attempts.storable(describe(error))})
            raise
        if input is not None and not isinstance(input, Command) and tip == self.run.thread.tip:
            self._catch_up("")  # it stopped before its first node, and has its input
        asked = {each.id: each for each in raised if each.id != HELD}
        if not self.mirror.root.frame.head.next:
            self.asking.came_to_rest({"result": "The graph ran to its end."})
        elif asked:
            self.asking.came_to_rest({"result": "The graph ran to its next interrupt."})
            self._note(asked)
        else:
            self.asking.came_to_rest({"paused": True})
            if not raised and not self.control.drain_requested:
                self._at_breakpoint()

    def _invoke(self, input: Any) -> list[Interrupt[Any]]:
        config = {**address(self.run.thread.id), "callbacks": [Meter(self)]}
        options: Any = {"stream_mode": "updates", "durability": "sync", "control": self.control}
        raised: list[Interrupt[Any]] = []

        def see(update: Any) -> None:
            raised.extend(update.get(_INTERRUPT, ()) if isinstance(update, dict) else ())

        async def stream() -> None:
            async for update in self.graph.astream(input, config, **options):  # type: ignore[call-overload]
                see(update)

        try:
            with guarded(self), suppress(GraphDrained):
                if self.source in _only_sync:
                    for update in self.graph.stream(input, config, **options):  # type: ignore[call-overload]
                        see(update)
                else:
                    asyncio.run(stream())
        except (SystemExit, asyncio.CancelledError) as error:
            raise RuntimeError(f"it raised {error!r}") from error
        finally:
            self.store.release(exiting=True)
        return raised

    def _note(self, asked: dict[str, Interrupt[Any]]) -> None:
        if asked.keys() & self.asking.answers.keys():
            raise Failure("The graph was given an answer and raised the same interrupt again.")
        thread = self.run.thread.id
        names = {task.id: task.name for task in self.graph.get_state(address(thread)).tasks}
        # Innermost first: each enclosing task stores a subgraph's interrupt as its own too.
        for level in reversed(list(self.mirror.levels.values())):
            saved = self.saver.get_tuple(address(thread, level.namespace))
            for task, channel, value in (saved.pending_writes or ()) if saved else ():
                for each in value if channel == _INTERRUPT else ():
                    if interrupt := asked.pop(each.id, None):
                        node = names.get(task) or ", ".join(level.frame.head.next)
                        self.asking.note(level, task, node, interrupt)
        if asked:
            raise Failure("An interrupt was raised in a graph that keeps no checkpoints here.")

    def _at_breakpoint(self) -> None:
        """One in a graph that a node's own code invoked is known only once it has stopped there."""
        levels = list(self.mirror.levels.values())
        if not any(BREAKPOINT not in each.calls and self._reason_to_hold(each) for each in levels):
            level = next((each for each in reversed(levels) if each.frame.head.next), levels[-1])
            if BREAKPOINT in level.calls:
                raise Failure("The graph stopped without an interrupt, and does not go on.")
            self._hold(level, f"Stopped after {level.frame.head.node}.")


def _among(names: list[str], marked: Any) -> bool:
    return any(name != "__start__" and (marked == "*" or name in marked) for name in names)


def _needs_sync(error: Exception) -> bool:
    """Graphs run async, which takes both kinds of node, unless their middleware cannot."""
    return isinstance(error, NotImplementedError) and "Asynchronous implementation" in str(error)
