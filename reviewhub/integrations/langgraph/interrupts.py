"""The shapes that an interrupt's value comes in, and the answer that each expects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from reviewhub.integrations.langgraph import resume_values
from reviewhub.runtime.basics import codec
from reviewhub.runtime.execution import ledger
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Call

YES_OR_NO = "yes_or_no"  # the shape of a bare interrupt that has values for Allow and Deny
_INBOX = {"approve": "accept", "edit": "edit", "respond": "respond", "reject": "ignore"}


@dataclass
class Action:
    """One call that an interrupt asks about. `allows` is in the middleware's words."""

    name: str
    arguments: dict[str, Any]
    allows: list[str]
    description: Any = ""
    schema: dict[str, Any] | None = None
    ref: str = ""

    def __post_init__(self) -> None:
        self.allows = [each for each in _INBOX if each in self.allows]
        if not (isinstance(self.name, str) and self.name and isinstance(self.arguments, dict)):
            raise TypeError("not a call")
        if not self.allows:
            raise ValueError("no known decision")
        # The middleware's own description only repeats the name and the arguments.
        text = codec.as_text(self.description or "")
        self.description = text.partition(f"\n\nTool: {self.name}\nArgs: ")[0].removeprefix(
            "Tool execution requires approval"
        )


def read(value: Any, schema: Any) -> tuple[str, list[Action]]:
    """The shape's name and its calls. Whatever does not quite fit one is `general`."""
    for shape, reader in (("batched", _batched), ("per_call", _per_call), ("inbox", _inbox)):
        try:
            if actions := list(reader(value, schema)):
                return shape, actions
        except (AttributeError, LookupError, TypeError, ValueError):
            continue
    return "general", []


def yes_or_no(value: Any, node: str) -> Action:
    """A bare interrupt as a call, which is named for its node."""
    shown = (
        value
        if isinstance(value, dict)
        else {"question" if isinstance(value, str) else "value": value}
    )
    return Action(node, shown, ["approve", "reject"])


def _batched(value: Any, _: Any) -> Iterator[Action]:
    configs = {config["action_name"]: config for config in value["review_configs"]}
    for asked in value["action_requests"]:
        config = configs[asked["name"]]
        allows, schema = config["allowed_decisions"], config.get("args_schema")
        yield Action(asked["name"], asked["args"], allows, asked.get("description"), schema)


def _per_call(value: Any, schema: Any) -> Iterator[Action]:
    if value["type"] == "tool_approval":
        choices = (schema, *schema.get("$defs", {}).values())
        allows = [each.get("properties", {}).get("type", {}).get("const") for each in choices]
        description, ref = value.get("description"), value["tool_call_id"]
        yield Action(value["name"], value["args"], allows, description, ref=ref)


def _inbox(value: Any, _: Any) -> Iterator[Action]:
    for asked in value if isinstance(value, list) else [value]:
        allows = [ours for ours, theirs in _INBOX.items() if asked["config"].get(f"allow_{theirs}")]
        request = asked["action_request"]
        yield Action(request["action"], request["args"], allows, asked.get("description"))


def answer(work: ThreadWork, shape: str, calls: list[Call]) -> Any:
    """The value to resume with. Raises Denied for a refusal that the interrupt cannot carry."""
    if shape == YES_OR_NO:
        (call,) = calls
        allow, deny = call.notes.resume_values
        if call.finished and call.status != "done":
            return resume_values.with_reason(deny, call.notes.reason)
        return resume_values.with_reason(allow, call.request.reason if call.request else "")
    decisions = [_decision(work, call) for call in calls]
    if shape == "inbox":
        return list(map(_for_inbox, decisions, calls))
    return {"decisions": decisions} if shape == "batched" else decisions[0]


def _decision(work: ThreadWork, call: Call) -> dict[str, Any]:
    allows = call.notes.allowed_decisions or []
    # A per-call interrupt is raised again if its task is run again. If its call has
    # run, approve it again: the ToolNode then gets the result from the ledger.
    if not call.finished or (call.notes.ref and call.attempts):
        if "approve" in allows and call.notes.arguments_before_edit is None:
            return {"type": "approve"}
        return {"type": "edit", "edited_action": {"name": call.name, "args": call.arguments}}
    if call.status != "done" and "reject" in allows:
        return {"type": "reject", "message": call.with_remarks(call.result)}
    if "respond" in allows:
        return {"type": "respond", "message": call.with_remarks(codec.as_text(call.result))}
    ledger.result_of(work, call)
    return {"type": "approve"}  # it has an earlier result, which it gets in place of running


def _for_inbox(decision: dict[str, Any], call: Call) -> dict[str, Any]:
    match decision:
        case {"type": "approve"}:
            request = {"action": call.name, "args": codec.copy(call.arguments)}
            return {"type": "accept", "args": request}
        case {"type": "edit", "edited_action": action}:
            return {"type": "edit", "args": {"action": action["name"], "args": action["args"]}}
        case {"type": "respond", "message": message}:
            return {"type": "response", "args": message}
    return {"type": "ignore", "args": None}
