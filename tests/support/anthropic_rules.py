"""What the Messages API refuses, as its SDK and documentation describe it."""

import base64
import hashlib
import json
import re

COMPACTION_BETA = "compact-2026-09-04"
MODELS = {"claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"}
REQUIRED = {"model", "max_tokens", "messages"}
OPTIONAL = {
    *("system", "tools", "tool_choice", "stream", "cache_control", "output_config", "thinking"),
    *("metadata", "stop_sequences", "service_tier"),
}
WINDOW = 500_000  # characters, in the smallest of the models' context windows
BLOCKS = {  # the fields that each kind must have, and those it may have
    "text": ({"text"}, {"citations"}),
    "image": ({"source"}, set()),
    "document": ({"source"}, {"title"}),
    "tool_use": ({"id", "name", "input"}, {"caller"}),
    "server_tool_use": ({"id", "name", "input"}, {"caller"}),
    "web_search_tool_result": ({"tool_use_id", "content"}, {"caller"}),
    "tool_result": ({"tool_use_id"}, {"content", "is_error"}),
    "thinking": ({"thinking", "signature"}, set()),
    "redacted_thinking": ({"data"}, set()),
    "compaction": ({"content"}, {"signature", "encrypted_content"}),
}
NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
SOURCES = {  # by kind of block and of source: each media type, and how its bytes begin
    ("image", "base64"): {
        "image/png": b"\x89PNG",
        "image/jpeg": b"\xff\xd8",
        "image/gif": b"GIF8",
        "image/webp": b"RIFF",
    },
    ("document", "base64"): {"application/pdf": b"%PDF"},
    ("document", "text"): {"text/plain": b""},
}


class Invalid(Exception):
    """Answered with a 400."""


def need(condition, message):
    if not condition:
        raise Invalid(message)


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def flat(messages):
    return [(turn["role"], block) for turn in messages for block in blocks_of(turn["content"])]


def thinking_signature(body, before, text):
    """Binds a thinking block to the system prompt, the tools and every block before it."""
    said = [
        (role, {key: value for key, value in block.items() if key != "cache_control"})
        for role, block in before
        if block.get("text", "-").strip()
    ]
    return digest([body.get("system"), body.get("tools"), said, text])


def check(body, betas, window=WINDOW):
    allowed = OPTIONAL | ({"compaction"} if COMPACTION_BETA in betas else set())
    _fields("request", body, REQUIRED, allowed)
    need(body["max_tokens"] <= 64_000, "max_tokens: too large")
    budget = body.get("thinking", {}).get("budget_tokens", 0)
    need(budget < body["max_tokens"], "max_tokens must be greater than thinking.budget_tokens")
    _fields("output_config", body.get("output_config", {}), set(), {"format", "effort"})
    for block in blocks_of(body.get("system", [])):
        need(block["text"].strip(), "system: text content blocks must contain non-whitespace text")
    _check_tools(body.get("tools", []))
    if output := body.get("output_config", {}).get("format"):
        _fields("output_config.format", output, {"type", "schema"}, set())
        _check_schema(output["schema"])
        _check_complexity(output["schema"])
    need(body["messages"], "messages: at least one message is required")
    for index, message in enumerate(body["messages"]):
        where = f"messages.{index}"
        _fields(where, message, {"role", "content"}, set())
        need(message["role"] in ("user", "assistant"), f"{where}: unexpected role")
        need(message["content"], f"{where}: all messages must have non-empty content")
        for block in blocks_of(message["content"]):
            _check_block(where, block)
    _check_results(body["messages"])
    _check_server_results(body["messages"])
    _check_files(body["messages"])
    length = _length([body.get("system"), body.get("tools"), body["messages"]])
    need(
        length <= window,
        f"prompt is too long: {length * 2 // 5} tokens > {window * 2 // 5} maximum",
    )
    _check_signatures(body, betas)


def parts(value):
    """Every object inside a JSON value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from parts(item)


def _length(value):
    encoded = sum(len(part["data"]) for part in parts(value) if part.get("type") == "base64")
    return len(json.dumps(value, ensure_ascii=False)) - encoded


def _fields(where, value, required, optional):
    need(required <= set(value), f"{where}: {sorted(required - set(value))}: Field required")
    extra = sorted(set(value) - required - optional)
    need(not extra, f"{where}: {extra}: Extra inputs are not permitted")


def _check_tools(tools):
    for tool in tools:
        if "type" in tool:
            need(tool["type"].startswith("web_search_"), f"tools: unknown type {tool['type']}")
            continue
        _fields("tools", tool, {"name", "input_schema"}, {"description", "strict", "cache_control"})
        need(NAME.fullmatch(tool["name"]), f"tools: name should match {NAME.pattern}")
        schema = tool["input_schema"]
        need(schema.get("type") == "object", "tools: input_schema.type should be 'object'")
        need(not {"oneOf", "anyOf", "allOf"} & set(schema), "tools: no union at the top level")
        for part in parts(schema):
            for name in (
                part["properties"] if part.get("type") == "object" and "properties" in part else ()
            ):
                need(
                    PROPERTY.fullmatch(name),
                    f"tools: property keys should match {PROPERTY.pattern}",
                )
    need(len({tool["name"] for tool in tools}) == len(tools), "tools: names must be unique")


def _check_schema(schema):
    if schema.get("type") == "object":
        need(schema.get("additionalProperties") is False, "additionalProperties must be false")
    need(not {"minimum", "maximum", "maxLength"} & set(schema), "unsupported schema keyword")
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in filter(None, [*named, *schema.get("anyOf", []), schema.get("items")]):
        _check_schema(part)


def _check_complexity(schema):
    defs = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}

    def follow(part, inside):
        for target in (each["$ref"] for each in parts(part) if "$ref" in each):
            need(target in defs, f"schema: cannot resolve {target}")
            need(target not in inside, "schema: recursive schemas are not supported")
            follow(defs[target], {*inside, target})

    follow(schema, set())
    objects = [part for part in parts(schema) if part.get("type") == "object"]
    fields = [(name, each) for part in objects for name, each in part["properties"].items()]
    unions = sum("anyOf" in each or isinstance(each.get("type"), list) for _, each in fields)
    need(unions <= 16, "schema: too many parameters with union types")
    required = sum(len(part.get("required", ())) for part in objects)
    need(len(fields) - required <= 24, "schema: too many optional parameters")


def _check_files(messages):
    blocks = [(role, each) for role, block in flat(messages) for each in (block, *_inside(block))]
    files = [(role, block) for role, block in blocks if block["type"] in ("image", "document")]
    need(len(files) <= 100, "too many images and documents")
    for role, block in files:
        kind, source = block["type"], block["source"]
        need(role == "user", f"{kind} blocks are not permitted in assistant turns")
        _fields(f"{kind}.source", source, {"type", "media_type", "data"}, set())
        starts = SOURCES.get((kind, source["type"]), {})
        need(source["media_type"] in starts, f"{kind}.source: unexpected type or media_type")
        if source["type"] == "base64":
            data = base64.b64decode(source["data"], validate=True)
            need(data.startswith(starts[source["media_type"]]), f"{kind} does not match its type")
            need(kind != "image" or len(source["data"]) <= 10 * 2**20, "image exceeds 10 MB")


def _inside(block):
    return blocks_of(block.get("content", [])) if block["type"] == "tool_result" else []


def _check_server_results(messages):
    waiting = set()
    for role, block in flat(messages):
        if block["type"] == "server_tool_use":
            waiting.add(block["id"])
        elif block["type"] == "web_search_tool_result":
            need(block["tool_use_id"] in waiting, "a server tool's result follows no such call")
            waiting.remove(block["tool_use_id"])
        elif role == "user" and block["type"] != "tool_result":
            need(not waiting, f"server_tool_use ids {waiting} were found without results")


def _check_block(where, block):
    need(block.get("type") in BLOCKS, f"{where}: unknown block type {block.get('type')}")
    required, optional = BLOCKS[block["type"]]
    _fields(where, block, required, optional | {"type", "cache_control"})
    if block["type"] == "text":
        need(block["text"].strip(), f"{where}: text blocks must contain non-whitespace text")
    elif block["type"] == "tool_use":
        need(NAME.fullmatch(block["id"]), f"{where}: tool_use.id should match {NAME.pattern}")
        need(isinstance(block["input"], dict), f"{where}: tool_use.input should be an object")
    elif block["type"] == "tool_result":
        content = block.get("content", "")
        need(isinstance(content, str | list), f"{where}: content should be a string or a list")
        need(content or not block.get("is_error"), f"{where}: an error result cannot be empty")
        for part in content if isinstance(content, list) else ():
            _check_block(where, part)


def _check_results(messages):
    waiting, seen = [], set()
    for index, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        need(
            sorted(results) == sorted(waiting) and (not results or message["role"] == "user"),
            f"messages.{index}: tool_use ids {waiting} need their tool_result blocks, "
            f"and no others, in the next user message; found {results}",
        )
        leading = all(block["type"] == "tool_result" for block in blocks[: len(results)])
        need(leading, f"messages.{index}: tool_result blocks must come first")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        need(not waiting or message["role"] == "assistant", "tool_use is for the assistant")
        unique = len(set(waiting) - seen) == len(waiting)
        need(unique, f"messages.{index}: tool_use ids must be unique")
        seen.update(waiting)
    need(not waiting, f"tool_use ids {waiting} were found without tool_result blocks")


def _check_signatures(body, betas):
    blocks = flat(body["messages"])
    for place, (_, block) in enumerate(blocks):
        if block["type"] == "thinking":
            expected = thinking_signature(body, blocks[:place], block["thinking"])
            need(block["signature"] == expected, "a thinking block, or what precedes it, changed")
        elif block["type"] == "compaction":
            need(COMPACTION_BETA in betas, "unknown block type compaction")
            need(place == 0, "the compaction block is not the first block of the conversation")
            need(block.get("signature") == digest(block["content"]), "invalid compaction signature")
