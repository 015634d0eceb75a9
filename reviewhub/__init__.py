"""Human review for AI agents: what an agent file imports. None of it needs Django settings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reviewhub.runtime.agent import Agent
    from reviewhub.runtime.asking import ask, ask_user, confirm, interrupt
    from reviewhub.runtime.context import Context
    from reviewhub.runtime.errors import Denied, Stop, ToolError, UnknownOutcome
    from reviewhub.runtime.graph import END, START, Graph
    from reviewhub.runtime.llm import llm
    from reviewhub.runtime.retry import Retry
    from reviewhub.runtime.tools import Preview, Tool, tool

__all__ = [
    "END",
    "START",
    "Agent",
    "Context",
    "Denied",
    "Graph",
    "Preview",
    "Retry",
    "Stop",
    "Tool",
    "ToolError",
    "UnknownOutcome",
    "ask",
    "ask_user",
    "confirm",
    "interrupt",
    "llm",
    "tool",
]

_HOMES = ("errors", "retry", "context", "tools", "graph", "asking", "llm", "agent")


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `reviewhub hook` starts without the runtime.
    for home in _HOMES if name in __all__ else ():
        if (found := vars(import_module(f"reviewhub.runtime.{home}")).get(name)) is not None:
            globals()[name] = found
            return found
    raise AttributeError(f"module 'reviewhub' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
