"""The `reviewhub` command, and a checkout's manage.py."""

import os
import sys
from importlib import import_module

VERSION = "0.1.0"


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(f"ReviewHub {VERSION}")
    elif sys.argv[1:3] == ["hook", "claude-code"]:
        # It runs before every tool call, so it does without Django.
        from reviewhub.integrations.claude_code import command

        sys.exit(command.main(sys.argv[3:]))
    elif sys.argv[1:2] == ["hook"]:
        print("Usage: reviewhub hook claude-code [--url URL] [--timeout SECONDS]", file=sys.stderr)
        sys.exit(2)  # the one status that blocks the tool
    else:
        _manage()


def _manage() -> None:
    module = os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reviewhub.settings")
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line
    from django.db import DatabaseError

    try:
        import_module(module)  # Django would hide the reason behind a later error
    except ImproperlyConfigured as error:
        sys.exit(f"ReviewHub cannot start: {error}")
    try:
        execute_from_command_line()
    except DatabaseError as error:
        if "--traceback" in sys.argv or not (advice := _advice(error)):
            raise
        sys.exit(advice)


def _advice(error: Exception) -> str:
    from django.db import OperationalError

    undefined_table = getattr(error.__cause__, "sqlstate", "") == "42P01"
    if undefined_table or str(error).startswith("no such table"):
        return "The database is empty or out of date. Run `migrate` or `up` first."
    return f"The database cannot be used: {error}" if isinstance(error, OperationalError) else ""
