"""What runs a thread. ReviewHub's own runtime is one engine, and hosted graphs have another."""

from typing import Any, Protocol
from weakref import WeakKeyDictionary

from django.conf import settings
from django.utils.module_loading import import_string

from reviewhub.runner.reachable import tools_of
from reviewhub.runtime.definitions import structure
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.agent_modules import AgentModules
from reviewhub.runtime.definitions.graph import Graph
from reviewhub.runtime.definitions.loader import OWN_ENGINES, Catalog, GraphFinder, Offered
from reviewhub.runtime.execution import history_edits
from reviewhub.runtime.execution.engine import run_thread
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Call, Checkpoint, Outcome
from reviewhub.threads.store import ThreadStore


class Engine(Protocol):
    """Only `run` may execute an author's nodes. The rest are called inside a transaction."""

    def takes_text(self, agent: Offered) -> bool:
        """Whether its input is text, as an agent's is, rather than an object."""

    def takes_secrets(self, agent: Offered, context: dict[str, Any]) -> bool:
        """Whether a tool that it could call has a secret parameter."""

    def outline(self, agent: Offered) -> dict[str, Any]:
        """See `runtime.definitions.structure.outline`."""

    def start(self, agent: Offered, store: ThreadStore, input: Any) -> None:
        """Take a thread's first or next input, as a checkpoint."""

    def run(self, target: Any, work: ThreadWork, /) -> Outcome: ...

    def abandon(self, store: ThreadStore, graph: Any, why: str, /) -> None:
        """Give the calls that are still open their results."""

    def fork(
        self,
        store: ThreadStore,
        source: ThreadStore,
        graph: Any,
        at: Checkpoint,
        update: Any,
        replace: Any,
        /,
    ) -> None: ...

    def edit(
        self, store: ThreadStore, graph: Any, breakpoint_call: Call, update: Any, replace: Any, /
    ) -> bool:
        """Change the state at a breakpoint. True if only a runner can tell which node is next."""


class Native:
    def takes_text(self, agent: Offered) -> bool:
        return isinstance(agent.target, Agent)

    def takes_secrets(self, agent: Offered, context: dict[str, Any]) -> bool:
        # Remembered, since it follows all of the agent's code and every start asks.
        if (known := _takes_secrets.get(agent.target)) is None:
            known = any(tool._declared.secret for tool in tools_of(agent))
            _takes_secrets[agent.target] = known
        return known

    def outline(self, agent: Offered) -> dict[str, Any]:
        return structure.outline(agent.target)

    def start(self, agent: Offered, store: ThreadStore, input: Any) -> None:
        history_edits.start(store, agent.target, input)

    run = staticmethod(run_thread)
    abandon = staticmethod(history_edits.abandon)
    fork = staticmethod(history_edits.fork)
    edit = staticmethod(history_edits.edit)


_takes_secrets: WeakKeyDictionary[Graph, bool] = WeakKeyDictionary()


def make_finder(catalog: Catalog, modules: AgentModules) -> GraphFinder:
    finder: GraphFinder = import_string(settings.HOSTED_GRAPH_FINDER)(catalog, modules)
    return finder


def engine_for(agent: Offered) -> Engine:
    is_own = agent.engine in OWN_ENGINES
    return Native() if is_own else import_string(settings.HOSTED_GRAPH_ENGINE)()
