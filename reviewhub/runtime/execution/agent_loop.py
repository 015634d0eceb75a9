"""An agent's two nodes: `model` takes a turn, and `tools` makes the calls of that turn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.errors import Failure, Pause, StateError
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.definitions.agent import Agent, next_after
from reviewhub.runtime.definitions.call_info import ModelCallInfo
from reviewhub.runtime.execution import runaways
from reviewhub.runtime.execution.branches import merge_writes, raise_pauses, side_by_side
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.model_calls import call_model, frozen_definition, take_turn
from reviewhub.runtime.execution.tool_calls import ToolCall
from reviewhub.runtime.models import transcript
from reviewhub.runtime.models.interface import Block
from reviewhub.runtime.storage.notes import Writes
from reviewhub.runtime.storage.records import Call


def model_node(caller: Caller, agent: Agent) -> list[str]:
    """Returns the nodes to run next."""

    def answer(inner: Caller, call: Call, info: ModelCallInfo) -> list[Block]:
        call.notes.message_count = len(inner.state["messages"])
        blocks = take_turn(inner, call, info)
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
    make_calls = _make_calls if agent._concurrency == 1 else _make_calls_side_by_side
    calls = make_calls(caller, agent, uses, transcript.text_of(next(said, [])))
    if results := [transcript.result_with_remarks(use, calls[i]) for i, use in enumerate(uses)]:
        # Ahead of any message that a hook or tool wrote: results must come first.
        caller.updates.insert(0, {"messages": [{"role": "user", "content": results}]})
    return list(agent._after_tools)


def _make_calls(caller: Caller, agent: Agent, uses: list[Block], reason: str) -> dict[int, Call]:
    """Take each call as far as it will go, and then pause if any is unfinished."""
    ledger = caller.step.calls
    finished: dict[int, Call] = {}
    paused: dict[int, Pause] = {}

    def finish_order(index: int) -> float:
        call = ledger.get(str(index))
        return call.notes.order if call and call.finished else float("inf")

    # Finished calls replay first, so that writes apply in the order in which they were made.
    todo = sorted(range(len(uses)), key=finish_order)
    while todo:
        for index in todo:
            try:
                call = _make_call(caller, agent, str(index), uses[index], reason)
            except Pause as pause:
                paused[index] = pause
                continue
            if call.notes.updates and call.notes.order != len(finished):
                call.notes.order = len(finished)
                caller.work.save(call)
            finished[index] = call
            paused.pop(index, None)
        # A waiting call whose key now has a result need not ask any more.
        todo = [index for index in paused if caller.work.same_key_has_finished(paused[index])]
    if paused:
        raise Pause.of_all(paused.values())
    return finished


def _make_calls_side_by_side(
    caller: Caller, agent: Agent, uses: list[Block], reason: str
) -> dict[int, Call]:
    """As `_make_calls`, but neighbours that only read overlap, and writes go in call order."""

    def job(index: int, branch: Caller) -> Call:
        call = _make_call(branch, agent, str(index), uses[index], reason)
        if call.notes.updates and call.notes.order != index:
            call.notes.order = index
            caller.work.save(call)
        return call

    while True:
        so_far, branches = caller.child(caller.path), []
        for batch in _batches(agent, uses):
            ended = side_by_side(so_far, [partial(job, each) for each in batch], agent._concurrency)
            merge_writes(so_far, ended)
            branches += ended
            if errors := [each.raised for each in ended if isinstance(each.raised, Exception)]:
                raise errors[0]
        if not any(caller.work.same_key_has_finished(each.raised) for each in branches):
            break
    raise_pauses(branches)
    caller.updates.extend(so_far.updates)
    return {index: each.result for index, each in enumerate(branches)}


def _batches(agent: Agent, uses: list[Block]) -> Iterator[list[int]]:
    """The calls that may run together. One with effects runs alone, so later ones see them."""
    batch: list[int] = []
    keys: set[bytes] = set()
    open_to_more = False
    for index, use in enumerate(uses):
        tool = agent._tools.get(use["name"])
        only_reads = tool is None or tool._declared.read_only
        named = tool._declared.key if tool else ()
        key = codec.digest(use["name"], [use["input"].get(each) for each in named] or index)
        if batch and not (open_to_more and only_reads and key not in keys):
            yield batch
            batch, keys = [], set()
        batch.append(index)
        keys.add(key)
        open_to_more = only_reads
    if batch:
        yield batch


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
    runaways.check(caller)
    caller.work.calls_refused += 1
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
