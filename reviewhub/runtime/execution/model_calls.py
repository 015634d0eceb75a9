"""Model calls: hooked, counted, recorded, and tried again when the model is busy."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Denied, StateError
from reviewhub.runtime.basics.schemas import as_declared, check_against, json_schema
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.context import CallInfo, Context
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.bodies import from_body
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.hooks import fire, fire_all
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block, Model, ModelBusy, ModelError, Prompt, Reply
from reviewhub.runtime.models.streaming import MaskedStream
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Call

BUSY_ATTEMPTS = 10
_LONGEST_BACKOFF = 60.0
_CUT_ATTEMPTS = 3
_CONTINUATIONS = 8
_WHOLE = ("end_turn", "stop_sequence", "tool_use")
_CONTINUE = ("pause_turn", "compaction")
_CUT = (
    "max_tokens",
    "model_context_window_exceeded",
    "schema_enforcement_failed",
    "server_timeout",
)


def llm(prompt: str, *, system: str | None = None, schema: Any = None) -> Any:
    """Ask the model once. Returns its text or, given a schema, a value that fits it."""
    shape = None if schema is None else json_schema(schema)

    def check(arguments: dict[str, Any]) -> None:
        if not isinstance(arguments.get("prompt"), str) or not arguments["prompt"].strip():
            raise ValueError("llm needs a prompt that is text, and not blank.")

    def answer(caller: Caller, call: Call, arguments: dict[str, Any]) -> Any:
        messages = [{"role": "user", "content": arguments["prompt"]}]
        name, model = caller.step.graph.name, caller.work.models.default
        request = Prompt(name, model, messages, arguments.get("system"), schema=shape)
        return exchange(caller, call, request, read=lambda blocks: _read(blocks, shape, schema))

    def operation(caller: Caller, path: str) -> Any:
        arguments = codec.clean({"prompt": prompt, "system": system, "schema": shape})
        check(arguments)
        call = caller.entry(path, "model", "llm", arguments)
        return call_model(caller, call, answer, check=check)

    return as_declared(schema, from_body("llm", operation))


def _read(blocks: list[Block], shape: dict[str, Any] | None, schema: Any) -> Any:
    text = transcript.text_of(blocks)
    if shape is None:
        return text
    value = codec.clean(codec.decode(text))
    check_against(shape, value, "The reply")
    as_declared(schema, value)  # before it is recorded, or no retry could get past it
    return value


def frozen_definition(caller: Caller, agent: Agent) -> dict[str, Any]:
    """The agent's model, instructions and tools, as this thread first saw them."""
    return caller.work.store.definition(agent.name, agent._definition(caller.work.models.default))


def agent_prompt(caller: Caller) -> tuple[Prompt, Model | None]:
    """What to send for the running agent's next turn, and its own model if it has one."""
    agent = caller.step.graph
    if not isinstance(agent, Agent):
        raise StateError(f"{agent.name} is not an agent, so it has no transcript to send.")
    frozen = frozen_definition(caller, agent)
    system = frozen["system"] if frozen["system"].strip() else None
    prompt = Prompt(agent.name, frozen["model"], caller.state["messages"], system, frozen["tools"])
    return prompt, agent._model if callable(agent._model) else None


def compact() -> None:
    """Append the API's summary of an agent's transcript. Hooks do not see this call."""

    def operation(caller: Caller, path: str) -> None:
        call = caller.entry(path, "model", "compact", {})
        if not call.finished:
            prompt, client = agent_prompt(caller)
            if transcript.open_calls(prompt.messages):
                raise ModelError("A transcript cannot be compacted while calls await results.")
            blocks = exchange(caller, call, replace(prompt, compact=True), client)
            caller.work.finish(call, "done", blocks)
        if any(block.get("type") == "compaction" and block.get("content") for block in call.result):
            caller.write({"messages": [{"role": "assistant", "content": call.result}]})

    from_body("ctx.compact", operation)


def call_model(
    parent: Caller,
    call: Call,
    answer: Callable[[Caller, Call, dict[str, Any]], Any],
    *,
    check: Callable[[dict[str, Any]], None] = lambda _: None,
    shape: Callable[[Any], Any] = codec.clean,
    as_writes: Callable[[Any], Writes] = lambda _: {},
) -> Any:
    """Get the call's result from the ledger, a hook or `answer`, with the hooks around it.

    `shape` checks a result that a hook supplies. `as_writes` puts the result in the state, after
    the writes of the hooks before it and ahead of those of the hooks after it.
    """
    work, cause = parent.work, None
    try:
        if call.status in ("new", "paused"):
            caller = parent.child(call.path)
            info = CallInfo(call.name, call.arguments)

            def check_before(_: Context) -> None:
                check(info.arguments)
                info._result = shape(info.result) if info._replaced else None

            hooks = fire("before_model", caller, call=info, check=check_before)
            if cache := next((hook for hook, _ in hooks if info._replaced), None):
                call.author, call.result = cache.actor, info.result
            else:
                if info.arguments != call.arguments:
                    call.notes.sent = codec.clean(info.arguments)
                if call.name == "turn":
                    # If it fails, no checkpoint holds what hooks added to the transcript it sent.
                    call.notes.before = [*parent.updates, *caller.updates]
                call.result = answer(caller, call, codec.clean(info.arguments))
            call.status = "returned"
            call.notes.before = caller.updates
            work.save(call)
        if call.status == "returned":
            _after(parent, call, shape, as_writes)
    except Denied as denial:
        ledger.deny(work, call, denial)
    except ModelError as error:
        work.finish(call, "failed", codec.clean_text(str(error)))
        cause = error
    result = ledger.result_of(work, call, cause)
    writes = [*call.notes.before, as_writes(call.result), *call.notes.after]
    parent.updates.extend(filter(None, writes))
    return result


def _after(
    parent: Caller, call: Call, shape: Callable[[Any], Any], as_writes: Callable[[Any], Writes]
) -> None:
    seen = parent.child(call.path)
    seen.updates = [*call.notes.before, as_writes(call.result)]
    caller = seen.child(call.path)
    info = CallInfo(call.name, call.notes.sent or call.arguments)
    info._result, info.usage = codec.copy(call.result), call.usage

    def check(_: Context) -> None:
        info._result = shape(info.result)

    fire_all("after_model", caller, call=info, check=check)
    call.notes.after = caller.updates
    parent.work.finish(call, "done", info.result)


def exchange(
    caller: Caller,
    call: Call,
    prompt: Prompt,
    client: Model | None = None,
    read: Callable[[list[Block]], Any] = lambda blocks: blocks,
) -> Any:
    """One whole turn. Nothing of a reply that was cut short is kept."""
    client = client or caller.work.models.answer
    turn: list[Block] = []
    cuts = continuations = 0
    while True:
        so_far = [*prompt.messages, {"role": "assistant", "content": turn}] if turn else None
        reply = _send(caller, call, client, replace(prompt, messages=so_far or prompt.messages))
        reason = reply.stop_reason
        blocks = transcript.usable(codec.clean(reply.content), with_calls=reason == "tool_use")
        if reason in _WHOLE or (prompt.compact and reason == "compaction"):
            try:
                return read(turn + blocks)
            except (ValueError, Invalid) as error:
                reason = f"it did not fit the schema: {error}"
        elif reason in _CONTINUE:
            turn, continuations = turn + blocks, continuations + 1
            if continuations > _CONTINUATIONS:
                raise ModelError(f"The model paused its turn {continuations} times ({reason}).")
            continue
        elif reason == "refusal":
            raise ModelError(f"The model declined to answer (refusal). {reply.explanation}".strip())
        elif reason is not None and reason not in _CUT:
            raise ModelError(f"The model stopped for an unknown reason: {reason}.")
        cuts += 1
        if cuts == _CUT_ATTEMPTS:
            why = reason or "the stream ended early"
            raise ModelError(f"The model's reply was unusable {cuts} times ({why}).")


def _send(caller: Caller, call: Call, client: Model, prompt: Prompt) -> Reply:
    work = caller.work
    while True:
        caller.wait_to_retry(call, call.notes.retry_reason)
        work.flush()
        call.attempts += 1
        stream = _streamer(caller)
        try:
            with work.unlocked():
                reply = client(prompt, stream.add)
        except ModelBusy as busy:
            _back_off(caller, call, busy)
            continue
        if reply.stop_reason in _WHOLE + _CONTINUE:
            stream.finish()
        call.notes.retry_at, call.notes.retry_reason, call.notes.failures = 0, "", 0
        call.usage += reply.usage
        work.thread.usage += reply.usage
        return reply


def _back_off(caller: Caller, call: Call, busy: ModelBusy) -> None:
    failures = call.notes.failures = call.notes.failures + 1
    if failures >= BUSY_ATTEMPTS:
        call.notes.failures = 0  # a person's retry starts the count again
        raise ModelError(f"The model was not available in {failures} attempts. {busy}") from busy
    # Spread out, so that threads that were refused together do not return together.
    delay = min(2.0 ** (failures - 1), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
    call.status = "paused"
    delay = delay if busy.retry_after is None else busy.retry_after
    call.notes.retry_at = caller.work.store.now() + delay
    call.notes.retry_reason = codec.clean_text(f"The model will be tried again. {busy}")
    caller.work.save(call)


def _streamer(caller: Caller) -> MaskedStream:
    # The texts of branches that run side by side would be mixed up, so they are not streamed.
    models, node, silent = caller.work.models, caller.node, caller.in_branch

    def send(text: str, offset: int) -> None:
        if not silent:
            models.on_text(text, offset, node)

    return MaskedStream(caller.thread.secrets, send)
