"""What can run a thread. ReviewHub's own runtime is one engine; an integration may add another."""

from collections.abc import Callable
from typing import Any, Protocol

from django.utils.module_loading import import_string

from reviewhub.refusals import Conflict
from reviewhub.runtime.definitions import structure
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.loader import NATIVE, Offered
from reviewhub.runtime.execution import history_edits
from reviewhub.runtime.execution.engine import Outcome, run_thread
from reviewhub.runtime.execution.work import Run
from reviewhub.runtime.storage.records import Call, Checkpoint
from reviewhub.threads.store import ThreadStore


class Engine(Protocol):
    """Only `run` may execute an author's nodes. The rest are called inside a transaction."""

    def takes_text(self, agent: Offered) -> bool:
        """Whether its input is text, as an agent's is, rather than an object."""

    def input_fields(self, agent: Offered) -> dict[str, Any]:
        """The keys that an object input may have, with their types."""

    def outline(self, agent: Offered) -> dict[str, Any]:
        """See `runtime.structure.outline`."""

    def start(self, agent: Offered, store: ThreadStore, input: Any) -> None:
        """Take a thread's first or next input, as a checkpoint."""

    def run(self, agent: Offered, run: Run) -> Outcome: ...

    def abandon(self, agent: Offered, store: ThreadStore, why: str) -> None: ...

    def fork(
        self,
        agent: Offered,
        store: ThreadStore,
        source: ThreadStore,
        at: Checkpoint,
        update: Any,
        replace: Any,
    ) -> None: ...

    def edit(
        self, agent: Offered, store: ThreadStore, hold: Call, update: Any, replace: Any
    ) -> None: ...


class Native:
    def takes_text(self, agent: Offered) -> bool:
        return isinstance(agent.target, Agent)

    def input_fields(self, agent: Offered) -> dict[str, Any]:
        return dict(agent.target._schema.types)

    def outline(self, agent: Offered) -> dict[str, Any]:
        return structure.outline(agent.target)

    def start(self, agent: Offered, store: ThreadStore, input: Any) -> None:
        history_edits.start(store, agent.target, input)

    def run(self, agent: Offered, run: Run) -> Outcome:
        return run_thread(agent.target, run)

    def abandon(self, agent: Offered, store: ThreadStore, why: str) -> None:
        history_edits.abandon(store, agent.target, why)

    def fork(
        self,
        agent: Offered,
        store: ThreadStore,
        source: ThreadStore,
        at: Checkpoint,
        update: Any,
        replace: Any,
    ) -> None:
        history_edits.fork(store, source, agent.target, at, update, replace)

    def edit(
        self, agent: Offered, store: ThreadStore, hold: Call, update: Any, replace: Any
    ) -> None:
        history_edits.edit(store, agent.target, hold, update, replace)


_engines: dict[str, tuple[str, Callable[[Any], bool]]] = {}


def register(name: str, engine: str, recognizes: Callable[[Any], bool]) -> None:
    """Add an engine by its class's dotted path, so that nothing is imported until it is needed."""
    _engines[name] = (engine, recognizes)


def recognize(value: Any) -> str | None:
    return next((name for name, (_, test) in _engines.items() if test(value)), None)


def engine_for(agent: Offered) -> Engine:
    if agent.engine == NATIVE:
        return Native()
    if agent.engine not in _engines:
        raise Conflict(f"The engine {agent.engine!r} is not installed.")
    engine: Engine = import_string(_engines[agent.engine][0])()
    return engine
