"""The people and the waiting requests that the pictures show."""

import json
import sys

from tests.support.waiting import wait_until

RULES = """
rules:
  - name: Config goes to whoever is on call
    effect: ask
    tool: push_config
    assign: on-call
    priority: urgent
    deadline: 30m
"""
CLAUDE_CODE_CALLS = [
    ("Bash", {"command": "pytest tests/cart -q"}),
    ("Bash", {"command": "git push origin fix/cart-total"}),
    ("Bash", {"command": "npm install date-fns"}),
    ("Edit", {"file_path": "/srv/shop/cart.py", "old_string": "int(", "new_string": "round("}),
]


def seed_demo(starter, on_call):
    """This runs in the hub's environment, through `hub.call`."""
    from reviewhub.accounts.actions import set_group
    from reviewhub.accounts.models import Team, User
    from reviewhub.demo.seed import seed
    from reviewhub.runtime.basics.actors import COMMAND_LINE

    set_group(COMMAND_LINE, Team.objects.get(), "on-call", [on_call])
    seed(User.objects.get(username=starter))


def ask_as_claude_code(hub):
    program = hub.add_user("claude-code", "program")
    for number, (tool, arguments) in enumerate(CLAUDE_CODE_CALLS):
        event = {
            "hook_event_name": "PreToolUse",
            "session_id": "sample-session",
            "cwd": "/srv/shop",
            "tool_name": tool,
            "tool_input": arguments,
            "tool_use_id": f"toolu_{number}",
        }
        # The hook waits for its decision, so each call needs a process of its own.
        send = "import subprocess, sys; subprocess.run(sys.argv[2:], input=sys.argv[1].encode())"
        hook = [sys.executable, "manage.py", "hook", "claude-code", "--timeout", "3000"]
        token = {"REVIEWHUB_TOKEN": program.token}
        hub.spawn(f"hook{number}", "-c", send, json.dumps(event), *hook, env=token)


def fill(hub):
    """Start the hub, and return its reviewer, lead and admin once the cards are waiting."""
    reviewer, lead, admin = (
        hub.add_user(f"sample-{role}", role) for role in ("reviewer", "lead", "admin")
    )
    hub.call(seed_demo, lead.name, reviewer.name)
    hub.manage("rules", "import", "-", "--team", "default", input=RULES)
    hub.start()
    wait_until(lambda: len(lead.api.pending()) == 6, "the demo's cards")
    ask_as_claude_code(hub)
    wait_until(lambda: len(lead.api.pending()) == 6 + len(CLAUDE_CODE_CALLS), "Claude Code's cards")
    # Its card has Chinese on it, for which the machine may have no font.
    lead.api.ok("POST", "/threads/demo-booking/cancel")
    return reviewer, lead, admin
