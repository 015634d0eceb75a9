"""Backup, restore and the move to PostgreSQL, with a waiting thread and the chain intact."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from reviewhub import END, START, Agent, Graph, tool
from reviewhub.accounts import actions as accounts
from reviewhub.accounts.models import Team, User
from reviewhub.audit import stored, trail
from reviewhub.notifications.push import keys
from reviewhub.operations import archive, table_dump
from reviewhub.runner.actions import start_thread
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from tests.operations.helpers import AGENTS, payments

AWKWARD = "Zo\xeb \U0001f600 \x00 '; %s"


def verified(anchor):
    return stored.verify_database([anchor]).events


@pytest.mark.postgres
def test_a_hub_moves_from_sqlite_to_postgresql_with_its_threads(make_hub):
    key = {"REVIEWHUB_ENCRYPTION_KEY": "a long random text"}
    old = make_hub(AGENTS, database="sqlite", env=key).start()
    new = make_hub(AGENTS, env={"REVIEWHUB_HOME": old.home, **key})
    ann = old.add_user("ann")
    request = ann.api.wait_for_request(ann.api.start("payer", {"to": AWKWARD}))
    assert "Stop the hub" in new.manage("move_to_postgres", check=False).stderr
    old.runner.stop()
    queued = ann.api.start("payer", {"to": "not yet begun"})
    anchor = old.call(trail.head)
    old.kill()  # the last commits are still in the write-ahead log

    without_key = new.manage("move_to_postgres", check=False, env=dict.fromkeys(key, ""))
    assert "REVIEWHUB_ENCRYPTION_KEY is not set" in without_key.stderr
    assert "The trail is intact" in new.manage("move_to_postgres").stdout
    assert "has moved to PostgreSQL" in old.manage("runner", check=False).stderr
    api = new.start().api(ann.token)
    api.decide(api.wait_for_request(queued), "deny")
    assert api.pending() == [request]
    api.decide(request)
    assert api.wait_for_status(request["thread"])["state"] == {"to": AWKWARD, "receipt": "paid"}
    assert payments(new) == [ascii(AWKWARD)]
    assert new.call(verified, anchor) > anchor.seq


def test_a_waiting_thread_and_the_chain_come_back_from_a_backup(
    transactional_db, inline, reviewer, settings, tmp_path
):
    sent = []

    @tool
    def send(text: str) -> str:
        """Send a message."""
        sent.append(text)
        return "sent"

    agent = Agent("sender", instructions="Send it.", tools=[send])
    thread = inline.start(reviewer, agent, "go", model=[call(send, text=AWKWARD), "done"])
    anchor, push_key = trail.head(), keys.public_key()
    call_command("backup", tmp_path / "backup.gz")
    assert (tmp_path / "backup.gz").stat().st_mode & 0o077 == 0

    call_command("flush", interactive=False)
    settings.REVIEWHUB_HOME = tmp_path
    call_command("restore", tmp_path / "backup.gz")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), sent) == ("done", [AWKWARD])
    assert verified(anchor) > anchor.seq
    assert (tmp_path / "secret_key").read_text().strip() == settings.SECRET_KEY
    assert keys.public_key() == push_key  # or every device would have to subscribe again


def test_a_backup_sees_one_instant_and_holds_up_no_writer(transactional_db):
    def write():
        accounts.ensure_team(COMMAND_LINE, "later")
        connection.close()

    with table_dump.snapshot(connection), ThreadPoolExecutor() as elsewhere:
        table_dump.migrations(connection)
        elsewhere.submit(write).result()
        tables = {batch["table"] for batch in table_dump.read(connection) if batch["rows"]}
    assert not tables & {"accounts_team", "audit_event"}
    assert Team.objects.get().slug == "later"


@pytest.fixture
def backup(transactional_db, tmp_path):
    """A backup of a small hub, which has since been emptied."""
    team = accounts.ensure_team(COMMAND_LINE, "default")
    accounts.add_person(COMMAND_LINE, "ann", team=team)
    Team.objects.create(pk=None, slug="gone", name="Gone").delete()
    call_command("backup", tmp_path / "backup.gz")
    call_command("flush", interactive=False)
    return tmp_path / "backup.gz"


def test_restore_keeps_every_value_and_reuses_no_id(backup, tmp_path):
    call_command("restore", backup)
    call_command("backup", tmp_path / "again.gz")

    def contents(file):
        batches = archive.read(file)[1]
        return {each["table"]: each["rows"] for each in batches if each["rows"]}

    before, after = contents(backup), contents(tmp_path / "again.gz")
    assert after.pop("audit_event")[:-1] == before.pop("audit_event")
    assert {**after, "audit_head": None} == {**before, "audit_head": None}
    assert trail.follow(trail.head().seq - 1)[0].action == "hub.restored"
    assert Team.objects.create(slug="new", name="New").pk == Team.objects.get(slug="default").pk + 2


def test_a_restored_thread_that_was_running_waits_for_a_person(
    transactional_db, inline, reviewer, tmp_path
):
    ran = []
    graph = Graph("job", TypedDict("Job", {"name": str}))
    graph.add_node("work", lambda state: ran.append(state["name"]))
    graph.add_edge(START, "work")
    graph.add_edge("work", END)
    thread = start_thread(reviewer, inline.offer(graph), {"name": "once"})
    call_command("backup", tmp_path / "backup.gz")
    inline.run()

    call_command("flush", interactive=False)
    call_command("restore", tmp_path / "backup.gz")
    inline.run()
    assert ran == ["once"]
    assert [request.kind for request in inline.pending(thread)] == ["breakpoint"]


def test_neither_a_hub_nor_a_backup_is_overwritten(backup):
    with pytest.raises(CommandError, match="already exists"):
        call_command("backup", backup)
    accounts.ensure_team(COMMAND_LINE, "in-use")
    with pytest.raises(CommandError, match="already holds a hub"):
        call_command("restore", backup)
    assert Team.objects.get().slug == "in-use"


def test_a_damaged_or_foreign_backup_restores_nothing(backup):
    whole = backup.read_bytes()
    text = gzip.decompress(whole)
    for content, complaint in [
        (whole[:-4], "damaged"),
        (gzip.compress(text[: text.rindex(b'{"end"')]), "cut short"),
        (b"not gzip", "not a backup"),
        (gzip.compress(text.replace(b"audit.0001", b"audit.0009")), "a later version"),
        (gzip.compress(text.replace(b',"insights.0001_initial"', b"")), "an earlier version"),
    ]:
        backup.write_bytes(content)
        with pytest.raises(CommandError, match=complaint):
            call_command("restore", backup)
        assert not User.objects.exists()
