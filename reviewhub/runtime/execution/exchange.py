"""The requests that one model call takes: continued, mended, and tried again until it has a turn.

What it has got so far is kept in the call's notes, because any request may have to wait its turn.
"""

import random
from collections.abc import Callable
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.execution.outgoing import Outgoing
from reviewhub.runtime.execution.server_tools import record_server_calls
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.hangup import HungUp
from reviewhub.runtime.models.interface import (
    Block,
    Deferred,
    Model,
    ModelBusy,
    ModelError,
    RateLimited,
    Reply,
    ThinkingRefused,
    TooLong,
)
from reviewhub.runtime.models.streaming import MaskedStream

BUSY_ATTEMPTS = 10
_LONGEST_BACKOFF = 60.0
# A limit that refuses one call this often and for this long is an outage, such as a quota of zero.
_HOPELESS_ATTEMPTS, _HOPELESS_HOURS = 100, 6
_UNUSABLE_REPLIES = 3
_CONTINUATIONS = 8
_WHOLE = ("end_turn", "stop_sequence", "tool_use")
_CONTINUE = ("pause_turn", "compaction")
_WINDOW_FULL = "model_context_window_exceeded"
_CUT = ("max_tokens", _WINDOW_FULL, "schema_enforcement_failed", "server_timeout")


class Exchange:
    def __init__(self, outgoing: Outgoing, model: Model | None = None) -> None:
        self.outgoing, self.caller, self.call = outgoing, outgoing.caller, outgoing.call
        self.work, self.notes = self.caller.work, self.call.notes
        self.model = model or self.work.models.answer

    def run(self, read: Callable[[list[Block]], Any] = lambda blocks: blocks) -> Any:
        """What `read` makes of one whole turn. Nothing of a reply that was cut short is kept."""
        try:
            result = self._turn(read)
        except ModelError:
            self._forget_progress()  # a person's retry starts afresh
            raise
        self._forget_progress()
        return result

    def _turn(self, read: Callable[[list[Block]], Any]) -> Any:
        notes, compacting = self.notes, self.outgoing.prompt.compact
        while True:
            reply = self._reply()
            reason, turn = (
                reply.stop_reason,
                transcript.usable([*notes.turn_so_far, *reply.content]),
            )
            # Where the stop reason and the content disagree, a whole call counts.
            has_calls = any(block["type"] == "tool_use" for block in turn)
            if compacting and reason != _WINDOW_FULL:
                return read(turn if reason in (*_WHOLE, *_CONTINUE) else [])
            if reason == "tool_use" and not has_calls:
                reason = "it stopped to call a tool, and called none"
            elif reason in _WHOLE or (reason in _CONTINUE and has_calls):
                try:
                    return read(turn)
                except (ValueError, Invalid) as error:
                    reason = str(error)
            elif reason in _CONTINUE:
                notes.turn_so_far, notes.continuations = turn, notes.continuations + 1
                if notes.continuations > _CONTINUATIONS:
                    times = notes.continuations
                    raise ModelError(f"The model paused its turn {times} times ({reason}).")
                continue
            elif reason == _WINDOW_FULL:
                self.outgoing.shorten()
            elif reason == "refusal":
                raise ModelError(
                    f"The model declined to answer (refusal). {reply.explanation}".strip()
                )
            elif reason is not None and reason not in _CUT:
                raise ModelError(f"The model stopped for an unknown reason: {reason}.")
            notes.unusable_replies += 1
            if notes.unusable_replies >= _UNUSABLE_REPLIES:
                why = reason or "the stream ended early"
                raise ModelError(
                    f"The model's reply was unusable {_UNUSABLE_REPLIES} times ({why})."
                )

    def _reply(self) -> Reply:
        notes = self.notes
        while True:
            try:
                reply = self._send()
            except HungUp:
                self.work.raise_if_taken_over()
            except ModelBusy as busy:
                self._back_off(busy)
            except TooLong:
                if not self.outgoing.shorten():
                    raise
            except ThinkingRefused:
                if not self.outgoing.drop_thinking():
                    raise
            else:
                notes.retry_at, notes.retry_reason = 0, ""
                notes.failures = notes.rate_limited_since = 0
                return reply

    def _send(self) -> Reply:
        call, work = self.call, self.work
        prompt = self.outgoing.request(self.notes.turn_so_far)
        if call.attempts:
            work.save(call)  # with its progress, and with any server tools that led to it
        self.caller.wait_to_retry(call, self.notes.retry_reason)
        work.flush()
        call.attempts += 1
        stream = self._stream()
        try:
            with work.unlocked():
                reply = self.model(prompt, stream.add)
        except ModelError as error:
            if isinstance(error, Deferred):  # it was never sent
                call.attempts -= 1
            if error._so_far:
                self._count(error._so_far)
            raise
        if reply.stop_reason in (*_WHOLE, *_CONTINUE):
            stream.finish()
        return self._count(reply)

    def _count(self, reply: Reply) -> Reply:
        """Whatever becomes of a reply, its tokens were used and its server tools have run."""
        self.call.usage += reply.usage
        self.work.thread.usage += reply.usage
        blocks = codec.clean(reply.content)
        record_server_calls(self.caller, self.call, blocks)
        return Reply(blocks, reply.stop_reason, reply.usage, reply.explanation)

    def _stream(self) -> MaskedStream:
        caller, prompt = self.caller, self.outgoing.prompt
        # The texts of branches that run side by side would be mixed up, so they are not streamed.
        models, node, silent = self.work.models, caller.node, caller.in_branch
        is_prose = prompt.schema is None and not prompt.compact
        place = f"{self.call.checkpoint}/{self.call.path}" if is_prose else ""

        def send(text: str, offset: int) -> None:
            if not silent:
                models.on_text(text, offset, node, place)

        said = caller.thread.secrets.mask(transcript.text_of(self.notes.turn_so_far))
        return MaskedStream(caller.thread.secrets, send, len(said))

    def _back_off(self, busy: ModelBusy) -> None:
        call, notes, now = self.call, self.notes, self.work.store.now()
        if isinstance(busy, RateLimited):
            tries = call.attempts
            notes.rate_limited_since = notes.rate_limited_since or now
            hours = (now - notes.rate_limited_since) / 3600
            if tries >= _HOPELESS_ATTEMPTS and hours >= _HOPELESS_HOURS:
                raise ModelError(
                    f"The model refused this call for {hours:.0f} hours. {busy}"
                ) from busy
        else:
            tries = notes.failures = notes.failures + 1
            if tries >= BUSY_ATTEMPTS:
                raise ModelError(
                    f"The model was not available in {tries} attempts. {busy}"
                ) from busy
        # Spread out, so that threads that were refused together do not return together.
        delay = min(2.0 ** min(tries - 1, 10), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
        if busy.retry_after is not None:
            # The advice holds, unless it has failed too often to be worth taking at its word.
            delay = max(busy.retry_after, delay if tries > BUSY_ATTEMPTS else 0)
        call.status, notes.retry_at = "paused", now + delay
        notes.retry_reason = codec.clean_text(f"The model will be tried again. {busy}")
        self.work.save(call)

    def _forget_progress(self) -> None:
        notes = self.notes
        notes.turn_so_far, notes.continuations, notes.unusable_replies = (), 0, 0
        notes.failures = notes.rate_limited_since = 0
