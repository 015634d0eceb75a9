"""A prompt as the body of a request to the Messages API."""

import json
from typing import Any

from reviewhub.runtime.models.interface import ModelError, Prompt
from reviewhub.runtime.models.reply_schemas import enforceable
from reviewhub.runtime.models.request_files import with_data
from reviewhub.runtime.models.sendable import sendable
from reviewhub.runtime.models.tool_schemas import ToolSchemas
from reviewhub.runtime.models.transcript import THINKING

COMPACTION_BETA = "compact-2026-09-04"
_NOT_FOR_A_SUMMARY = ("context_management", "stop_sequences")
_ROOM_AFTER_THINKING = 8000  # tokens


def request_for(
    prompt: Prompt, tools: ToolSchemas, max_tokens: int, *, enforce_schema: bool
) -> dict[str, Any]:
    messages = with_data(tools.sent(sendable(prompt.messages)))
    if not messages:
        raise ModelError("There is nothing to send to the model: every message is empty.")
    options = dict(prompt.options)
    thinking_budget = (options.get("thinking") or {}).get("budget_tokens", 0)
    output = dict(options.pop("output_config", None) or {})
    if effort := options.pop("effort", None):
        output["effort"] = effort
    betas = list(options.pop("betas", None) or ())
    if prompt.compact or messages[0]["content"][0]["type"] == "compaction":
        betas.append(COMPACTION_BETA)
    system = prompt.system or ""
    if prompt.compact:
        output.pop("format", None)
        options = {name: each for name, each in options.items() if name not in _NOT_FOR_A_SUMMARY}
        options["compaction"] = {"type": "summarize"}
    elif prompt.schema is not None:
        if enforce_schema and (enforced := enforceable(prompt.schema)):
            output["format"] = {"type": "json_schema", "schema": enforced}
        else:
            system += "\n\nReply with JSON alone, with no code fence, matching this JSON Schema: "
            system += json.dumps(prompt.schema)
    request = {
        "model": prompt.model,
        "max_tokens": max(
            max_tokens, thinking_budget + _ROOM_AFTER_THINKING * bool(thinking_budget)
        ),
        "messages": messages,
        "cache_control": {"type": "ephemeral"},
        **options,
        "system": system if system.strip() else None,
        "tools": [*tools.definitions, *(options.get("tools") or ())] or None,
        "output_config": output or None,
        "betas": list(dict.fromkeys(betas)) or None,
    }
    return {name: value for name, value in request.items() if value is not None}


def mark_last_block(request: dict[str, Any]) -> None:
    """Ask for caching on the last block instead of the request, which every platform takes."""
    control, last = request.pop("cache_control", None), request["messages"][-1]
    *earlier, block = last["content"]
    if control and block["type"] not in THINKING:
        marked = [*earlier, {**block, "cache_control": control}]
        request["messages"][-1] = {**last, "content": marked}
