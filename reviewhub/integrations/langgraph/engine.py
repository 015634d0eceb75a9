"""The hub's engine for LangGraph graphs. See `runner.engines.Engine`."""

import contextvars
import re
from contextlib import ExitStack
from functools import partial
from typing import Any, cast

from reviewhub.integrations.langgraph import factories, graphs, history_edits, secret_parameters
from reviewhub.integrations.langgraph.context import as_configurable, as_context
from reviewhub.integrations.langgraph.factories import Target
from reviewhub.integrations.langgraph.host import Host
from reviewhub.integrations.langgraph.runner_thread import RunnerThread
from reviewhub.integrations.langgraph.store import TeamStore
from reviewhub.runtime.basics.errors import Denied, Stop
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.execution.endings import ENDINGS, outcome_of
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Call, Checkpoint, Outcome
from reviewhub.threads.store import ThreadStore


class LangGraph:
    def takes_text(self, agent: Offered) -> bool:
        sample = factories.sample_of(agent.target)
        return sample is not None and graphs.takes_text(sample)

    def takes_secrets(self, agent: Offered, context: dict[str, Any]) -> bool:
        return secret_parameters.any_in(agent, factories.graph_for(agent.target, context))

    def outline(self, agent: Offered) -> dict[str, Any]:
        sample = factories.sample_of(agent.target)
        unknown = {"name": agent.name, "nodes": [], "edges": []}
        return graphs.outline(sample, agent.name) if sample else unknown

    def start(self, agent: Offered, store: ThreadStore, input: Any) -> None:
        graph = factories.graph_for(agent.target, store.thread.context)
        as_context(graph, store.thread.context)  # so that one that does not fit is refused now
        history_edits.start(store, graph, input)

    def run(self, target: Target, work: ThreadWork) -> Outcome:
        try:
            _to_end(target, work)
        except ENDINGS as ending:
            if isinstance(ending, Stop | Denied):
                work.flush()
                with work.transaction():
                    history_edits.abandon(cast(ThreadStore, work.store), "The thread was stopped.")
            work.origin(ending).node = _failed_node(ending)
            return outcome_of(work, ending)
        return Outcome("done")

    def abandon(self, store: ThreadStore, target: Target, why: str) -> None:
        history_edits.abandon(store, why)

    def fork(
        self,
        store: ThreadStore,
        source: ThreadStore,
        target: Target,
        at: Checkpoint,
        update: Any,
        replace: Any,
    ) -> None:
        graph = factories.graph_for(target, store.thread.context)
        history_edits.fork(store, source, graph, at, update, replace)

    def edit(
        self, store: ThreadStore, target: Target, breakpoint_call: Call, update: Any, replace: Any
    ) -> bool:
        graph = factories.graph_for(target, store.thread.context)
        return history_edits.edit(store, graph, breakpoint_call, update, replace)


def _to_end(target: Target, work: ThreadWork) -> None:
    """Returns if the graph has ended. Otherwise it raises, as `Host.to_end` does."""
    runner_thread, given = RunnerThread(), work.thread.context
    row = cast(ThreadStore, work.store).row
    memory = TeamStore(row.team_id, partial(runner_thread.commit, work), row.pk)
    if not isinstance(target, factories.Factory):
        return Host(target, work, runner_thread, memory).to_end()
    context = as_context(target.sample_for(given), given)
    configurable = {**as_configurable(given, context), "thread_id": work.thread.id}
    made, stack = target.for_run(configurable, context, memory), ExitStack()
    # The factory may set context variables for the run, as tracers do, and must reset them there.
    variables = contextvars.copy_context()
    # It is served on the way in and out, because it may use the store.
    graph = runner_thread.serve(partial(variables.run, stack.enter_context, made))
    try:
        variables.run(Host(graph, work, runner_thread, memory).to_end)
    finally:
        runner_thread.serve(partial(variables.run, stack.close))


def _failed_node(error: BaseException) -> str:
    """LangGraph adds a note to an error for each task that it leaves, innermost first."""
    names = re.findall(r"During task with name '(.+?)'", "".join(getattr(error, "__notes__", ())))
    return "/".join(reversed(dict.fromkeys(names)))
