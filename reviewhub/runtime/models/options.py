"""Checks an author's `model_options` and `client`. Without either, the SDK is not imported."""

import inspect
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, StateError
from reviewhub.runtime.basics.names import suggest

_RESERVED = {
    "model": "Give it as model=.",
    "messages": "A before_model hook can change ctx.call.messages.",
    "system": "Give it as an agent's instructions=, or as system= to llm.",
    "stream": "Replies are always streamed.",
    "compaction": "Use hooks.compaction.",
    "output_format": "Use llm(schema=...).",
    "thread": "ReviewHub keeps the transcript, and sends it each time.",
    "resumption": "ReviewHub asks again for a reply that was cut off.",
}
_TYPES = {
    **dict.fromkeys(("thinking", "output_config", "tool_choice", "metadata", "extra_body"), dict),
    **dict.fromkeys(("tools", "betas", "stop_sequences", "mcp_servers"), list),
    "max_tokens": int,
    "effort": str,
}
# Tools that Anthropic defines and its caller has to run, by the start of their type.
_RUN_BY_THE_CALLER = (
    "custom",
    "bash_",
    "browser_",
    "computer_",
    "memory_",
    "text_editor_",
    "wait_",
)


def checked_options(options: Any, tools: Collection[str] | None = None) -> dict[str, Any]:
    """A copy of `model_options`. `tools` names an agent's own tools, and is None for `llm`."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise DefinitionError(f"model_options must be a dict, not {options!r}.")
    options = {
        name: list(value) if isinstance(value, tuple) else codec.copy(value)
        for name, value in options.items()
        if value is not None or name == "cache_control"
    }
    for name, value in options.items():
        _check_option(name, value)
    for name in options.get("extra_body", ()):
        if name in _RESERVED or name in ("tools", "tool_choice"):
            raise DefinitionError(f"model_options cannot set {name!r} through extra_body.")
    if tools is not None and options.get("tool_choice", {}).get("type") in ("any", "tool"):
        raise DefinitionError(
            "a tool_choice of 'any' or 'tool' forces a call in every turn, so the agent could "
            "never answer. Use 'auto', or call the tool from a graph's node."
        )
    _check_server_tools(options.get("tools", []), set(tools or ()))
    return options


def _check_option(name: str, value: Any) -> None:
    if name in _RESERVED:
        raise DefinitionError(f"model_options cannot set {name!r}. {_RESERVED[name]}")
    if name not in (known := {*_fields(beta=True), "effort"} - _RESERVED.keys()):
        raise DefinitionError(
            f"model_options: the SDK has no field {name!r}. {suggest(str(name), sorted(known))} "
            "One that it does not know goes in extra_body."
        )
    if name in _TYPES and type(value) is not _TYPES[name]:
        kind, given = _TYPES[name].__name__, type(value).__name__
        raise DefinitionError(f"model_options: {name} must be of the type {kind}, not {given}.")
    if name == "max_tokens" and value < 1:
        raise DefinitionError(f"model_options: max_tokens must be 1 or more, not {value}.")
    if name == "thinking" and type(value.get("budget_tokens", 0)) is not int:
        raise DefinitionError("model_options: budget_tokens must be a whole number.")


def _check_server_tools(tools: list[Any], taken: set[str]) -> None:
    try:
        codec.check(tools, "model_options['tools']")
    except StateError as error:
        raise DefinitionError(f"{error} An agent's own tools go in tools=.") from None
    for each in tools:
        kind = each.get("type") if isinstance(each, dict) else None
        if not isinstance(kind, str) or kind.startswith(_RUN_BY_THE_CALLER):
            raise DefinitionError(
                "model_options takes only tools that Anthropic runs, such as web search. Nothing "
                f"would run {codec.encode(each)[:80]}. Write it as a @tool, and give it in tools=."
            )
        if each.get("name") in taken:
            raise DefinitionError(f"two tools are named {each['name']}.")
        taken.update([each["name"]] if "name" in each else ())


def check_client(client: Any) -> None:
    if client is None:
        return
    from anthropic._base_client import AsyncAPIClient, SyncAPIClient

    name = type(client).__name__
    if isinstance(client, AsyncAPIClient):
        raise DefinitionError(
            f"client must be synchronous, also for async tools. Use {name.removeprefix('Async')}."
        )
    if not isinstance(client, SyncAPIClient):
        raise DefinitionError(
            f"client must be one of the Anthropic SDK's, such as AnthropicBedrock(), not a {name}."
        )


def is_beta(request: Mapping[str, Any]) -> bool:
    """Whether the request has a field that only the SDK's beta endpoint takes."""
    return not request.keys() <= _fields(beta=False)


@cache
def _fields(*, beta: bool) -> set[str]:
    from anthropic import resources

    messages = resources.beta.Messages if beta else resources.Messages
    return set(inspect.signature(messages.create).parameters) - {"self"}
