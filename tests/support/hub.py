"""A whole hub for a test: real daphne and runner processes on a data folder of their own.

with Hub(agents={"echo.py": SOURCE}) as hub:
    hub.start()
    ann = hub.add_user("ann")
    thread = ann.api.start("echo", "hello")
    ann.api.decide(ann.api.wait_for_request(thread))
"""

import atexit
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from tests.support import postgres, remote
from tests.support.client import Api
from tests.support.processes import ROOT, Process, clean_environment
from tests.support.waiting import free_port

PASSWORD = "correct horse battery"


@dataclass
class Account:
    name: str
    password: str | None
    token: str
    api: Api


class Hub:
    """`agents` is a folder, or {file name: source}; left out, it is the bundled agents.

    `database` is "sqlite" or a PostgreSQL server's URL; left out, it follows `--database`.
    """

    alive = []  # whose logs a failing test shows

    def __init__(self, agents=None, *, database=None, env=None, demo=False, migrated=True):
        self._stack = ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="reviewhub-hub-"))
        self._stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.home = self.folder / "home"
        self.home.mkdir(mode=0o700)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.webs = []
        self.runners = []
        self.env = {
            **clean_environment(),
            "DJANGO_SETTINGS_MODULE": "tests.support.hub_settings",
            "PYTHONPATH": str(ROOT),
            "PYTHONUNBUFFERED": "1",
            "REVIEWHUB_DEMO": "1" if demo else "0",
            "REVIEWHUB_HOME": str(self.home),
            "REVIEWHUB_URL": self.url,
            **{name: str(value) for name, value in (env or {}).items()},
        }
        self.agents = agents
        if isinstance(agents, dict):
            self.agents = self.folder / "agents"
            self.agents.mkdir()
            for name, source in agents.items():
                (self.agents / name).write_text(textwrap.dedent(source))
        if self.agents:
            self.env["REVIEWHUB_AGENTS"] = str(self.agents)
        server = database or os.environ.get("TEST_POSTGRES_URL", "sqlite")
        self.database_url = None
        if server != "sqlite":
            name = f"hub_{secrets.token_hex(6)}"
            if migrated:
                copy_template(server, name)
            else:
                postgres.execute(server, f"CREATE DATABASE {name}")
            self.database_name = name
            self.database_url = self.env["DATABASE_URL"] = f"{server.rpartition('/')[0]}/{name}"
        elif migrated:
            copy_template(server, self.home / "reviewhub.sqlite3")
        Hub.alive.append(self)
        self._stack.callback(Hub.alive.remove, self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._stack.close()

    @property
    def web(self):
        return self.webs[0]

    @property
    def runner(self):
        return self.runners[0]

    def start(self, webs=1, runners=1):
        """Start the processes that have stopped, and add more until there are this many."""
        while len(self.webs) < webs:
            self.add_web(wait=False)
        while len(self.runners) < runners:
            self.add_runner()
        for process in self.runners + self.webs:
            process.start(wait=False)
        for process in self.webs:
            process.start()
        return self

    def stop(self):
        for process in self.runners + self.webs:
            process.stop()

    def kill(self):
        for process in self.runners + self.webs:
            process.kill()

    def add_web(self, wait=True, env=None):
        port = free_port() if self.webs else self.port
        command = ["-m", "daphne", "-b", "127.0.0.1", "-p", port, "reviewhub.asgi:application"]
        self.webs.append(self.spawn(f"web{len(self.webs)}", *command, port=port, env=env))
        return self.webs[-1].start(wait)

    def add_runner(self, *arguments, env=None):
        name = f"runner{len(self.runners)}"
        self.runners.append(self.spawn(name, "manage.py", "runner", *arguments, env=env))
        return self.runners[-1]

    def spawn(self, name, *arguments, port=None, env=None):
        """Run Python in the hub's environment until the hub closes."""
        log = self.folder / f"{name}.log"
        process = Process([sys.executable, *arguments], log, {**self.env, **(env or {})}, port)
        return self._stack.enter_context(process)

    def manage(self, *arguments, input=None, check=True, env=None):
        """Run manage.py to its end, and return the CompletedProcess."""
        done = subprocess.run(
            [sys.executable, "manage.py", *map(str, arguments)],
            env={**self.env, **(env or {})},
            cwd=ROOT,
            input=input or "",
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), f"{arguments}:\n{done.stdout}{done.stderr}"
        return done

    def call(self, function, *args, **kwargs):
        """Run a module-level function with the ORM on the hub's database; pickle both ways."""
        return self._remote.call(function, *args, **kwargs)

    @cached_property
    def _remote(self):
        helper = remote.Remote(self.env, self.folder / "calls.log")
        self._stack.callback(helper.close)
        return helper

    def add_user(self, name, role="reviewer", team="default", **fields):
        """A person, or with role "program" a program. `fields` go to the User model."""
        password = None if role == "program" else PASSWORD
        fields["is_program"] = role == "program"
        token = self.call(remote.add_account, name, role, team, password, **fields)
        return Account(name, password, token, self.api(token))

    def api(self, token, web=None):
        return self._stack.enter_context(Api(web.url if web else self.url, token))

    def logs(self, lines=60):
        tails = {
            log.name: log.read_text(errors="replace").splitlines()[-lines:]
            for log in sorted(self.folder.glob("*.log"))
        }
        return "\n".join("\n".join([f"--- {name}", *tail]) for name, tail in tails.items() if tail)


def copy_template(server, name):
    """Make a migrated database with this name, or on SQLite at this path."""
    template = _template(server)
    if server != "sqlite":
        postgres.execute(server, f"CREATE DATABASE {name} TEMPLATE {template.database_name}")
        return
    for file in template.home.glob("reviewhub.sqlite3*"):
        shutil.copy(file, f"{name}{file.name.removeprefix('reviewhub.sqlite3')}")


@cache
def _template(server):
    """A hub migrated once, whose database the others copy."""
    hub = Hub(database=server, migrated=False)
    atexit.register(hub.close)
    hub.manage("migrate", "--skip-checks")
    return hub
