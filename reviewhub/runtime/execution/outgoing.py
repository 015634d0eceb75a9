"""What a model call sends, where that differs from the transcript that is stored."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.call_info import ModelCallInfo
from reviewhub.runtime.definitions.context import SENT
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.models.interface import Block, Message, Prompt
from reviewhub.runtime.models.transcript import THINKING, blocks_of
from reviewhub.runtime.models.trimming import Trim, has_long_result, with_texts
from reviewhub.runtime.storage.records import Call
from reviewhub.runtime.storage.state import MEMORY


class Outgoing:
    """A prompt with its hooks' changes, and without the secrets that the thread was given."""

    def __init__(
        self, caller: Caller, call: Call, prompt: Prompt, info: ModelCallInfo | None
    ) -> None:
        self.caller, self.call = caller, call
        self.view: dict[str, Any] = {}  # see `as_sent`
        if info and (system := info.system or None) != (prompt.system or None):
            self.view["system"] = system
        messages = info._changed_messages() if info else None
        if messages is not None and not codec.same(messages, list(prompt.messages)):
            self.view["messages"] = _by_reference(messages, prompt.messages)
            prompt = replace(prompt, messages=messages)
        self.prompt = replace(prompt, system=self.view.get("system", prompt.system))
        self._hidden = Secrets.given(caller.thread.given_secrets)

    def request(self, turn_so_far: Sequence[Block]) -> Prompt:
        messages, system = self.prompt.messages, self._hidden.mask(self.prompt.system)
        if turn_so_far:
            messages = [*messages, {"role": "assistant", "content": list(turn_so_far)}]
        if self._hidden:  # before any cut, which could leave half a secret
            messages = with_texts(messages, self._hidden.mask)
        messages = self._trimmed(messages)
        self.call.notes.view = self.view or None
        return replace(self.prompt, messages=messages, system=system)

    def shorten(self) -> bool:
        """Send less from now on. False if that cannot be done."""
        return False  # code that wrote a prompt relies on the model seeing all of it

    def drop_thinking(self) -> bool:
        """Send none of the thinking so far. False if none was being sent."""
        return False

    def _trimmed(self, messages: Sequence[Message]) -> Sequence[Message]:
        return messages


class OutgoingTranscript(Outgoing):
    """An agent's transcript, trimmed to fit.

    Thinking is bound to all that was sent before it. So once a turn is sent differently from how
    it is stored, the thread's memory keeps a digest of each turn's messages, and their trim. A turn
    that only adds to them is trimmed alike. Any other goes without the thinking so far.
    """

    def __init__(
        self,
        caller: Caller,
        call: Call,
        prompt: Prompt,
        info: ModelCallInfo | None,
        longest_result: int,
    ) -> None:
        super().__init__(caller, call, prompt, info)
        self._key = f"{SENT}{caller.node}"
        self._plain = Trim(longest_result)
        # A call that has waited to be tried again goes on from its own last attempt.
        last = (call.notes.view or {}).get("last") or caller.state.get(MEMORY, {}).get(self._key)
        self.trim = self._trim_after(last) if last else self._first_trim(prompt.messages)

    def remember(self) -> None:
        """Call it once the model has answered."""
        if self.trim:
            self.caller.write({MEMORY: {self._key: self.view["last"]}})

    def shorten(self) -> bool:
        shorter = (self.trim or self._plain).halved(self.prompt.messages)
        self.trim = shorter or self.trim
        return shorter is not None

    def drop_thinking(self) -> bool:
        trim, messages = self.trim or self._plain, self.prompt.messages
        sent = [b for message in messages[trim.thinking_from :] for b in blocks_of(message)]
        paused = self.call.notes.turn_so_far if trim.thinking_from <= len(messages) else ()
        self.trim = replace(trim, thinking_from=len(messages) + bool(paused))
        return any(block["type"] in THINKING for block in (*sent, *paused))

    def _trimmed(self, messages: Sequence[Message]) -> Sequence[Message]:
        if not self.trim:
            return messages
        count = len(self.prompt.messages)
        self.view["last"] = {
            "count": count,
            "digest": self._digest(count),
            "trim": asdict(self.trim),
        }
        return self.trim.apply(messages)

    def _trim_after(self, last: dict[str, Any]) -> Trim:
        if last["digest"] == self._digest(last["count"]):
            return Trim(**last["trim"])
        return replace(self._plain, thinking_from=len(self.prompt.messages))

    def _first_trim(self, stored: Sequence[Message]) -> Trim | None:
        """None if this turn, like all before it, is sent as it is stored."""
        replies = (i for i in reversed(range(len(stored))) if stored[i]["role"] == "assistant")
        seen = next(replies, -1) + 1
        if not (self.view or has_long_result(stored[seen:], self._plain.longest_result)):
            return None
        start = self._plain.apply(self.prompt.messages[:seen])
        if "system" not in self.view and start == list(stored[:seen]):
            return self._plain
        return replace(self._plain, thinking_from=len(self.prompt.messages))

    def _digest(self, count: int) -> str:
        prompt, longest = self.prompt, self._plain.longest_result
        return codec.digest(prompt.system, prompt.messages[:count], longest).hex()


def _by_reference(messages: list[Message], stored: Sequence[Message]) -> list[Any]:
    """The messages, with each run of stored ones as [start, end], so that none is stored twice."""
    digests = [codec.digest(message) for message in stored]
    places = {digest: index for index, digest in reversed(list(enumerate(digests)))}
    parts: list[Any] = []
    for message in messages:
        digest, run = codec.digest(message), parts[-1] if parts else None
        if isinstance(run, list) and digests[run[1] : run[1] + 1] == [digest]:
            run[1] += 1
        else:
            parts.append([places[digest], places[digest] + 1] if digest in places else message)
    return parts


def as_sent(
    call: Call, stored: list[Message], system: str | None, mask: Callable[[str], str]
) -> tuple[list[Message], str | None]:
    """The messages and system prompt of a call's last request, for a page to show."""
    view = call.notes.view or {}
    parts = view.get("messages", [[0, len(stored)]])
    messages = [
        m for part in parts for m in (stored[slice(*part)] if isinstance(part, list) else [part])
    ]
    if "last" in view:  # masked before it is cut, or the cut could leave half a secret
        messages = Trim(**view["last"]["trim"]).apply(with_texts(messages, mask))
    return messages, view.get("system", system)
