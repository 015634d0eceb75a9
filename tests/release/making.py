"""Makes this version's stored hub, by using a real one."""

import gzip
import json
import shutil
import socket
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from reviewhub.accounts.models import Team, User
from reviewhub.approvals import actions
from reviewhub.approvals.models import ApprovalRequest, Grant
from reviewhub.cli import VERSION
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.notifications import actions as notifications
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.threads.models import Checkpoint, Thread
from tests.release.office import AGENTS, HUBS, command, model
from tests.support.anthropic_server import AnthropicServer
from tests.support.hub import PASSWORD, Hub
from tests.support.processes import ROOT

FAR_OFF = datetime(2999, 1, 1, tzinfo=UTC)
RULES = """
rules:
  - {name: Small change, effect: allow, tool: pay, condition: args.amount < 10}
  - {name: Nobody, effect: deny, tool: pay, condition: args.to == "nobody", message: Not them.}
  - {name: Two for large sums, effect: ask, tool: pay, condition: args.amount > 1000, approvals: 2}
"""


def write():
    folder = HUBS / VERSION
    with AnthropicServer(model) as server:
        env = {**server.env, "DJANGO_SETTINGS_MODULE": "reviewhub.settings"}
        with Hub(AGENTS, database="sqlite", env=env) as hub:
            tokens = _add_people(hub)
            hub.manage("rules", "import", "-", "--team=default", input=RULES)
            lead = hub.start().api(tokens["lead"])
            _run_threads(lead)
            outside = _ask_from_outside(hub, tokens)
            hub.runner.stop()
            # Edited and allowed, and not yet run.
            lead.decide(lead.pending("decided")[0], arguments={"to": "ed", "amount": 71})
            hub.call(_add_the_rest)
            record = {"tokens": tokens, "outside": outside, "replies": _replies(lead)}
            hub.stop()
            files = _files(hub, record)
    for name, content in files.items():
        for local in (
            tempfile.gettempdir() + "/",
            str(ROOT),
            str(Path.home()),
            socket.gethostname() + ":",
        ):
            assert local.encode() not in content, f"{name} holds {local}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in files.items():
        packed = gzip.compress(content, mtime=0) if name.endswith(".gz") else content
        (folder / name).write_bytes(packed)
    print(f"Wrote {folder.relative_to(ROOT)}.")


def _add_people(hub):
    tokens = {}
    for role in ("admin", "lead", "reviewer"):
        hub.manage("adduser", role, "--role", role, "--password-stdin", input=PASSWORD)
        tokens[role] = hub.manage("token", role).stdout.strip()
    return tokens


def _run_threads(api):
    def start(id, agent="clerk", input=None):
        return api.wait_for_request(api.start(agent, input or id, id=id))

    api.decide(start("paid"), reason="Long overdue.")
    api.wait_for_status("paid")
    before_paying = next(
        c for c in api.items("/threads/paid/checkpoints") if c["next"] == ["tools"]
    )
    api.ok("POST", "/threads/paid/fork", {"checkpoint": before_paying["id"], "id": "fork"})

    api.decide(start("granted"), "allow_session")
    api.decide(start("large"))  # one vote of two
    api.decide(start("keyed"))
    api.decide(start("letter", "letter", {"log": ["begun"]}))
    start("survey", "survey", {"log": ["begun"]})
    for id in ("secret", "unknown", "decided"):
        start(id)
    for thread in api.items("/threads"):
        if thread["id"] != "paid":
            api.wait_for_status(thread["id"], "waiting")


def _ask_from_outside(hub, tokens):
    def post(who, path, body):
        url, headers = f"{hub.url}/api/aap/v1{path}", {"Idempotency-Key": path}
        return hub.api(tokens[who]).post(url, json=body, headers=headers).raise_for_status().json()

    tokens["program"] = post("admin", "/instances", {"instance_name": "shop"})["credential"][
        "token"
    ]
    asked = {"tool": "refund", "arguments": {"amount": 49}, "timeout": "1h"}
    return post("program", "/requests", asked)["id"]


def _add_the_rest():
    """What has no route in the API."""
    admin, team = User.objects.get(username="admin"), Team.objects.get()
    request = ApprovalRequest.objects.get(thread__public_id="secret")
    actions.claim(admin, request)
    actions.comment(admin, request, "Checking with the bank.")
    actions.halt(admin, team, "retired", "No longer used.")
    notifications.allow_network(COMMAND_LINE, "127.0.0.1")
    notifications.add_endpoint(admin, team, "webhook", "http://127.0.0.1/hook", [])
    command("audit", "erase", 2, "--reason=Asked for.")
    assert Checkpoint.objects.exclude(snapshot=None).exists()
    Thread.objects.update(runner="")  # it names this machine
    # The hub is opened years later, and nothing may have lapsed.
    Grant.objects.update(expires_at=FAR_OFF)
    OutsideCall.objects.update(deadline=FAR_OFF)
    ApprovalRequest.objects.exclude(expires_at=None).update(expires_at=FAR_OFF, chase_at=None)


def _replies(api):
    paths = ["/threads", "/requests", "/grants", "/audit?limit=1000", "/threads/paid/compare/fork"]
    for thread in api.items("/threads"):
        paths += [f"/threads/{thread['id']}/{part}" for part in ("checkpoints", "export")]
    for id in ("fork", "letter"):
        checkpoints = f"/threads/{id}/checkpoints"
        paths += [f"{checkpoints}/{each['id']}" for each in api.items(checkpoints)]
    return {path: api.ok("GET", path) for path in paths}


def _files(hub, record):
    hub.call(command, "backup", hub.folder / "backup.gz")
    for name in ("trail.jsonl", "trail.csv"):
        hub.call(command, "audit", "export", "--output", hub.folder / name)
    with closing(sqlite3.connect(hub.home / "reviewhub.sqlite3")) as database:
        dump = "\n".join(database.iterdump())
    return {
        "sqlite.sql.gz": dump.encode(),
        "backup.gz": gzip.decompress((hub.folder / "backup.gz").read_bytes()),
        "record.json.gz": json.dumps(record, indent=1).encode(),
        "trail.jsonl.gz": (hub.folder / "trail.jsonl").read_bytes(),
        "trail.csv.gz": (hub.folder / "trail.csv").read_bytes(),
        "anchor.txt": hub.call(command, "audit", "head").encode(),
        "rules.yaml": hub.call(command, "rules", "export").encode(),
    }
