"""Model calls: an agent's turn, `llm` and compaction, each with its hooks and its ledger entry."""

from collections.abc import Callable, Mapping
from typing import Any

from reviewhub.refusals import Invalid, Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, Denied, StateError
from reviewhub.runtime.basics.schemas import as_declared, check_against, json_schema
from reviewhub.runtime.definitions.agent import Agent
from reviewhub.runtime.definitions.call_info import CallInfo, ModelCallInfo
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.bodies import from_body
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.exchange import Exchange
from reviewhub.runtime.execution.hooks import fire, fire_all
from reviewhub.runtime.execution.outgoing import Outgoing, OutgoingTranscript
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block, ModelError, Prompt
from reviewhub.runtime.models.media_blocks import user_content
from reviewhub.runtime.models.options import check_client, checked_options
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Call


def llm(
    prompt: Any,
    *,
    system: str | None = None,
    schema: Any = None,
    model: str | None = None,
    model_options: Mapping[str, Any] | None = None,
    client: Any = None,
) -> Any:
    """Ask the model once. Returns its text or, given a schema, a value that fits it."""
    shape = None if schema is None else json_schema(schema)
    options = _llm_options(model, model_options, client, shape)

    def check(arguments: dict[str, Any]) -> None:
        given = arguments.get("prompt")
        if isinstance(given, str) and given.strip():
            return
        try:
            arguments["prompt"] = user_content(given, "llm's prompt")
        except Refusal as refusal:
            raise ValueError(refusal.message) from None

    def answer(caller: Caller, call: Call, info: ModelCallInfo) -> Any:
        request = Prompt(
            caller.step.graph.name,
            model or caller.work.models.default,
            info._stored_messages(),
            info.system,
            schema=shape,
            options=options,
            client=client,
        )
        return Exchange(Outgoing(caller, call, request, info)).run(
            lambda b: _read(b, shape, schema)
        )

    def operation(caller: Caller, path: str) -> Any:
        # The model and its options do not identify the call, so they can change while it waits.
        arguments = codec.clean({"prompt": prompt, "system": system, "schema": shape})
        check(arguments)
        call = caller.entry(path, "model", "llm", arguments)
        return call_model(caller, call, answer, check=check)

    return as_declared(schema, from_body("llm", operation))


def _llm_options(model: Any, given: Any, client: Any, shape: Any) -> dict[str, Any]:
    if not (model is None or isinstance(model, str)):
        raise DefinitionError(f"In llm: model must be a model's name, not {model!r}.")
    try:
        check_client(client)
        options = checked_options(given)
    except DefinitionError as error:
        raise DefinitionError(f"In llm: {error}") from None
    if shape is not None and "format" in options.get("output_config", ()):
        raise DefinitionError("In llm: give either schema or a format in output_config.")
    return options


def _read(blocks: list[Block], shape: dict[str, Any] | None, schema: Any) -> Any:
    if any(block["type"] == "tool_use" for block in blocks):
        raise ValueError("it called a tool, and llm has none")
    if shape is None:
        return transcript.text_of(blocks)
    # What the model says before it uses a server tool is not part of its answer.
    start = max((i for i, block in enumerate(blocks) if "tool_use_id" in block), default=0)
    text = transcript.text_of(blocks[start:]).strip()
    try:
        value = codec.clean(codec.decode(text.removeprefix("```json").strip("`")))
        check_against(shape, value, "The reply")
        as_declared(schema, value)  # before it is recorded, or no retry could get past it
    except (ValueError, Invalid) as error:
        raise ValueError(f"it did not fit the schema: {error}") from None
    return value


def frozen_definition(caller: Caller, agent: Agent) -> dict[str, Any]:
    """The agent's model, instructions and tools, as this thread first saw them."""
    return caller.work.store.definition(agent.name, agent._definition(caller.work.models.default))


def take_turn(
    caller: Caller, call: Call, info: ModelCallInfo | None, *, compact: bool = False
) -> list[Block]:
    """Send the running agent's transcript, with any changes that hooks have made in `info`."""
    agent = caller.step.graph
    if not isinstance(agent, Agent):
        raise StateError(f"{agent.name} is not an agent, so it has no transcript to send.")
    frozen = frozen_definition(caller, agent)
    options = {name: value for name, value in agent._model_options.items() if name != "tools"}
    if "server_tools" in frozen:
        options["tools"] = frozen["server_tools"]
    prompt = Prompt(
        agent.name,
        frozen["model"],
        caller.state["messages"],
        frozen["system"] if frozen["system"].strip() else None,
        frozen["tools"],
        compact=compact,
        options=options,
        client=agent._client,
    )
    outgoing = OutgoingTranscript(caller, call, prompt, info, agent._max_result_characters)
    model = agent._model if callable(agent._model) else None
    blocks: list[Block] = Exchange(outgoing, model).run()
    if not compact:
        outgoing.remember()
    return blocks


def compact(info: ModelCallInfo | None = None) -> None:
    """Append the API's summary of an agent's transcript. Hooks do not see this call."""

    def operation(caller: Caller, path: str) -> None:
        call = caller.entry(path, "model", "compact", {})
        if not call.finished:
            if transcript.open_calls(caller.state.get("messages", ())):
                raise ModelError("A transcript cannot be compacted while calls await results.")
            try:
                caller.work.finish(call, "done", take_turn(caller, call, info, compact=True))
            except ModelError as error:
                # The turn can do without a summary, and fails by itself if the model is gone.
                caller.work.log_failure("Compaction", error)
                caller.work.finish(call, "failed", codec.clean_text(str(error)))
        blocks = call.result if call.status == "done" else []
        if summary := list(filter(transcript.is_summary, blocks)):
            caller.write({"messages": [{"role": "assistant", "content": summary}]})

    from_body("ctx.compact", operation)


def call_model(
    parent: Caller,
    call: Call,
    answer: Callable[[Caller, Call, Any], Any],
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
            info = _info_for(caller, call)

            def check_before(_: Context) -> None:
                check(info.arguments)
                info._check()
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
                info.arguments = codec.clean(info.arguments)
                call.result = answer(caller, call, info)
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


def _info_for(caller: Caller, call: Call) -> ModelCallInfo:
    agent = caller.step.graph
    if call.name == "turn" and isinstance(agent, Agent):
        system = frozen_definition(caller, agent)["system"]
        return ModelCallInfo(call.name, call.arguments, system if system.strip() else None, caller)
    return ModelCallInfo(call.name, call.arguments)
