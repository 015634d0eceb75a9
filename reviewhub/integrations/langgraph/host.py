"""Runs a hosted graph until it ends or must wait."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakSet

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl, Runtime
from langgraph.types import Command, Interrupt

from reviewhub.integrations.langgraph import graphs, history_edits, unsaved_subgraphs
from reviewhub.integrations.langgraph.asking import InterruptDesk
from reviewhub.integrations.langgraph.checkpoint_copies import (
    UNAPPLIED,
    CheckpointCopier,
    RunningGraph,
    link_of,
)
from reviewhub.integrations.langgraph.context import as_configurable, as_context
from reviewhub.integrations.langgraph.long_results import cut_for_models
from reviewhub.integrations.langgraph.model_calls import ModelWatcher
from reviewhub.integrations.langgraph.node_calls import HELD, GatedNodeCall
from reviewhub.integrations.langgraph.runner_thread import RunnerThread
from reviewhub.integrations.langgraph.saved_rows import forget
from reviewhub.integrations.langgraph.saver import DjangoSaver, address
from reviewhub.integrations.langgraph.store import TeamStore
from reviewhub.integrations.langgraph.tool_node import intercepted, prove_wrapped
from reviewhub.runner.interruptions import watched
from reviewhub.runtime.basics import codec, event_loop
from reviewhub.runtime.basics.errors import Failure, describe
from reviewhub.runtime.execution import attempts
from reviewhub.runtime.execution.breakpoints import BREAKPOINT, stop_at_breakpoint
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.threads.store import ThreadStore

T = TypeVar("T")

_INTERRUPT, _RESUME, _ERROR = "__interrupt__", "__resume__", "__error__"
_OWN_METADATA = {"source", "step", "parents", "counters_since_delta_snapshot"}
_RUNTIME = "__pregel_runtime"  # where in a config LangGraph looks for the context and the store
_TAKES_AN_ANSWER = re.compile("[0-9a-f]{32}")  # the ids that LangGraph can be resumed by
_MOST_OFFERS = 3  # of the same answers at the same checkpoint
_only_sync: WeakSet[graphs.Graph] = WeakSet()


class HostedSaver(DjangoSaver):
    """Writes only while the thread is still this runner's, and copies each checkpoint at once."""

    def __init__(self, host: "Host") -> None:
        super().__init__()
        self.host, self.owner_id = host, host.store.row.pk

    def _read(self, work: Callable[[], T]) -> T:
        def job() -> T:
            with self.host.store.guard():
                return work()

        return self.host.runner_thread.call(job)

    def _write(self, work: Callable[[], T]) -> T:
        return self.host.runner_thread.commit(self.host.work, work)

    async def _soon(self, method: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        return await asyncio.to_thread(method, *args, **kwargs)

    def _metadata_to_store(self, config: Any, metadata: Any) -> Any:
        """Without the context, which LangGraph adds: its defaults may be long, or be keys."""
        left_out = self.host.configurable.keys() - _OWN_METADATA
        stored = super()._metadata_to_store(config, metadata)
        return {name: value for name, value in stored.items() if name not in left_out}

    def _stored(self, saved: CheckpointTuple) -> None:
        host, work = self.host, self.host.work
        # A person's change is copied only when it is complete, so that a crash starts it again.
        ours = saved.config["configurable"]["thread_id"] == work.thread.id
        if ours and saved.metadata.get("source") != "update":
            host.copier.add(saved)
            if work.thread.pause_requested or work.draining.is_set():
                host.control.request_drain()

    def _written(self, task_id: str, channels: Sequence[str]) -> None:
        if _RESUME in channels or _ERROR not in channels:
            self.host.asking.forget_answers(task_id)


class Host:
    def __init__(
        self, source: graphs.Graph, work: ThreadWork, runner_thread: RunnerThread, memory: TeamStore
    ) -> None:
        self.source, self.work, self.store = source, work, cast(ThreadStore, work.store)
        self.runner_thread, self.control = runner_thread, RunControl()
        self.context = as_context(source, work.thread.context)
        self.configurable = as_configurable(work.thread.context, self.context)
        self.saver = HostedSaver(self)
        # In strict mode, these are the classes of its own state. A copy of the graph forgets them.
        if own_classes := getattr(source, "_serde_allowlist", None):
            self.saver.serde = self.saver.with_allowlist(own_classes).serde
        store = memory if source.store is None else source.store
        copy = source.copy({"checkpointer": self.saver, "store": store})
        self.graph = copy.with_config(configurable=self.configurable)
        self.copier = CheckpointCopier(work, self.graph)
        self.asking = InterruptDesk(self.copier)

    def to_end(self) -> None:
        prove_wrapped()
        unsaved_subgraphs.allow()
        offers: Counter[tuple[Any, ...]] = Counter()
        while True:
            self.work.waits.clear()  # whatever still waits says so again below
            input = self._apply_changes()
            if input is None:
                for level in list(self.copier.levels.values()):
                    self._stop_at_breakpoint(level)
                if not self.copier.root.frame.head.next:
                    self.asking.collect_answers()
                    self.asking.conclude_resumes({"result": "The graph ran to its end."})
                    return
            if self.work.draining.is_set():
                raise self.work.pause(None, self.store.now(), "Its runner is shutting down.")
            self.asking.collect_answers()
            answers = self.asking.answers
            offers[offer := (self.work.thread.tip, *answers)] += bool(answers)
            if offers[offer] > _MOST_OFFERS:
                raise Failure("The graph does not take the answer to its interrupt.")
            self._run_graph(
                input if input is not None else Command(resume=answers) if answers else None
            )

    def _apply_changes(self) -> Any:
        """Give the graph a person's changes. Returns their input, if that is all there is."""
        tip = self.store.checkpoint(self.work.thread.tip)
        link = link_of(tip)
        if not link.get(UNAPPLIED):
            return None
        with self.work.transaction():  # whatever an earlier try at this had stored
            forget(history_edits.saved_after(self.work.thread.id, link["last"]))
        # A change runs the graph's routers, and LangGraph has no other way to give them a context.
        runtime = Runtime(context=self.context, store=self.graph.store)
        graph = self.graph.with_config(configurable={_RUNTIME: runtime})
        input = self.runner_thread.serve(
            lambda: history_edits.apply(graph, self.work.thread.id, link)
        )
        if input is None:
            self._copy_latest_checkpoint(link["namespace"])
        return input

    def _copy_latest_checkpoint(self, namespace: str) -> None:
        if saved := self.saver.get_tuple(address(self.work.thread.id, namespace)):
            with self.work.transaction():
                self.copier.add(saved, "route")

    def _stop_at_breakpoint(self, level: RunningGraph, why: str = "") -> None:
        """The hub keeps breakpoints itself, because LangGraph runs past one when it is resumed."""
        held = level.calls.get(BREAKPOINT)
        why = held.arguments["why"] if held else why or self._breakpoint_reason(level)
        if why:
            stop_at_breakpoint(level.caller(self.work), why)

    def _breakpoint_reason(self, level: RunningGraph) -> str:
        head = level.frame.head
        upcoming = head.prefix + ", ".join(head.next)
        if graph := graphs.graph_in(self.graph, level.namespace):
            if _among(link_of(head)["ran"], graph.interrupt_after_nodes):
                return f"Stopped after {head.node}."
            if _among(head.next, graph.interrupt_before_nodes):
                return f"Stopped before {upcoming}."
        begun = any(c.kind == "graph" or c.notes.interrupt for c in level.calls.values())
        if head.next and self.work.thread.pause_requested and not begun:
            return f"Paused before {upcoming}."
        return ""

    def _run_graph(self, input: Any) -> None:
        """Run the graph until it ends or is interrupted, and enter its interrupts in the ledger."""
        self.control, tip = RunControl(), self.work.thread.tip
        self.work.flush()
        try:
            raised = self.runner_thread.serve(lambda: self._invoke(input))
        except Exception as error:
            if self.source not in _only_sync and _needs_sync(error):
                _only_sync.add(self.source)
                self.asking.conclude_resumes({"paused": True})
                return
            self.asking.conclude_resumes({"error": attempts.storable(describe(error))})
            raise
        if input is not None and not isinstance(input, Command) and tip == self.work.thread.tip:
            self._copy_latest_checkpoint("")  # it stopped before its first node, and has its input
        asked = {each.id: each for each in raised if each.id != HELD}
        if not self.copier.root.frame.head.next:
            self.asking.conclude_resumes({"result": "The graph ran to its end."})
        elif asked:
            self.asking.conclude_resumes({"result": "The graph ran to its next interrupt."})
            self._enter_interrupts(asked)
        else:
            self.asking.conclude_resumes({"paused": True})
            if not raised and not self.control.drain_requested:
                self._at_breakpoint()

    def _invoke(self, input: Any) -> list[Interrupt[Any]]:
        watcher = ModelWatcher(self.copier, self.runner_thread)
        config = {**address(self.work.thread.id), "callbacks": [watcher]}
        options: Any = {"durability": "sync", "control": self.control, "context": self.context}
        options["stream_mode"] = ["updates", "messages"]  # the second makes its models stream
        raised: list[Interrupt[Any]] = []

        def see(event: Any) -> None:
            _, update = event
            raised.extend(update.get(_INTERRUPT, ()) if isinstance(update, dict) else ())

        async def stream() -> None:
            async for update in self.graph.astream(input, config, **options):  # type: ignore[call-overload]
                see(update)

        gated = partial(GatedNodeCall, self.asking, self.runner_thread, self.saver.serde)
        try:
            with (
                intercepted(gated, config),
                cut_for_models(),
                watched(self.store.row),
                suppress(GraphDrained),
            ):
                if self.source in _only_sync:
                    for update in self.graph.stream(input, config, **options):  # type: ignore[call-overload]
                        see(update)
                else:
                    event_loop.run(stream())
        except (SystemExit, asyncio.CancelledError) as error:
            raise RuntimeError(f"it raised {error!r}") from error
        finally:
            self.store.release(exiting=True)
        return raised

    def _enter_interrupts(self, asked: dict[str, Interrupt[Any]]) -> None:
        if asked.keys() & self.asking.answers.keys():
            raise Failure("The graph was given an answer and raised the same interrupt again.")
        thread = self.work.thread.id
        names = {task.id: task.name for task in self.graph.get_state(address(thread)).tasks}
        stops = []
        # Innermost first: each enclosing task stores a subgraph's interrupt as its own too.
        for level in reversed(list(self.copier.levels.values())):
            saved = self.saver.get_tuple(address(thread, level.namespace))
            for task, channel, value in (saved.pending_writes or ()) if saved else ():
                for each in value if channel == _INTERRUPT else ():
                    interrupt = asked.pop(each.id, None)
                    if interrupt and _TAKES_AN_ANSWER.fullmatch(interrupt.id):
                        node = names.get(task) or ", ".join(level.frame.head.next)
                        self.asking.enter_interrupt(level, task, node, interrupt)
                    elif interrupt:
                        stops.append((level, codec.as_text(codec.clean(interrupt.value))))
        if asked:
            raise Failure("An interrupt was raised in a graph that keeps no checkpoints here.")
        for level, said in stops[:1]:
            self._stop_for_node(level, said)

    def _stop_for_node(self, level: RunningGraph, said: str) -> None:
        """A `NodeInterrupt` takes no answer. A lead may edit the state, and its node runs again."""
        why = f"A node stopped the graph: {said}"
        if held := level.calls.get(BREAKPOINT):  # it was allowed, and the node has stopped again
            held.status, held.arguments, held.finished_after = "new", {"why": why}, None
        self._stop_at_breakpoint(level, why)

    def _at_breakpoint(self) -> None:
        """It stopped with no interrupt: at a breakpoint in a graph that a node's code invoked."""
        levels = list(self.copier.levels.values())
        if not any(
            BREAKPOINT not in each.calls and self._breakpoint_reason(each) for each in levels
        ):
            level = next((each for each in reversed(levels) if each.frame.head.next), levels[-1])
            if BREAKPOINT in level.calls:
                raise Failure("The graph stopped without an interrupt, and does not go on.")
            self._stop_at_breakpoint(level, f"Stopped after {level.frame.head.node}.")


def _among(names: list[str], marked: Any) -> bool:
    return any(name != "__start__" and (marked == "*" or name in marked) for name in names)


def _needs_sync(error: Exception) -> bool:
    """Graphs run async, which takes both kinds of node, unless their middleware cannot."""
    return isinstance(error, NotImplementedError) and "Asynchronous implementation" in str(error)
