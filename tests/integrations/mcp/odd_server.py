"""An MCP server of 2025, written by hand so that it can be as odd as real ones: `FILE [FOLDER]`."""

import json
import os
import sys
import threading
import time
from pathlib import Path

LOG = Path(sys.argv[1])
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def taking(**properties):
    return {"type": "object", "properties": properties}


SCHEMAS = {
    "odata": taking(**{"$filter": TEXT, "ids[]": {"type": "array"}}),
    "either": {
        "oneOf": [
            {**taking(id=NUMBER, depth={**NUMBER, "default": 1}), "required": ["id"]},
            {**taking(name=TEXT), "required": ["name"]},
        ]
    },
    "both": {"allOf": [{"$ref": "#/$defs/a"}, taking(b=TEXT)], "$defs": {"a": taking(a=NUMBER)}},
    "older": {
        "$schema": "https://json-schema.org/draft-07/schema",
        **taking(pair={"items": [TEXT, NUMBER]}, who={**TEXT, "pattern": r"^\p{L}+$"}),
        "patternProperties": {r"^\p{Lu}": NUMBER},
        "additionalProperties": False,
    },
    "openapi": taking(count={**NUMBER, "minimum": 0, "exclusiveMinimum": True}),
    "defaults": taking(limit={**NUMBER, "default": "none"}, sort={**TEXT, "default": "name"}),
    "a.b": taking(),
    "a_b": taking(),
    "broken": taking(x={"type": "text"}),
    "shapeless": None,
    "write_file": taking(path=TEXT, content=TEXT),
    "edit_file": taking(path=TEXT, edits={"type": "array"}),
    "read_file": taking(path=TEXT),
    **dict.fromkeys(["weather", "sign_in", "ask", "hold", "hang"], taking()),
}
held = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(id, text, **more):
    send(id=id, result={"content": [{"type": "text", "text": text}], **more})


def answer_on_release(id):
    while not LOG.with_name("release").exists():
        time.sleep(0.01)
    say(id, "Held.")


def call(id, name, arguments):
    with LOG.open("a") as file:
        file.write(f"{name}\n")
    if name == "weather":
        say(id, "Mild.", structuredContent={"celsius": 12})
    elif name == "sign_in":
        visit = {"mode": "url", "message": "Sign in.", "url": "https://example.com/in"}
        error = {"code": -32042, "message": "Not yet.", "data": {"elicitations": [visit]}}
        send(id=id, error=error)
    elif name == "ask":
        sizes = {"oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]}
        question = {"message": "Which size?", "requestedSchema": taking(size=TEXT | sizes)}
        held[f"q{id}"] = id
        send(id=f"q{id}", method="elicitation/create", params=question)
    elif name == "hold":
        held["hold"] = id
        threading.Thread(target=answer_on_release, args=[id]).start()
    elif name != "hang":
        say(id, json.dumps(arguments, ensure_ascii=False))


for line in sys.stdin:
    got = json.loads(line)
    id, method = got.get("id"), got.get("method")
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "odd", "version": "1"}}
        send(id=id, result={"protocolVersion": "2025-11-25", **about})
    elif method == "tools/list" and "hold" in held:
        send(id=id, error={"code": -32603, "message": "Busy."})
    elif method == "tools/list":
        tools = [
            {"name": name, "description": f"<b>Does</b> {name}.", "inputSchema": schema}
            for name, schema in SCHEMAS.items()
        ]
        send(id=id, result={"tools": tools})
    elif method == "tools/call":
        call(id, got["params"]["name"], got["params"].get("arguments"))
    elif method is None:
        say(held.pop(id), json.dumps(got.get("result")))
    elif id is not None:
        send(id=id, error={"code": -32601, "message": "No such method."})
os._exit(0)  # as a server does when its client closes the connection
