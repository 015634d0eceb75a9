"""Works out, for a call that is waiting, what the edits that reviewers are trying would do."""

from dataclasses import replace
from typing import Any

from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec
from reviewhub.runtime.definitions.tools import Tool
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.execution.cards import preview_details
from reviewhub.runtime.gate.edited_calls import EditedCall, try_edit
from reviewhub.runtime.storage.records import Call


def preview_edits(caller: Caller, tool: Tool, call: Call) -> None:
    """The call itself is left as it was proposed."""
    work = caller.work
    for edit, arguments in work.desk.edits_to_preview(call).items():
        found = _edited_call(caller, tool, call, arguments)
        with work.transaction():
            work.desk.show_edit(edit, found)


def _edited_call(caller: Caller, tool: Tool, call: Call, edited: dict[str, Any]) -> EditedCall:
    thread, policy = caller.thread, caller.work.policy
    mask = thread.secrets.mask
    try:
        arguments = tool._validate(edited, thread.secrets)
    except Refusal as refusal:
        return EditedCall(mask(refusal.message))
    found = try_edit(tool._proposal(arguments, thread.grants_key, policy.place), policy, mask)
    if found.problem:
        return found  # a preview could show what the rule is there to keep out of reach
    call = replace(call, arguments=arguments)
    preview = preview_details(caller, tool, call)
    return replace(
        found,
        arguments=mask(arguments),
        fingerprint=call.fingerprint,
        preview=mask(preview),
        preview_digest=codec.digest(preview).hex(),
    )
