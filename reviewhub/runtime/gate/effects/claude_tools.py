"""The names of Claude Code's own tools, and of the arguments that they take."""

from typing import Any

from reviewhub.runtime.gate.effects.tables import in_force

_STARTS_A_SUBAGENT = frozenset({"Agent", "Task"})
# They change nothing but Claude's own notes and tasks. A subagent's calls each come to the hook.
# Ask `is_bookkeeping` about a call, since some subagents do more.
BOOKKEEPING = _STARTS_A_SUBAGENT | {
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskStop"),
    *("EnterPlanMode", "ToolSearch", "ReportFindings", "CronList"),
    *("TodoRead", "TaskOutput", "BashOutput", "KillShell", "KillBash"),  # in older versions
}
QUESTION, PLAN = "AskUserQuestion", "ExitPlanMode"
ASK_THE_USER = frozenset({QUESTION, PLAN})

# Any other type has a definition that the hub cannot see, which may set `isolation` itself.
_BUILT_IN_SUBAGENTS = ("general-purpose", "Explore", "Plan", "claude", "claude-code-guide", "fork")
# Not `isolation`, which makes a git worktree or runs the subagent where there is no hook.
_PLAIN_SUBAGENT_ARGUMENTS = frozenset(
    {
        *("description", "prompt", "subagent_type", "name", "model", "effort"),
        *("run_in_background", "resume", "max_turns"),
    }
)


def is_bookkeeping(tool: str, given: dict[str, Any]) -> bool:
    """Whether this call of Claude Code's need not ask."""
    if tool not in _STARTS_A_SUBAGENT:
        return tool in BOOKKEEPING
    built_in = given.get("subagent_type", "general-purpose") in _BUILT_IN_SUBAGENTS
    return built_in and given.keys() <= _PLAIN_SUBAGENT_ARGUMENTS


def arguments() -> dict[str, tuple[str, ...]]:
    """By tool, for those whose calls can be read into effects."""
    return {tool: tuple(dict(roles)) for tool, roles in in_force().claude_code.items()}


def names() -> frozenset[str]:
    return BOOKKEEPING | ASK_THE_USER | frozenset(arguments())
