"""A hub behind a real PgBouncer."""

import os
import shutil
from urllib.parse import urlsplit

import pytest
from django.db import connection

from tests.support.plugin import missing
from tests.support.processes import Process
from tests.support.waiting import free_port

pytestmark = pytest.mark.postgres

AGENT = """
from typing import TypedDict
from reviewhub import END, START, Graph, tool

class State(TypedDict):
    result: str

@tool
def push() -> str:
    "Deploy."
    return "pushed"

deploy = Graph("deploy", State).add_node("push", lambda state: {"result": push()})
deploy.add_edge(START, "push").add_edge("push", END)
"""
SETTINGS = """
[databases]
* = host=127.0.0.1 port={server} user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = session
default_pool_size = 40
"""


def pgbouncer(folder, server_port):
    path = f"{os.environ['PATH']}:/usr/sbin"
    program, port = shutil.which("pgbouncer", path=path) or missing("pgbouncer"), free_port()
    (folder / "pgbouncer.ini").write_text(SETTINGS.format(server=server_port, port=port))
    user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
    return Process([program, *user, folder / "pgbouncer.ini"], folder / "pgbouncer.log", {}, port)


def idle_limit():
    with connection.cursor() as cursor:
        cursor.execute("SHOW idle_in_transaction_session_timeout")
        return cursor.fetchone()[0]


def test_a_hub_works_through_a_session_pooler(make_hub):
    hub = make_hub({"deploy.py": AGENT})
    server = urlsplit(hub.database_url).port
    with pgbouncer(hub.folder, server) as pooler:
        pooler.start()
        hub.env["DATABASE_URL"] = hub.database_url.replace(f":{server}/", f":{pooler.port}/")
        hub.start()
        ann = hub.add_user("ann")
        thread = ann.api.start("deploy", {})
        ann.api.decide(ann.api.wait_for_request(thread))
        assert ann.api.wait_for_status(thread)["state"] == {"result": "pushed"}
        assert hub.call(idle_limit) == "5s"
        assert "One connection hears another" in hub.manage("doctor").stdout
