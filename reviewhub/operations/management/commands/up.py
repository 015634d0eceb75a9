import errno
import os
import secrets
import socket
from argparse import ArgumentParser
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db.models import Q
from filelock import FileLock, Timeout

from reviewhub.accounts import actions
from reviewhub.accounts.models import Role, User
from reviewhub.audit import trail
from reviewhub.core import db, environment
from reviewhub.demo.seed import seed
from reviewhub.operations import encrypting
from reviewhub.operations.health import is_migrated
from reviewhub.operations.management.base import OperatorCommand, program
from reviewhub.operations.supervisor import KeepsCrashing, Supervisor
from reviewhub.runtime.basics.actors import COMMAND_LINE

FIRST_ADMIN = "admin"


class Command(OperatorCommand):
    help = "Run a whole hub on this machine: the database, the pages and a runner."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000, help="on 127.0.0.1 (default 8000)")
        parser.add_argument(
            "--demo", action="store_true", help="seed a few threads and use a scripted model"
        )

    def handle(self, *, port: int, demo: bool, **options: Any) -> None:
        port = _claim(port)
        # Both this process and its children must see these.
        if not environment.text("REVIEWHUB_URL"):
            settings.REVIEWHUB_URL = os.environ["REVIEWHUB_URL"] = f"http://127.0.0.1:{port}"
        if demo:
            settings.REVIEWHUB_DEMO, os.environ["REVIEWHUB_DEMO"] = True, "1"
        try:
            with FileLock(settings.REVIEWHUB_HOME / "up.lock", timeout=0):
                self._run(port)
        except Timeout:
            raise CommandError(
                f"A hub is already running on {settings.REVIEWHUB_HOME}. "
                "Stop it, or set REVIEWHUB_HOME to another folder."
            ) from None
        except KeepsCrashing as error:
            raise CommandError(error) from None

    def _run(self, port: int) -> None:
        # Before any agent is loaded: a DATABASE_URL in a project's .env is not meant for the hub.
        variables = dict(os.environ)
        if not is_migrated():
            with self.progress("Setting up the database"):
                call_command("migrate", verbosity=0, skip_checks=True)
        encrypting.apply_key()
        password = _make_first_admin()
        try:
            if settings.REVIEWHUB_DEMO:
                _seed()
            db.release()
            if self.stderr.isatty():  # a line and no bar, since the children log here too
                self.stderr.write("Starting the web process and a runner...", style_func=str)
            with Supervisor(port, variables) as supervisor:
                if supervisor.watch(until=lambda: _is_ready(port)):
                    self._greet(password)
                    password = None
                    supervisor.watch()
                self._say("Stopping. Waiting threads carry on at the next start.")
        finally:
            if password:  # it is stored nowhere, so show it even though the start failed
                self._say(f"The first sign-in is {FIRST_ADMIN}, with password {password}")

    def _greet(self, password: str | None) -> None:
        lines = [f"ReviewHub is running at {settings.REVIEWHUB_URL}", ""]
        if password:
            lines += [f"  Username: {FIRST_ADMIN}", f"  Password: {password}", ""]
            lines += ["The password is shown only this once."]
        else:
            lines += [f"Lost the password? Run: {program()} changepassword {FIRST_ADMIN}"]
        if settings.REVIEWHUB_DEMO:
            lines += ["Demo mode: the model is scripted; the tools and the gate are real."]
        elif not (environment.text("ANTHROPIC_API_KEY") or _serves_a_project()):
            self.stderr.write(
                "ANTHROPIC_API_KEY is not set, so any thread that calls the model will fail. "
                "Set it, or add --demo for a scripted model."
            )
        self._say("", *lines, f"Data is kept in {settings.REVIEWHUB_HOME}. Press Ctrl-C to stop.")

    def _say(self, *lines: str) -> None:
        with suppress(OSError):  # the terminal may be gone, and the children must still stop
            self.stdout.write("\n".join(lines))
            self.stdout.flush()


def _claim(port: int) -> int:
    """Check that the port is free; for 0, choose one that is."""
    if not 0 <= port <= 65535:
        raise CommandError(f"--port must be from 0 to 65535, not {port}.")
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        why = "is already in use" if error.errno == errno.EADDRINUSE else "is not ours to use"
        raise CommandError(
            f"Port {port} {why}. Choose another with --port N, or `make run PORT=N`."
        ) from None


def _is_ready(port: int) -> bool:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as web:
            web.request("GET", "/healthz")
            return web.getresponse().status == 200
    except (OSError, HTTPException):
        return False


@trail.action()
def _make_first_admin() -> str | None:
    """Return the new admin's password, or None if the hub already has someone in charge."""
    if User.objects.filter(Q(is_superuser=True) | Q(username__iexact=FIRST_ADMIN)).exists():
        return None
    password = secrets.token_hex(10)
    team = actions.ensure_team(COMMAND_LINE, "default")
    actions.add_person(
        COMMAND_LINE, FIRST_ADMIN, team=team, role=Role.ADMIN, password=password, superuser=True
    )
    return password


def _seed() -> None:
    admins = User.objects.filter(Q(is_superuser=True) | Q(memberships__role=Role.ADMIN))
    if admin := admins.filter(is_active=True).order_by("pk").first():
        seed(admin)


def _serves_a_project() -> bool:
    """A LangGraph project has models and a .env of its own."""
    return Path(settings.REVIEWHUB_AGENTS, "langgraph.json").is_file()
