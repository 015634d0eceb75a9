"""`ctx`: what a tool, node or hook can see and do."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.definitions.executor import executor_for
from reviewhub.runtime.storage.records import ThreadInfo
from reviewhub.runtime.storage.state import MEMORY, visible


class RunningCode(Protocol):
    """The node, tool or hook that a `Context` belongs to. See `execution.caller.Caller`."""

    @property
    def state(self) -> dict[str, Any]: ...
    @property
    def thread(self) -> ThreadInfo: ...
    @property
    def node(self) -> str: ...
    @property
    def steps_taken(self) -> int: ...
    @property
    def idempotency_key(self) -> str: ...
    def write(self, writes: Any) -> None: ...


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

    __slots__ = ("_code", "call", "next", "stopped")

    def __init__(self, code: RunningCode) -> None:
        self._code = code
        self.call: Any = None  # a CallInfo, in tool and model hooks
        self.next: str | list[str] | None = None  # in before_edge and on_stop
        self.stopped: str | None = None  # in on_stop: why, if the graph did not reach its end

    @property
    def state(self) -> Mapping[str, Any]:
        return StateView(self._code)

    def update(self, **writes: Any) -> None:
        """Write to the state. The writes are recorded with the result, or not at all."""
        self._code.write(writes)

    @property
    def memory(self) -> Mapping[str, Any]:
        """What `remember` has kept in this thread."""
        kept: dict[str, Any] = codec.copy(self._code.state.get(MEMORY, {}))
        return kept

    def remember(self, **values: Any) -> None:
        """Keep values beside the state, for hooks that cannot count on a declared field."""
        self._code.write({MEMORY: values})

    def compact(self) -> None:
        """Have the model's API summarise the transcript. Later turns are sent from there on."""
        executor_for("ctx.compact").compact()

    @property
    def context(self) -> Mapping[str, Any]:
        """What the thread was started with. Reviewers and rules see it, and the model does not."""
        given: dict[str, Any] = codec.copy(self._code.thread.context)
        return given

    @property
    def secrets(self) -> Mapping[str, Any]:
        """The credentials that the thread was started with. No person or model sees them."""
        given: dict[str, Any] = codec.copy(self._code.thread.given_secrets)
        return given

    @property
    def thread_id(self) -> str:
        return self._code.thread.id

    @property
    def node(self) -> str:
        return self._code.node

    @property
    def turn(self) -> int:
        """In an agent, the number of this model turn since the last input, from 1."""
        return self._code.steps_taken // 2 + 1

    @property
    def usage(self) -> Usage:
        return self._code.thread.usage

    @property
    def idempotency_key(self) -> str:
        """The same in every attempt at this call, and in no other call."""
        return self._code.idempotency_key


class StateView(Mapping[str, Any]):
    """Reads the state as it stands. Each value is a copy."""

    def __init__(self, code: RunningCode) -> None:
        self._code = code

    def __getitem__(self, key: str) -> Any:
        return codec.copy(self._code.state[key])

    def __contains__(self, key: object) -> bool:
        return key != MEMORY and key in self._code.state

    def __iter__(self) -> Iterator[str]:
        return iter(visible(self._code.state))

    def __len__(self) -> int:
        return len(visible(self._code.state))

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
