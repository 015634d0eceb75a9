"""`Hook`: an author's code at a fixed point around nodes, edges, tools or models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.context import Context, with_state

CALL_EVENTS = ("before_model", "after_model", "before_tool", "after_tool")
EVENTS = (*CALL_EVENTS, "before_node", "after_node", "before_edge", "on_stop")
TIMEOUT = 30.0


@dataclass(frozen=True)
class Hook:
    event: str
    name: str
    fn: Callable[[Any, Context], Any]
    node: str | None
    timeout: float

    @classmethod
    def of(cls, event: str, fn: Callable[..., Any], node: str | None, timeout: float) -> "Hook":
        if event not in EVENTS:
            raise DefinitionError(f"There is no hook event {event!r}. {suggest(event, EVENTS)}")
        if not isinstance(timeout, int | float) or timeout <= 0:
            raise DefinitionError(f"A hook's timeout must be above 0 seconds, not {timeout!r}.")
        named = fn.func if isinstance(fn, partial) else fn
        name = getattr(named, "__name__", type(named).__name__)
        try:
            return cls(event, name, with_state(fn), node, timeout)
        except TypeError:
            raise DefinitionError(f"The hook {name} must be a function of (state, ctx).") from None

    @property
    def actor(self) -> Actor:
        return Actor("hook", f"{self.event}:{self.name}", f"the hook {self.name}")

    def under(self, prefix: str) -> "Hook":
        return self if self.node is None else replace(self, node=prefix + self.node)

    def covers(self, node: str) -> bool:
        """A node's own call hooks reach into the subgraphs that it runs."""
        if self.node is None or self.node == node:
            return True
        return self.event in CALL_EVENTS and node.startswith(f"{self.node}/")
