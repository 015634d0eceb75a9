"""Tools' schemas in the form that the API takes. One that it refuses fails every request."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from reviewhub.runtime.models.interface import Block, Message, Reply

PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")

_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_UNIONS = ("anyOf", "oneOf", "allOf")
_NESTED = (
    *_UNIONS,
    *("items", "prefixItems", "contains", "additionalProperties", "not", "if", "then", "else"),
)


class ToolSchemas:
    """Gives a stand-in to each property name that the API refuses, such as `größe`.

    Only the API sees a stand-in. It ends in a digest, so no other key can be mistaken for it.
    """

    def __init__(self, tools: Sequence[dict[str, Any]]) -> None:
        self._stand_ins: dict[str, dict[str, str]] = {}  # by tool, and then by the real name
        self.definitions = [self._definition(tool) for tool in tools]

    def sent(self, messages: list[Message]) -> list[Message]:
        if not self._stand_ins:
            return messages
        return [
            {**each, "content": _in_calls(each["content"], self._stand_ins)} for each in messages
        ]

    def received(self, reply: Reply) -> Reply:
        real_names = {
            tool: {stand_in: name for name, stand_in in names.items()}
            for tool, names in self._stand_ins.items()
        }
        return replace(reply, content=_in_calls(reply.content, real_names))

    def _definition(self, tool: dict[str, Any]) -> dict[str, Any]:
        names: dict[str, str] = {}
        schema = each_schema(
            tool["input_schema"], lambda part: _with_stand_ins(_in_newest_draft(part), names)
        )
        if names:
            self._stand_ins[tool["name"]] = names
        # The top level must be a plain object. The arguments still have to fit all of the schema.
        if unions := {key: schema.pop(key) for key in _UNIONS if key in schema}:
            rule = f"The arguments must also fit: {json.dumps(unions)}"
            schema["description"] = f"{schema.get('description', '')} {rule}".strip()
        return {**tool, "input_schema": {**schema, "type": "object"}}


def each_schema(schema: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """A copy of a JSON Schema, with `change` applied to it and to every schema inside it."""
    if isinstance(schema, list):
        return [each_schema(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _BY_NAME and isinstance(value, dict):
            copy[key] = {name: each_schema(each, change) for name, each in value.items()}
        elif key in _NESTED:
            copy[key] = each_schema(value, change)
    return change(copy)


def _in_newest_draft(part: dict[str, Any]) -> dict[str, Any]:
    """The API checks every schema against draft 2020-12, whichever draft it names."""
    if isinstance(part.get("items"), list):
        part["prefixItems"], part["items"] = part["items"], part.pop("additionalItems", True)
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(part.get(flag), bool) and part.pop(flag) and bound in part:
            part[flag] = part.pop(bound)
    if isinstance(part.get("required"), bool):
        del part["required"]
    return part


def _with_stand_ins(part: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    def sent(name: str) -> str:
        return name if PROPERTY_NAME.fullmatch(name) else names.setdefault(name, _stand_in(name))

    def described(name: str, spec: Any) -> Any:
        if sent(name) == name or not isinstance(spec, dict):
            return spec
        return {**spec, "description": f"({name}) {spec.get('description', '')}".strip()}

    if isinstance(properties := part.get("properties"), dict):
        part["properties"] = {
            sent(name): described(name, spec) for name, spec in properties.items()
        }
    if isinstance(required := part.get("required"), list):
        part["required"] = [sent(name) for name in required]
    if isinstance(target := part.get("$ref"), str):
        part["$ref"] = re.sub(
            r"(?<=/properties/)[^/]+", lambda step: sent(unquote(step[0])), target
        )
    return part


def _stand_in(name: str) -> str:
    letters = re.sub(r"[^a-z0-9_]", "", unicodedata.normalize("NFKD", name.casefold()))
    return f"{letters[:48]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _in_calls(blocks: list[Block], names: Mapping[str, Mapping[str, str]]) -> list[Block]:
    return [
        {**block, "input": _renamed(block["input"], names[block["name"]])}
        if block["type"] == "tool_use" and block["name"] in names
        else block
        for block in blocks
    ]


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {names.get(key, key): _renamed(item, names) for key, item in value.items()}
    return [_renamed(item, names) for item in value] if isinstance(value, list) else value
