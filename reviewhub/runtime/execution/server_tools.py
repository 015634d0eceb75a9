"""Records the tools that Anthropic's API ran itself. They never reach the gate."""

from reviewhub.runtime.basics import codec, limits
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.models.interface import Block
from reviewhub.runtime.models.transcript import SERVER_CALLS, readable
from reviewhub.runtime.storage.records import Call

ANTHROPIC = Actor("system", "anthropic", "Anthropic's API")
_STEP = "server."  # begins the last part of such a call's path in the ledger


def is_server_call(call: Call) -> bool:
    return call.path.rpartition("/")[2].startswith(_STEP)


def record_server_calls(caller: Caller, model_call: Call, blocks: list[Block]) -> None:
    """Give each its entry in the ledger and its event, which commit with the reply's outcome."""
    work = caller.work
    results = {block["tool_use_id"]: block for block in blocks if "tool_use_id" in block}
    for index, use in enumerate(block for block in blocks if block["type"] in SERVER_CALLS):
        name = ".".join(filter(None, [use.get("server_name"), use["name"]]))
        name = codec.column_text(name)[:128]
        path = f"{model_call.path}/{_STEP}{model_call.attempts}.{index}"
        call = caller.entry(path, "tool", name, use["input"])
        call.attempts, call.author = 1, Actor("tool", name, name)
        detail = {"arguments": call.arguments}
        if answer := results.get(use["id"]):
            result = work.thread.secrets.mask(readable(answer.get("content")))
            detail["result"] = codec.shorten(result, limits.TRAIL_CHARACTERS)
        work.finish(call, "done", detail.get("result", "The reply held no result for this call."))
        work.report(Action.CALL_UNGATED, call, ANTHROPIC, **detail)
