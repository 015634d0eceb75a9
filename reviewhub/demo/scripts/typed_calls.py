"""The script for an author's own agent. It makes the one call that the message spells out."""

import json
import math
import shlex
from collections.abc import Sequence
from typing import Any

from reviewhub.demo.scripts.play import Script, call, say


def script(tools: Sequence[dict[str, Any]], request: str) -> Script:
    """`request` is a tool's name and its arguments, such as `refund order=A-17 amount=40`."""
    parameters = {
        tool["name"]: tool["input_schema"].get("properties", {})
        for tool in tools
        if "input_schema" in tool  # Anthropic's server tools have none, and cannot run here
    }
    try:
        name, *pairs = shlex.split(request)
        texts = dict(pair.split("=", 1) for pair in pairs)
    except ValueError:
        return _help(parameters)
    if name not in parameters:
        return _help(parameters)
    arguments = {key: _value(text, parameters[name].get(key, {})) for key, text in texts.items()}
    (result,) = yield say(f"I will call {name}, as you typed.", call(name, **arguments))
    return f"`{name}` {'did not succeed' if result.failed else 'returned'}: {result.text}"


def _value(text: str, schema: dict[str, Any]) -> Any:
    """Text stays text where the parameter takes it, so that an order `17` is not a number."""
    if any(choice.get("type") == "string" for choice in schema.get("anyOf", [schema])):
        return text
    try:
        return json.loads(text, parse_constant=str, parse_float=_float_if_finite)
    except ValueError:
        return text


def _float_if_finite(text: str) -> float | str:
    """A number such as `1e999` stays text, because it would become infinity, which JSON lacks."""
    number = float(text)
    return number if math.isfinite(number) else text


def _help(parameters: dict[str, dict[str, Any]]) -> str:
    forms = (" ".join([tool, *(f"{key}=..." for key in keys)]) for tool, keys in parameters.items())
    return (
        "No API key is set, so I am a script and understand no sentences. Type one of these calls, "
        "with quotes around a value that has spaces:\n\n"
    ) + "\n".join(f"- `{form}`" for form in forms)
