"""Human review for AI agents: what an agent file imports. None of it needs Django settings."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reviewhub.runtime.public import (
        END,
        START,
        Agent,
        Context,
        Denied,
        Document,
        Graph,
        Image,
        Preview,
        Retry,
        Stop,
        Tool,
        Toolbox,
        ToolError,
        UnknownOutcome,
        ask,
        ask_starter,
        ask_user,
        confirm,
        interrupt,
        llm,
        parallel,
        sleep,
        tool,
        wait_for,
    )

__all__ = [
    "END",
    "START",
    "Agent",
    "Context",
    "Denied",
    "Document",
    "Graph",
    "Image",
    "Preview",
    "Retry",
    "Stop",
    "Tool",
    "ToolError",
    "Toolbox",
    "UnknownOutcome",
    "ask",
    "ask_starter",
    "ask_user",
    "confirm",
    "interrupt",
    "llm",
    "parallel",
    "sleep",
    "tool",
    "wait_for",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `reviewhub hook` starts without the runtime.
    if name in __all__:
        from reviewhub.runtime import public

        return vars(public)[name]
    raise AttributeError(f"module 'reviewhub' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
