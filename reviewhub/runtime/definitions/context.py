"""`ctx`: what a tool, node or hook can see and do."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.execution.caller import Scope
from reviewhub.runtime.storage.state import MEMORY, visible


class CallInfo:
    """The tool or model call that a hook is looking at."""

    __slots__ = ("_replaced", "_result", "arguments", "name", "read_only", "usage")

    def __init__(self, name: str, arguments: dict[str, Any], *, read_only: bool = True) -> None:
        self.name = name
        self.arguments: dict[str, Any] = codec.copy(arguments)
        self.read_only = read_only
        self.usage = Usage()
        self._result: Any = None
        self._replaced = False

    @property
    def result(self) -> Any:
        """Set it before the call to skip the call, or afterwards to replace what came back."""
        return self._result

    @result.setter
    def result(self, value: Any) -> None:
        self._result, self._replaced = value, True


class Context:
    """Passed to any tool, node or hook with a parameter named `ctx`."""

    __slots__ = ("_scope", "call", "next", "stopped")

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.call: Any = None  # a CallInfo, in tool and model hooks
        self.next: str | list[str] | None = None  # in before_edge and on_stop
        self.stopped: str | None = None  # in on_stop: why, if the graph did not reach its end

    @property
    def state(self) -> Mapping[str, Any]:
        return StateView(self._scope)

    def update(self, **writes: Any) -> None:
        """Write to the state. The writes are recorded with the result, or not at all."""
        self._scope.write(writes)

    @property
    def memory(self) -> Mapping[str, Any]:
        """What `remember` has kept in this thread."""
        kept: dict[str, Any] = codec.copy(self._scope.state.get(MEMORY, {}))
        return kept

    def remember(self, **values: Any) -> None:
        """Keep values beside the state, for hooks that cannot count on a declared field."""
        self._scope.write({MEMORY: values})

    def compact(self) -> None:
        """Have the model's API summarise the transcript. Later turns are sent from there on."""
        from reviewhub.runtime.execution.model_calls import compact

        compact()

    @property
    def thread_id(self) -> str:
        return self._scope.run.thread.id

    @property
    def node(self) -> str:
        return self._scope.step.node

    @property
    def turn(self) -> int:
        """In an agent, the number of this model turn since the last input, from 1."""
        return self._scope.step.frame.head.step // 2 + 1

    @property
    def usage(self) -> Usage:
        return self._scope.run.thread.usage

    @property
    def idempotency_key(self) -> str:
        """The same in every attempt at this call, and in no other call."""
        scope = self._scope
        place = (scope.run.thread.family, self.thread_id, scope.step.frame.head.id, scope.path)
        return codec.digest(place, scope.call.arguments if scope.call else None).hex()


class StateView(Mapping[str, Any]):
    """Reads the state as it stands. Each value is a copy."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __getitem__(self, key: str) -> Any:
        return codec.copy(self._scope.state[key])

    def __contains__(self, key: object) -> bool:
        return key != MEMORY and key in self._scope.state

    def __iter__(self) -> Iterator[str]:
        return iter(visible(self._scope.state))

    def __len__(self) -> int:
        return len(visible(self._scope.state))

    def __repr__(self) -> str:
        return repr(dict(self))


def is_context(parameter: inspect.Parameter) -> bool:
    return parameter.name == "ctx" or parameter.annotation in (Context, "Context")


def with_state(fn: Callable[..., Any]) -> Callable[[Any, Context], Any]:
    """Call `fn(state)` or `fn(state, ctx)`, whichever it takes. Raises TypeError if neither."""
    signature = inspect.signature(fn)
    parameters = list(signature.parameters.values())
    if parameters and is_context(parameters[0]):
        with suppress(TypeError):
            signature.bind(None)
            return lambda _, ctx: fn(ctx)
        signature.bind(None, None)
        return lambda state, ctx: fn(ctx, state)
    named = [each for each in parameters if is_context(each)]
    if named and named[0].kind is not inspect.Parameter.POSITIONAL_ONLY:
        name = named[0].name
        signature.bind(None, **{name: None})
        return lambda state, ctx: fn(state, **{name: ctx})
    try:
        signature.bind(None)
    except TypeError:
        signature.bind(None, None)
        return fn
    return lambda state, _: fn(state)
