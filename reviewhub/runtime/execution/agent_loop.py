"""An agent's two nodes: `model` takes a turn, and `tools` makes the calls of that turn."""

from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Failure, Pause, StateError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.agent import Agent, next_after
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.model_calls import (
    agent_prompt,
    call_model,
    exchange,
    frozen_definition,
)
from reviewhub.runtime.execution.tool_calls import ToolCall
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Call


def model_node(caller: Caller, agent: Agent) -> list[str]:
    """Returns the nodes to run next."""

    def answer(inner: Caller, call: Call, _: dict[str, Any]) -> list[Block]:
        prompt, client = agent_prompt(inner)
        call.notes.message_count = len(prompt.messages)
        blocks: list[Block] = exchange(inner, call, prompt, client)
        agent._learn_secrets(caller.thread.secrets, blocks)
        return blocks

    def as_writes(blocks: list[Block]) -> Writes:
        return {"messages": [{"role": "assistant", "content": blocks}]} if blocks else {}

    call = caller.entry("0", "model", "turn", {})
    blocks = call_model(caller, call, answer, shape=_as_blocks, as_writes=as_writes)
    return next_after(caller.state["messages"]) if blocks else []


def tools_node(caller: Caller, agent: Agent) -> list[str]:
    """Returns the nodes to run next."""
    rewritten = any("messages" in write for write in caller.updates)
    turn = caller.state["messages"] if rewritten else caller.step.frame.last_turn()
    uses = transcript.open_calls(turn)
    said = (transcript.blocks_of(m) for m in reversed(turn) if m["role"] == "assistant")
    calls = _make_calls(caller, agent, uses, transcript.text_of(next(said, [])))
    if results := [transcript.result_with_remarks(use, calls[i]) for i, use in enumerate(uses)]:
        # Ahead of any message that a hook or tool wrote: results must come first.
        caller.updates.insert(0, {"messages": [{"role": "user", "content": results}]})
    return ["model"]


def _make_calls(caller: Caller, agent: Agent, uses: list[Block], reason: str) -> dict[int, Call]:
    """Take each call as far as it will go, and then pause if any is unfinished."""
    ledger = caller.step.calls
    finished: dict[int, Call] = {}
    paused: list[int] = []

    def finish_order(index: int) -> float:
        call = ledger.get(str(index))
        return call.notes.order if call and call.finished else float("inf")

    # Finished calls replay first, so that writes apply in the order in which they were made.
    todo = sorted(range(len(uses)), key=finish_order)
    while todo:
        index = todo.pop(0)
        try:
            call = _make_call(caller, agent, str(index), uses[index], reason)
        except Pause:
            paused.append(index)
            continue
        if call.notes.updates and call.notes.order != len(finished):
            call.notes.order = len(finished)
            caller.work.save(call)
        finished[index] = call
        # A waiting call with the same key now has its result, and need not ask any more.
        twins = [each for each in paused if call.key and ledger[str(each)].key == call.key]
        paused = [each for each in paused if each not in twins]
        todo += twins
    if paused:
        raise Pause
    return finished


def _make_call(caller: Caller, agent: Agent, path: str, use: Block, reason: str) -> Call:
    name = use["name"]
    if tool := agent._tools.get(name):
        return ToolCall.at(caller, path, tool, use["input"], use["id"], reason).run()
    call = caller.step.calls.get(path)
    if call and call.finished:
        return call
    if any(each["name"] == name for each in frozen_definition(caller, agent)["tools"]):
        raise Failure(
            f"The tool {name!r} is no longer among the tools of {agent.name}. "
            "Put it back and retry, or cancel the thread."
        )
    call = caller.entry(path, "tool", codec.column_text(name)[:128], {}, use["id"])
    message = f"There is no tool {name!r}. {suggest(name, agent._tools)}"
    caller.work.report(Action.CALL_FAILED, call, RUNNER, error=message, ran=False)
    caller.work.finish(call, "failed", message)
    return call


def _as_blocks(result: Any) -> list[Block]:
    """A reply that a hook supplied in place of the model's, checked."""
    message = {"role": "assistant", "content": codec.clean(result)}
    try:
        transcript.check_messages([message])
    except StateError as error:
        raise StateError(f"ctx.call.result is not a reply. {error}") from None
    return transcript.usable(transcript.blocks_of(message), with_calls=True)
