"""A throwaway PostgreSQL server on a loopback port."""

import os
import pwd
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import psycopg

from tests.support.waiting import free_port


@cache
def binaries():
    """The folder that holds initdb and pg_ctl, or None."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max(
        (file.parent for file in installed), key=lambda p: float(p.parent.name), default=None
    )


class Postgres:
    """`with Postgres() as server:` gives a running server, and deletes it afterwards."""

    def __init__(self, durable=False):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="reviewhub-postgres-"))
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._run(
            "initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale"
        )
        with (self.folder / "data" / "postgresql.conf").open("a") as conf:
            conf.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n"
                "unix_socket_directories = ''\nmax_connections = 300\n"
                f"fsync = {'on' if durable else 'off'}\n"
            )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.close()

    def url(self, name="postgres"):
        return f"postgres://postgres@127.0.0.1:{self.port}/{name}"

    def start(self):
        self._run("pg_ctl", "start", "-l", str(self.folder / "log"))

    def stop(self, mode="fast"):
        """Stop the server. Mode "immediate" is a crash."""
        if (self.folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-m", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def close(self):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [binaries() / program, "-D", self.folder / "data", *arguments],
            cwd=self.folder,
            capture_output=True,
            text=True,
            **self._account,
        )
        assert done.returncode == 0, f"{program} failed:\n{done.stdout}{done.stderr}"


def execute(url, statement, parameters=None):
    """Run one statement on a connection of its own, and return its rows."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []
