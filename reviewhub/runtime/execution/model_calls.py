"""Model calls: hooked, counted, recorded, and tried again when the model is busy."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import Denied
from reviewhub.runtime.basics.schemas import as_declared, check_against, json_schema
from reviewhub.runtime.definitions.context import CallInfo, Context
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.bodies import from_body
from reviewhub.runtime.execution.caller import Scope
from reviewhub.runtime.execution.hooks import fire, fire_all
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block, Model, ModelBusy, ModelError, Prompt, Reply
from reviewhub.runtime.storage.records import Call, Writes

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

    def answer(scope: Scope, call: Call, arguments: dict[str, Any]) -> Any:
        messages = [{"role": "user", "content": arguments["prompt"]}]
        name, model = scope.step.graph.name, scope.run.models.default
        request = Prompt(name, model, messages, arguments.get("system"), schema=shape)
        return exchange(scope, call, request, read=lambda blocks: _read(blocks, shape, schema))

    def operation(scope: Scope, path: str) -> Any:
        arguments = codec.clean({"prompt": prompt, "system": system, "schema": shape})
        check(arguments)
        call = scope.entry(path, "model", "llm", arguments)
        return call_model(scope, call, answer, check=check)

    return as_declared(schema, from_body("llm", operation))


def _read(blocks: list[Block], shape: dict[str, Any] | None, schema: Any) -> Any:
    text = transcript.text_of(blocks)
    if shape is None:
        return text
    value = codec.clean(codec.decode(text))
    check_against(shape, value, "The reply")
    as_declared(schema, value)  # before it is recorded, or no retry could get past it
    return value


def compact() -> None:
    """Append the API's summary of an agent's transcript. Hooks do not see this call."""

    def operation(scope: Scope, path: str) -> None:
        call = scope.entry(path, "model", "compact", {})
        if not call.finished:
            prompt, client = scope.step.graph._prompt(scope)
            if transcript.open_calls(prompt.messages):
                raise ModelError("A transcript cannot be compacted while calls await results.")
            blocks = exchange(scope, call, replace(prompt, compact=True), client)
            scope.run.finish(call, "done", blocks)
        if any(block.get("type") == "compaction" and block.get("content") for block in call.result):
            scope.write({"messages": [{"role": "assistant", "content": call.result}]})

    from_body("ctx.compact", operation)


def call_model(
    parent: Scope,
    call: Call,
    answer: Callable[[Scope, Call, dict[str, Any]], Any],
    *,
    check: Callable[[dict[str, Any]], None] = lambda _: None,
    shape: Callable[[Any], Any] = codec.clean,
    as_writes: Callable[[Any], Writes] = lambda _: {},
) -> Any:
    """Get the call's result from the ledger, a hook or `answer`, with the hooks around it.

    `shape` checks a result that a hook supplies. `as_writes` puts the result in the state, after
    the writes of the hooks before it and ahead of those of the hooks after it.
    """
    run, cause = parent.run, None
    try:
        if call.status in ("new", "paused"):
            scope = parent.child(call.path)
            info = CallInfo(call.name, call.arguments)

            def check_before(_: Context) -> None:
                check(info.arguments)
                info._result = shape(info.result) if info._replaced else None

            hooks = fire("before_model", scope, call=info, check=check_before)
            if cache := next((hook for hook, _ in hooks if info._replaced), None):
                call.author, call.result = cache.actor, info.result
            else:
                if info.arguments != call.arguments:
                    call.notes["sent"] = codec.clean(info.arguments)
                call.result = answer(scope, call, codec.clean(info.arguments))
            call.status = "returned"
            call.notes |= {"before": scope.updates} if scope.updates else {}
            run.save(call)
        if call.status == "returned":
            _after(parent, call, shape, as_writes)
    except Denied as denial:
        ledger.deny(run, call, denial)
    except ModelError as error:
        run.finish(call, "failed", codec.clean_text(str(error)))
        cause = error
    result = ledger.result_of(call, cause)
    writes = [*call.notes.get("before", ()), as_writes(call.result), *call.notes.get("after", ())]
    parent.updates.extend(filter(None, writes))
    return result


def _after(
    parent: Scope, call: Call, shape: Callable[[Any], Any], as_writes: Callable[[Any], Writes]
) -> None:
    seen = parent.child(call.path)
    seen.updates = [*call.notes.get("before", ()), as_writes(call.result)]
    scope = seen.child(call.path)
    info = CallInfo(call.name, call.notes.get("sent", call.arguments))
    info._result, info.usage = codec.copy(call.result), call.usage

    def check(_: Context) -> None:
        info._result = shape(info.result)

    fire_all("after_model", scope, call=info, check=check)
    call.notes |= {"after": scope.updates} if scope.updates else {}
    parent.run.finish(call, "done", info.result)


def exchange(
    scope: Scope,
    call: Call,
    prompt: Prompt,
    client: Model | None = None,
    read: Callable[[list[Block]], Any] = lambda blocks: blocks,
) -> Any:
    """One whole turn. Nothing of a reply that was cut short is kept."""
    client = client or scope.run.models.client(prompt.agent)
    turn: list[Block] = []
    cuts = continuations = 0
    while True:
        so_far = [*prompt.messages, {"role": "assistant", "content": turn}] if turn else None
        reply = _send(scope, call, client, replace(prompt, messages=so_far or prompt.messages))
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


def _send(scope: Scope, call: Call, client: Model, prompt: Prompt) -> Reply:
    run = scope.run
    while True:
        if "retry_at" in call.notes:
            scope.wait_until(call.notes["retry_at"], call.notes["busy"])
        run.flush()
        call.attempts += 1
        try:
            reply = client(prompt, _streamer(scope))
        except ModelBusy as busy:
            _back_off(scope, call, busy)
            continue
        for spent in ("retry_at", "busy", "failures"):
            call.notes.pop(spent, None)
        call.usage += reply.usage
        run.thread.usage += reply.usage
        return reply


def _back_off(scope: Scope, call: Call, busy: ModelBusy) -> None:
    failures = call.notes.pop("failures", 0) + 1
    if failures >= BUSY_ATTEMPTS:
        raise ModelError(f"The model was not available in {failures} attempts. {busy}") from busy
    # Spread out, so that threads that were refused together do not return together.
    delay = min(2.0 ** (failures - 1), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
    call.status = "paused"
    call.notes |= {
        "failures": failures,
        "retry_at": scope.run.store.now()
        + (delay if busy.retry_after is None else busy.retry_after),
        "busy": codec.clean_text(f"The model will be tried again. {busy}"),
    }
    scope.run.save(call)


def _streamer(scope: Scope) -> Callable[[str], None]:
    offset = 0

    def on_text(text: str) -> None:
        nonlocal offset
        # A secret could be split across pieces, where no mask would find it.
        if not scope.run.thread.secrets:
            scope.run.models.on_text(codec.clean_text(text), offset)
        offset += len(text)

    return on_text
