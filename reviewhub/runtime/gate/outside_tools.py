"""The proposal for a call by an agent that runs elsewhere. Its tools declare nothing."""

import re
from fnmatch import fnmatchcase
from typing import Any

from reviewhub.runtime.gate.effects.arguments import effects_of
from reviewhub.runtime.gate.effects.entries import Roles
from reviewhub.runtime.gate.effects.kinds import risk_of
from reviewhub.runtime.gate.effects.tables import in_force
from reviewhub.runtime.gate.grants import CallKeys
from reviewhub.runtime.gate.judge import Proposal
from reviewhub.runtime.gate.paths import Place

# An outside tool with one of these arguments is taken to run it, in a shell that we do not know.
COMMAND_ARGUMENTS = ("command", "commands", "cmd", "script")
_SHELLS = ("Bash", "PowerShell", "Monitor")  # whatever arguments they are given
# These do not change what a command does or may reach.
_INCIDENTAL = frozenset({"description", "timeout", "timeout_ms", "run_in_background"})


def outside_proposal(
    tool: str,
    arguments: dict[str, Any],
    place: Place,
    *,
    read_only: bool = False,
    asks: bool = True,
    program: int = 0,
    server: str | None = None,
) -> Proposal:
    roles = roles_of_outside_tool(tool, arguments)
    effects = effects_of(roles, arguments, place)
    has_command = tool in _SHELLS or any(name in arguments for name in COMMAND_ARGUMENTS)
    compared = {n: v for n, v in arguments.items() if not (has_command and n in _INCIDENTAL)}
    identity = (program, server, tool)
    keys = CallKeys(
        identity,
        compared,
        narrowed_to=tuple(compared) if has_command else (),
        folder=place.cwd,
        shared_with=(program, server) if is_claude_code_tool(tool, arguments) else identity,
        read_from=tuple(name for name, role in roles if role != "ignores"),
        runs_command=any(role.startswith("runs") for _, role in roles),
        whole_tool_is_safe=not effects and (is_look_up(tool) or not _changes_something(tool)),
    )
    risk = risk_of(effects) if effects else "low" if read_only else "medium"
    return Proposal(tool, arguments, risk, read_only, asks, effects, keys)


def roles_of_outside_tool(tool: str, arguments: dict[str, Any]) -> Roles:
    tables = in_force()
    for pattern, roles in tables.tools.items():
        if fnmatchcase(tool, pattern):
            return roles
    if is_claude_code_tool(tool, arguments):
        roles = tables.claude_code[tool]
        listed = {name for name, _ in roles}
        # Such as `dangerouslyDisableSandbox`, or whatever a later version adds.
        return (*roles, *((n, "unlisted") for n in arguments if n not in listed and arguments[n]))
    return tuple((name, "runs_other") for name in COMMAND_ARGUMENTS if name in arguments)


def is_claude_code_tool(tool: str, arguments: dict[str, Any]) -> bool:
    """Another agent may have a tool of the same name, which takes other arguments."""
    if tool in _SHELLS or (tool == "Grep" and "pattern" in arguments):
        return True
    roles = in_force().claude_code.get(tool, ())
    return any(name in arguments for name, role in roles if role != "ignores")


def is_look_up(tool: str) -> bool:
    """Whether it is named as `get_order` is. That is a hint for a person, and allows nothing."""
    words = re.findall(r"[a-z]+", re.sub(r"(?=[A-Z][a-z])", " ", _own_name(tool)).lower())
    starts = bool(words) and words[0] in in_force().words["looks_up"]
    return starts and {"and", "or", "then"}.isdisjoint(words) and not has_risky_name(tool)


def has_risky_name(tool: str) -> bool:
    return in_force().has_word("risky", _own_name(tool))


def _changes_something(tool: str) -> bool:
    return has_risky_name(tool) or in_force().has_word("changes", _own_name(tool))


def _own_name(tool: str) -> str:
    return tool.rpartition("__")[2]  # without its server, as in mcp__shop__refund
