"""The names of Claude Code's own tools, and of the arguments that they take."""

from functools import cache
from importlib.resources import files

import yaml

# They change nothing but Claude's own notes and tasks. A subagent's calls each come to the hook.
BOOKKEEPING = frozenset(
    {
        *("TodoWrite", "TodoRead", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
        *("Task", "Agent", "TaskOutput", "TaskStop", "BashOutput", "KillShell", "KillBash"),
        *("EnterPlanMode", "ToolSearch"),
    }
)
ASK_THE_USER = frozenset({"AskUserQuestion", "ExitPlanMode"})


@cache
def arguments() -> dict[str, tuple[str, ...]]:
    """By tool, for those whose calls can be read into effects."""
    table = yaml.safe_load(files(__package__).joinpath("data/tools.yaml").read_bytes())[
        "claude-code"
    ]
    return {tool: tuple(" ".join(roles.values()).split()) for tool, roles in table.items()}


def names() -> frozenset[str]:
    return BOOKKEEPING | ASK_THE_USER | frozenset(arguments())
