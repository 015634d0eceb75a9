"""The `reviewhub` command, and a checkout's manage.py."""

import atexit
import gc
import os
import sys
from importlib import import_module

VERSION = "0.2.0"

# Django's own list has some sixty commands, and ours are lost among them.
_HELP = """\
Usage: {program} COMMAND [--help]

Run
  up                a whole hub on this machine; --demo needs no API key
  runner            a runner on its own
  migrate           make or upgrade the tables
  doctor            check the set-up, and prove that the gate is on

Agents
  new               write a working agent and its test
  chat              run a thread and decide its calls in the terminal
  rules             import, export, suggest or simulate rules
  hook claude-code  ask a hub before each of Claude Code's tool calls
  mcp               serve a hub's toolbox to an MCP client over stdio

People
  adduser           add a person, or set their role in a team
  changepassword    set a new password and lift any lock
  createsuperuser   make a person an admin of every team
  reset_two_factor  remove the second factor of someone who lost their device
  token             issue a bearer token to a person or a program

Data
  audit             verify, anchor or export the trail
  export_thread     print one thread as JSON
  prune             delete old threads
  erase             erase a thread or a text from everywhere
  encrypt           encrypt what is stored, or change the key
  backup            write the whole hub to a file
  restore           fill an empty hub from that file
  move_to_postgres  copy a SQLite hub into PostgreSQL

`{program} help --commands` lists Django's commands too."""
_RARE_OPTIONS = {"--version", "--settings", "--pythonpath", "--no-color", "--force-color"}


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(f"ReviewHub {VERSION}")
    elif sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
        print(_HELP.format(program="manage.py" if "manage.py" in sys.argv[0] else "reviewhub"))
    elif sys.argv[1:3] == ["hook", "claude-code"]:
        # It runs before every tool call, so it does without Django.
        from reviewhub.integrations.claude_code import command

        sys.exit(command.main(sys.argv[3:]))
    elif sys.argv[1:2] == ["hook"]:
        print("Usage: reviewhub hook claude-code [--url URL] [--timeout SECONDS]", file=sys.stderr)
        sys.exit(2)  # the one status that blocks the tool
    elif sys.argv[1:2] == ["mcp"]:
        _bridge()
    else:
        _manage()


def _bridge() -> None:
    """It runs on the client's machine, where there is no hub and so no use for Django."""
    try:
        from reviewhub.integrations.toolboxes import bridge
    except ModuleNotFoundError as error:
        sys.exit(f"The bridge needs the extra: pip install 'reviewhub[mcp]'. {error}")
    bridge.main(sys.argv[2:])


def _read_env_file() -> None:
    """Every command reads it, so that `token` and the rest act on the hub that `up` runs."""
    from dotenv import load_dotenv

    before = set(os.environ)
    try:
        load_dotenv(".env", encoding="utf-8-sig")
    except UnicodeEncodeError:
        sys.exit("ReviewHub cannot start: a value in .env needs a UTF-8 locale, such as C.UTF-8.")
    except (OSError, ValueError) as error:
        sys.exit(f"ReviewHub cannot start: .env must be readable UTF-8 text. {error}")
    # The file may be an application's too, so a DATABASE_URL from it must not go unnoticed.
    if sys.argv[1:2] == ["up"] and (added := sorted(os.environ.keys() - before)):
        print(f"From .env: {', '.join(added)}", file=sys.stderr)


def _manage() -> None:
    # The garbage collector would walk all that is imported many times on the way in, and again on
    # the way out, which is a third of a short command's time.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    _read_env_file()
    module = os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reviewhub.settings")
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import BaseCommand, execute_from_command_line
    from django.db import DatabaseError

    try:
        settings = import_module(module)  # Django would hide the reason behind a later error
    except ImproperlyConfigured as error:
        sys.exit(f"ReviewHub cannot start: {error}")
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        settings = None
    if not hasattr(settings, "REVIEWHUB_HOME"):  # an application's .env may name its own
        sys.exit(
            f"ReviewHub cannot start: DJANGO_SETTINGS_MODULE is {module!r}, in the environment or "
            "in .env. Unset it, or name a module on PYTHONPATH that builds on reviewhub.settings."
        )
    BaseCommand.suppressed_base_arguments = _RARE_OPTIONS  # they work, but --help leaves them out
    try:
        execute_from_command_line()
        print(end="", flush=True)  # so that a closed pipe shows here, and not as Python exits
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python's last flush must not complain either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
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
