"""`ctx.call`: the tool or model call that a hook is looking at."""

from typing import Any, Protocol

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import StateError
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.interface import Message
from reviewhub.runtime.models.transcript import check_messages
from reviewhub.runtime.storage.records import ThreadInfo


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
