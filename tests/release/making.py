"""Makes this version's stored hub, by using a real one."""

import gzip
import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from reviewhub.accounts.models import Team, User
from reviewhub.approvals import actions
from reviewhub.approvals.models import ApprovalRequest, Grant
from reviewhub.audit import chores as audit_chores
from reviewhub.audit.models import AuditEvent
from reviewhub.cli import VERSION
from reviewhub.insights import rollups
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.integrations.toolboxes.models import ToolboxCall
from reviewhub.notifications import actions as notifications
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.threads.models import Call, Checkpoint, Thread
from tests.release import annex, lasting, making_annex, opening_annex
from tests.release.office import AGENTS, FAR_OFF, HUBS, command, model
from tests.support.anthropic_server import AnthropicServer
from tests.support.hub import PASSWORD, Hub
from tests.support.loopback import serving
from tests.support.processes import ROOT

RULES = """
rules:
  - {name: Small change, effect: allow, tool: pay, condition: args.amount < 10}
  - {name: Nobody, effect: deny, tool: pay, condition: args.to == "nobody", message: Not them.}
  - {name: Two for large sums, effect: ask, tool: pay, condition: args.amount > 1000, approvals: 2}
"""


def write():
    folder = HUBS / VERSION
    if folder.name in _released():
        sys.exit(
            f"The hub of {VERSION} is committed, and never changes. Set the new version first."
        )
    with AnthropicServer(model) as server, serving(lambda _: (200, {}, b"")) as receiver:
        env = {**server.env, **annex.KEYS, "DJANGO_SETTINGS_MODULE": "reviewhub.settings"}
        with Hub(AGENTS, database="sqlite", env=env) as hub:
            record = _use(hub, receiver)
            if empty := hub.call(lasting.empty_tables):
                sys.exit(f"Nothing was stored. Have the hub fill these tables: {', '.join(empty)}.")
            files = _files(hub, record)
            _refuse_local_names({**files, "a table": hub.call(lasting.all_rows)})
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in files.items():
        packed = gzip.compress(content, mtime=0) if name.endswith(".gz") else content
        (folder / name).write_bytes(packed)
    print(f"Wrote {folder.relative_to(ROOT)}.")


def _released():
    listing = ["git", "ls-tree", "--name-only", "HEAD"]
    return subprocess.run(listing, cwd=HUBS, capture_output=True, text=True).stdout.split()


def _use(hub, receiver):
    """Fill the hub and stop it. Returns what the test that opens it needs to know."""
    # Cards and the trail name this folder, which no tool uses. It must not be this machine's.
    (hub.home / "workspace").symlink_to("/srv/workspace")
    hub.call(command, "encrypt")
    tokens = _add_people(hub)
    hub.manage("rules", "import", "-", "--team=default", input=RULES)
    added = making_annex.add_people(hub, receiver)
    lead = hub.start().api(tokens["lead"])
    _run_threads(lead)
    outside = _ask_from_outside(hub, tokens)
    making_annex.run_threads(hub, added["tokens"])
    hub.runner.stop()
    making_annex.finish(hub, added["tokens"])
    # Edited and allowed, and not yet run.
    lead.decide(lead.pending("decided")[0], arguments={"to": "ed", "amount": 71})
    hub.call(_add_the_rest)
    added["replies"] = making_annex.replies(hub, added["tokens"])
    added["channel_secrets"] = hub.call(opening_annex.channel_secrets)
    added["public_key"] = hub.call(command, "audit", "key").strip()
    record = {"tokens": tokens, "outside": outside, "replies": _replies(lead), "annex": added}
    hub.stop()
    return record | {"env": annex.KEYS, "erased_details": hub.call(_count_erased_details)}


def _refuse_local_names(files):
    names = (tempfile.gettempdir() + "/", str(ROOT), str(Path.home()), socket.gethostname() + ":")
    for file, content in files.items():
        for name in names:
            at = content.find(name.encode())
            assert at < 0, f"{file} holds {name}: {content[max(0, at - 200) : at + 100]}"


def _add_people(hub):
    tokens = {}
    for role in ("admin", "lead", "reviewer"):
        hub.manage("adduser", role, "--role", role, "--password-stdin", input=PASSWORD)
        tokens[role] = hub.call(command, "token", role).strip()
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
    admin, team = User.objects.get(username="admin"), Team.objects.get(slug="default")
    request = ApprovalRequest.objects.get(thread__public_id="secret")
    actions.claim(admin, request)
    actions.comment(admin, request, "Checking with the bank.")
    actions.halt(admin, team, "retired", "No longer used.")
    notifications.allow_network(COMMAND_LINE, "127.0.0.1")
    notifications.add_endpoint(admin, team, "webhook", "http://127.0.0.1/hook", [])
    command("audit", "erase", 2, "--reason=Asked for.")
    assert Checkpoint.objects.exclude(snapshot=None).exists()
    Thread.objects.update(runner="")  # it names this machine
    for call in Call.objects.all():
        if traceback := call.notes.get("traceback"):  # and so do the paths in this
            call.notes["traceback"] = re.sub(r'File "[^"]*/', 'File "', traceback)
            call.save(update_fields=["notes"])
    # The hub is opened years later, and nothing may have lapsed.
    Grant.objects.update(expires_at=FAR_OFF)
    OutsideCall.objects.update(deadline=FAR_OFF)
    ApprovalRequest.objects.exclude(expires_at=None).update(expires_at=FAR_OFF, chase_at=None)
    ApprovalRequest.objects.exclude(escalate_at=None).update(escalate_at=FAR_OFF, chase_at=None)
    ToolboxCall.objects.exclude(wanted_until=None).update(wanted_until=FAR_OFF)
    # What follows the trail a few seconds behind.
    audit_chores.sum_up_calls()
    audit_chores.verify_the_trail()
    rollups.catch_up()


def _count_erased_details():
    return AuditEvent.objects.filter(detail=None).count()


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
        # A copy of the file, since Python's dump as SQL cannot bring back the search indexes.
        database.execute("VACUUM INTO ?", [str(hub.folder / "sqlite.db")])
    return {
        "sqlite.db.gz": (hub.folder / "sqlite.db").read_bytes(),
        "backup.gz": gzip.decompress((hub.folder / "backup.gz").read_bytes()),
        "record.json.gz": json.dumps(record, indent=1).encode(),
        "trail.jsonl.gz": (hub.folder / "trail.jsonl").read_bytes(),
        "trail.csv.gz": (hub.folder / "trail.csv").read_bytes(),
        "anchor.txt": hub.call(command, "audit", "head").encode(),
        "rules.yaml": hub.call(command, "rules", "export").encode(),
    }
