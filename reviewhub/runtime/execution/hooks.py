"""Runs the hooks that an author has set on an event."""

from collections.abc import Callable, Iterator
from typing import Any

from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, describe_at
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.hooks import Hook
from reviewhub.runtime.execution.bodies import run_body
from reviewhub.runtime.execution.caller import Caller


class HookFailed(Exception):
    """A hook raised an error. The message names the hook and the author's line."""


_HOOK_ENDINGS = (HookFailed, Denied, Stop, Pause, Failure)


def fire(
    event: str,
    caller: Caller,
    *,
    check: Callable[[Context], None] | None = None,
    tag: str = "",
    keep_going: bool = False,
    **shared: Any,
) -> Iterator[tuple[Hook, Context]]:
    """Run the event's hooks in turn, yielding after each.

    `shared` sets attributes of `ctx`, and each hook sees what the last one left in them. `check`
    looks at what a hook did, so that a failure is put down to the right one. With
    `keep_going`, a hook that fails, stops or pauses does not keep the others from running.
    """
    step = caller.step
    hooks = [hook for hook in step.hooks if hook.event == event and hook.covers(step.node)]
    for index, hook in enumerate(sorted(hooks, key=lambda hook: hook.node is not None)):
        if caller.within(hook):
            continue  # a hook that calls a tool or the model would set itself off without end
        inner = caller.child(caller.path_to(f"{event}{tag}.{index}"))
        inner.hook = hook
        ctx = Context(inner)
        for name, value in shared.items():
            setattr(ctx, name, value)
        try:
            _run(hook, inner, ctx, check)
        except _HOOK_ENDINGS as ending:
            if not keep_going:
                raise
            if not isinstance(ending, HookFailed):  # which has been logged
                caller.work.log_failure(f"The {event} hook {hook.name}, left unfinished,", ending)
        caller.updates.extend(inner.updates)
        shared = {name: getattr(ctx, name) for name in shared}
        yield hook, ctx


def fire_all(event: str, caller: Caller, **options: Any) -> Context | None:
    """Run every hook of the event, and return the last one's context."""
    contexts = [ctx for _, ctx in fire(event, caller, **options)]
    return contexts[-1] if contexts else None


def _run(hook: Hook, caller: Caller, ctx: Context, check: Callable[[Context], None] | None) -> None:
    work = caller.work
    try:
        caller.write(run_body(caller, lambda: hook.fn(ctx.state, ctx), hook.timeout))
        if check:
            check(ctx)
    except Denied as denial:
        if work.origin(denial).author:
            raise
        raise work.denial(denial.reason, hook.actor) from None
    except Stop as stop:
        origin = work.origin(stop)
        origin.author = origin.author or hook.actor
        raise
    except Exception as error:
        work.log_failure(f"The hook {hook.name}", error)
        failure = HookFailed(f"The {hook.event} hook {hook.name} failed: {describe_at(error)}")
        work.origin(failure).author = hook.actor
        raise failure from error
