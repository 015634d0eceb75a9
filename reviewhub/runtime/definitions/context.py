"""`ctx`: what a tool, node or hook can see and do."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.definitions.executor import executor_for
from reviewhub.runtime.models.interface import Message
from reviewhub.runtime.models.transcript import REMINDER, check_messages
from reviewhub.runtime.storage.records import ThreadInfo
from reviewhub.runtime.storage.state import MEMORY, visible

SENT = "_sent:"  # starts the keys in a thread's memory that are the runtime's own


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


class ModelCallInfo(CallInfo):
    """A model call that is about to be sent. Changes to it leave the transcript as it is."""

    __slots__ = ("_code", "_first", "_messages", "_system", "_taken")

    def __init__(
        self,
        name: str,
        arguments: dict[str, Any],
        system: str | None = None,
        code: RunningCode | None = None,
    ) -> None:
        """`code` holds the transcript, for an agent's turn. `llm` has only its arguments."""
        super().__init__(name, arguments)
        self._code, self._system = code, system
        self._messages: list[Message] | None = None  # copied only if a hook asks for them
        self._first: list[Message] = []
        self._taken = 0  # how many of the stored messages they stand for

    @property
    def system(self) -> str | None:
        return self._system if self._code else self.arguments.get("system")

    @system.setter
    def system(self, text: str | None) -> None:
        if not isinstance(text, str | None):
            raise TypeError(f"ctx.call.system must be text or None, not {type(text).__name__}.")
        if self._code:
            self._system = codec.clean(text)
        else:
            self.arguments["system"] = text

    @property
    def messages(self) -> list[Message]:
        """What will be sent. It also gains whatever hooks add to the transcript."""
        stored = self._stored_messages()
        if self._messages is None:
            self._messages = []
        elif not self._code and self._messages[:1] == self._first:
            self._messages[:1] = codec.copy(stored)  # a later hook may have changed llm's prompt
        self._first = stored[:1]
        self._messages.extend(codec.copy(stored[self._taken :]))
        self._taken = len(stored)
        return self._messages

    @messages.setter
    def messages(self, messages: list[Message]) -> None:
        self._messages, self._taken = codec.clean(messages), len(self._stored_messages())
        check_messages(self._messages)

    def _stored_messages(self) -> list[Message]:
        if self._code:
            stored: list[Message] = self._code.state["messages"]
            return stored
        return [{"role": "user", "content": self.arguments["prompt"]}]

    def _changed_messages(self) -> list[Message] | None:
        """None if no hook has looked at the messages."""
        return None if self._messages is None else self.messages

    def _check(self) -> None:
        if self._messages is not None:
            self.messages = self.messages  # which checks what a hook changed in place
            if not self._messages:
                raise StateError("ctx.call.messages is empty, so there is nothing to send.")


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
