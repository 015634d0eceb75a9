"""`ctx`: what a tool, node or hook can see and do."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.definitions.call_info import ModelCallInfo, RunningCode
from reviewhub.runtime.definitions.executor import executor_for
from reviewhub.runtime.models.transcript import REMINDER
from reviewhub.runtime.storage.state import MEMORY, visible

SENT = "_sent:"  # starts the keys in a thread's memory that are the runtime's own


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
        kept = self._code.state.get(MEMORY, {})
        return {key: codec.copy(kept[key]) for key in kept if not key.startswith(SENT)}

    def remember(self, **values: Any) -> None:
        """Keep values beside the state, for hooks that cannot count on a declared field."""
        self._code.write({MEMORY: values})

    def compact(self) -> None:
        """Have the model's API summarise the transcript. Later turns are sent from there on."""
        call = self.call
        is_turn = isinstance(call, ModelCallInfo) and call.name == "turn"
        executor_for("ctx.compact").compact(call if is_turn else None)

    def remind(self, text: str) -> None:
        """In a `before_model` hook: give the model a system reminder after the last message."""
        if not isinstance(self.call, ModelCallInfo):
            raise StateError("ctx.remind works only in a before_model hook.")
        if not isinstance(text, str) or not text.strip():
            raise StateError("ctx.remind takes text that is not blank.")
        message = {"role": "user", "content": REMINDER.format(codec.clean_text(text))}
        if self.call.name == "turn":
            # It stays in the transcript: the cache and later thinking are bound to what was sent.
            self.update(messages=[message])
        else:
            self.call.messages.append(message)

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
