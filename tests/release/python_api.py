"""The public Python API, one name to a line, without annotations or docstrings."""

import inspect
import typing
from importlib import import_module

from reviewhub import Agent, Denied, Graph, Preview, Retry, Stop, ToolError, UnknownOutcome, tool
from reviewhub.runtime.definitions.hooks import EVENTS
from reviewhub.testing import Refusal, call, run

MODULES = ("reviewhub", "reviewhub.hooks", "reviewhub.testing", "reviewhub.integrations.mcp")
NOT_CONSTRUCTED = ("Context", "Refusal", "Tool")
INHERITED = {"Agent": ("add_conditional_edges", "add_edge", "add_node")}  # and not promised


def lines():
    for name in MODULES:
        module = import_module(name)
        for each in sorted(module.__all__):
            yield _describe(f"{name}.{each}", getattr(module, each))
    for label, value in _samples().items():
        hidden = dir(Exception) if isinstance(value, BaseException) else INHERITED.get(label, ())
        for name in dir(value):
            if not name.startswith("_") and name not in hidden:
                member = getattr(value, name)
                yield f"{label}.{name}{_signature(member) if inspect.ismethod(member) else ''}"
    yield from (f"event.{name}" for name in EVENTS)


def _samples():
    """One of everything that a program is handed, since only an instance shows all its fields."""
    seen = {}

    @tool
    def ping() -> None: ...

    agent = Agent("agent", instructions="", tools=[ping])
    agent.add_hook("before_tool", lambda state, ctx: seen.update(ctx=ctx))
    thread = run(agent, "go", model=[call(ping), "done"])
    request = thread.pending[0]
    request.allow_once()
    return {
        "Agent": agent,
        "Graph": Graph("graph", None),
        "Tool": ping,
        "Preview": Preview(""),
        "Retry": Retry(),
        **{kind.__name__: kind("") for kind in (Denied, Refusal, Stop, ToolError, UnknownOutcome)},
        "ctx": seen["ctx"],
        "ctx.call": seen["ctx"].call,
        "ctx.usage": seen["ctx"].usage,
        "thread": thread,
        "thread.pending[]": request,
        "thread.checkpoints[]": thread.checkpoints[0],
        "thread.events[]": thread.events[0],
        "thread.events[].actor": thread.events[0].actor,
        "thread.prompts[]": thread.prompts[0],
    }


def _describe(name, value):
    if isinstance(value, str):
        return f"{name} = {value!r}"
    if not inspect.isclass(value):
        return name + _signature(getattr(value, "fn", value))
    made = inspect.isfunction(value.__init__) and value.__name__ not in NOT_CONSTRUCTED
    caught_as = [base.__name__ for base in (Exception, BaseException) if issubclass(value, base)]
    return ", a kind of ".join([f"class {name}{_signature(value) if made else ''}", *caught_as[:1]])


def _signature(function):
    found = []
    for each in inspect.signature(function).parameters.values():
        if typing.get_origin(each.annotation) is typing.Unpack:
            (options,) = typing.get_args(each.annotation)
            found += [
                inspect.Parameter(name, each.KEYWORD_ONLY, default=...)
                for name in options.__annotations__
            ]
        elif not each.name.startswith("_"):
            wording = isinstance(each.default, str) and " " in each.default
            found.append(
                each.replace(annotation=each.empty, default=... if wording else each.default)
            )
    return str(inspect.Signature(found)).replace("Ellipsis", "...")
