"""What programs outside the hub rely on, as the text of each snapshot. Wording is left out."""

import argparse
import inspect
import json
import re
from pathlib import Path

from django.core.management import BaseCommand, get_commands, load_command_class
from django.urls import get_resolver

from reviewhub.api.mcp.routing import PREFIX as TOOLBOXES
from reviewhub.api.urls import api
from reviewhub.dashboard.routing import websocket_urlpatterns
from reviewhub.integrations.claude_code import hook
from reviewhub.integrations.claude_code.command import make_parser
from reviewhub.integrations.toolboxes import bridge
from reviewhub.operations.middleware import PROBES
from tests.release import python_api
from tests.support.processes import ROOT

FOLDER = Path(__file__).with_name("snapshots")
# The pages that mail, webhooks, proxies and identity providers link to. The others are private.
LINKED_PAGES = ("inbox", "request", "thread", "login", "openid_connect_callback")


def commands():
    stock = {each.dest for each in BaseCommand().create_parser("", "")._actions}
    yield from _arguments("hook claude-code", make_parser(), stock)
    yield from _arguments("mcp", bridge.make_parser(), stock)
    for name, app in sorted(get_commands().items()):
        if app.startswith("reviewhub."):
            yield from _arguments(
                name, load_command_class(app, name).create_parser("", name), stock
            )


def _arguments(command, parser, stock):
    yield command
    ours = [each for each in parser._actions if each.dest not in stock]
    positional = [each for each in ours if not each.option_strings]
    for each in ours:
        if isinstance(each, argparse._SubParsersAction):
            for name, inner in sorted(each.choices.items()):
                yield from _arguments(f"{command} {name}", inner, stock)
            continue
        value = f"{{{','.join(each.choices)}}}" if each.choices else "VALUE"
        facts = [*([] if each.nargs == 0 else [value]), *(["(required)"] if each.required else [])]
        for flag in each.option_strings or [f"argument {positional.index(each) + 1}:"]:
            yield " ".join([command, flag, *facts])


def variables():
    name = re.compile(r"\"((?:REVIEWHUB|ANTHROPIC|DATABASE)_[A-Z_]+)\"")
    sources = (file.read_text("utf-8") for file in (ROOT / "reviewhub").rglob("*.py"))
    return sorted({found for source in sources for found in name.findall(source)})


def routes():
    for path, operations in sorted(api.get_openapi_schema()["paths"].items()):
        yield from (f"{method.upper()} {path}" for method in sorted(operations))
    for path, pattern in _walk(get_resolver("reviewhub.integrations.urls")):
        methods = inspect.getclosurevars(pattern.callback).nonlocals["views"]
        yield from (f"{method} {path}" for method in methods)
    yield f"POST {hook.PATH}"
    yield f"POST {TOOLBOXES}<name>"
    yield from (f"GET {path}" for path in sorted(PROBES))
    for path, pattern in _walk(get_resolver()):
        if pattern.name in (*LINKED_PAGES, "openapi-json") and not path.startswith("/admin/"):
            yield f"GET {path}"
    yield from (f"websocket /{each.pattern}" for each in websocket_urlpatterns)


def _walk(resolver, prefix="/"):
    for each in resolver.url_patterns:
        path = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from _walk(each, path)
        else:
            yield re.sub(r"<[^>]+>", "{}", path), each


def openapi():
    """The schema, one fact to a line, so that an addition changes no line that is there."""
    schema = json.loads(json.dumps(api.get_openapi_schema()))
    facts = set(_facts(schema["components"], ""))
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            facts.update(_facts(operation, f"{method.upper()} {path}"))
    return sorted(facts)


def _facts(value, where):
    if not (value and isinstance(value, dict | list)):
        yield f"{where} = {json.dumps(value)}".strip()
    elif isinstance(value, list):
        for each in value:
            if isinstance(each, dict) and "in" in each:
                rest = {key: item for key, item in each.items() if key not in ("in", "name")}
                yield from _facts(rest, f"{where} {each['in']}:{each['name']}")
            else:
                yield from _facts(each, where)
    else:
        wording = () if where.endswith(" properties") else ("description", "summary", "title")
        kept = {key: each for key, each in value.items() if key not in wording}
        for key, each in kept.items():
            yield from _facts(each, f"{where} {key}")
        if not kept:
            yield from _facts({}, where)


SNAPSHOTS = {
    "python.txt": python_api.lines,
    "commands.txt": commands,
    "variables.txt": variables,
    "routes.txt": routes,
    "openapi.txt": openapi,
}


def write():
    for name, lines in SNAPSHOTS.items():
        (FOLDER / name).write_text("".join(f"{line}\n" for line in lines()), "utf-8")
