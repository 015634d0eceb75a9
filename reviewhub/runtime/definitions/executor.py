"""How a tool or a graph, called from an author's code, reaches the code that executes it.

Execution builds on the definitions, so they cannot import it. `execution.engine.run_thread` puts
its own functions here for as long as it runs a thread.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Executor:
    call_tool: Callable[[Any, dict[str, Any]], Any]
    invoke_graph: Callable[[Any, Any], dict[str, Any]]
    compact: Callable[..., None]


current: ContextVar[Executor] = ContextVar("reviewhub_executor")


def executor_for(what: str) -> Executor:
    """`what` names the thing that was called, for the error if no thread is running."""
    if found := current.get(None):
        return found
    raise outside_a_thread(what)


def outside_a_thread(what: str) -> RuntimeError:
    return RuntimeError(
        f"{what} works only inside a running node, tool or hook, and not in a thread of their "
        "own: use reviewhub.parallel for that. To try it out, use reviewhub.testing.run."
    )
