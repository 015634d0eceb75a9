"""Hooks: an author's code at fixed points around nodes, edges, tools and models."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.errors import DefinitionError, Denied, Stop, describe, origin
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.context import Context, with_state
from reviewhub.runtime.execution.bodies import run_body
from reviewhub.runtime.execution.caller import Scope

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


class HookFailed(Exception):
    def __init__(self, hook: Hook, error: Exception) -> None:
        where = f" ({place})" if (place := origin(error)) else ""
        super().__init__(f"The {hook.event} hook {hook.name} failed: {describe(error)}{where}")
        self.hook = hook


def fire(
    event: str,
    scope: Scope,
    *,
    check: Callable[[Context], None] | None = None,
    tag: str = "",
    **shared: Any,
) -> Iterator[tuple[Hook, Context]]:
    """Run the event's hooks in turn, yielding after each.

    `shared` sets attributes of `ctx`, and each hook sees what the last one left in them. `check`
    looks at what a hook did, so that a failure is put down to the right one.
    """
    step = scope.step
    hooks = [hook for hook in step.hooks if hook.event == event and hook.covers(step.node)]
    for index, hook in enumerate(sorted(hooks, key=lambda hook: hook.node is not None)):
        if scope.within(hook):
            continue  # a hook that calls a tool or the model would set itself off without end
        inner = scope.child(scope.path_to(f"{event}{tag}.{index}"))
        inner.hook = hook
        ctx = Context(inner)
        for name, value in shared.items():
            setattr(ctx, name, value)
        _run(hook, inner, ctx, check)
        scope.updates.extend(inner.updates)
        shared = {name: getattr(ctx, name) for name in shared}
        yield hook, ctx


def fire_all(event: str, scope: Scope, **options: Any) -> Context | None:
    """Run every hook of the event, and return the last one's context."""
    contexts = [ctx for _, ctx in fire(event, scope, **options)]
    return contexts[-1] if contexts else None


def _run(hook: Hook, scope: Scope, ctx: Context, check: Callable[[Context], None] | None) -> None:
    try:
        scope.write(run_body(scope, lambda: hook.fn(ctx.state, ctx), hook.timeout))
        if check:
            check(ctx)
    except Denied as denial:
        if denial._by:
            raise
        raise Denied(denial.reason, _by=hook.actor) from None
    except Stop as stop:
        stop._by = stop._by or hook.actor
        raise
    except Exception as error:
        scope.run.log_failure(f"The hook {hook.name}", error)
        raise HookFailed(hook, error) from error
