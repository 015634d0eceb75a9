"""What it takes to connect Claude Code: its settings, and rules to start from."""

import shlex
from importlib.resources import files
from typing import Any

from reviewhub.integrations.claude_code.command import USUAL_WAIT

_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")


def command_settings(url: str) -> dict[str, Any]:
    # A shell that cannot find the command exits with 127, after which the tool would run.
    command = f"reviewhub hook claude-code --url {shlex.quote(url)} || exit 2"
    return _settings({"type": "command", "command": command})


def http_settings(url: str) -> dict[str, Any]:
    return _settings(
        {
            "type": "http",
            "url": f"{url}/api/hooks/claude-code",
            "headers": {"Authorization": "Bearer $REVIEWHUB_TOKEN"},
            "allowedEnvVars": ["REVIEWHUB_TOKEN"],
        },
        onFailure="block",
    )


def starter_rules() -> bytes:
    return files(__package__).joinpath("starter.yaml").read_bytes()


def _settings(hook: dict[str, Any], **before: str) -> dict[str, Any]:
    # The hub must give up first: Claude Code's own time-out lets the tool run.
    first = {**hook, "timeout": USUAL_WAIT + 60, **before}
    hooks = [first, *[{**hook, "timeout": 30}] * 2]
    return {
        "hooks": {
            event: [{"matcher": "*", "hooks": [each]}]
            for event, each in zip(_EVENTS, hooks, strict=True)
        }
    }
