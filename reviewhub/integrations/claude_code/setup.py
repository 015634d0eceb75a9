"""What it takes to connect Claude Code: its settings, and rules to start from."""

import shlex
from importlib.resources import files
from typing import Any

from reviewhub.integrations.claude_code.command import AFTER_THE_CALL, USUAL_WAIT

# Only the status 2 blocks a call in every version of Claude Code, and a shell that cannot find the
# command exits with another. This is `|| exit 2` for both sh and PowerShell 5.1, which has no `||`.
# After a success, sh reads the bracket as `0 - + 0` and PowerShell as `True - True + 0`. After a
# failure it is not 0 in either, and `!!` makes it 1.
_EXIT_2_ON_FAILURE = "exit $((2 * !!($? - $true + 0)))"


def command_settings(url: str) -> dict[str, Any]:
    # The two shells escape an apostrophe differently.
    command = "reviewhub hook claude-code --url " + shlex.quote(url.replace("'", "%27"))
    hook = {"type": "command", "command": command}
    return _settings(hook | {"command": f"{command}; {_EXIT_2_ON_FAILURE}"}, hook)


def http_settings(url: str) -> dict[str, Any]:
    # Claude Code does not set CLAUDE_PROJECT_DIR for an HTTP hook, so no header can carry it.
    hook = {
        "type": "http",
        "url": f"{url}/api/hooks/claude-code",
        "headers": {"Authorization": "Bearer $REVIEWHUB_TOKEN"},
        "allowedEnvVars": ["REVIEWHUB_TOKEN"],
    }
    return _settings(hook, hook)


def starter_rules() -> bytes:
    return files(__package__).joinpath("starter.yaml").read_bytes()


def _settings(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    """Only the hook before a call may block. After it, Claude would be told that it never ran."""
    hooks = {
        # The hub must give up first: without `onFailure`, Claude Code's time-out lets the tool run.
        "PreToolUse": {**before, "timeout": USUAL_WAIT + 60, "onFailure": "block"},
        **{event: {**after, "timeout": 30} for event in AFTER_THE_CALL},
    }
    return {"hooks": {event: [{"matcher": "*", "hooks": [hook]}] for event, hook in hooks.items()}}
