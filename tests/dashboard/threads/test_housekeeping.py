import io
import json
import threading
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, Grant
from reviewhub.audit import stored
from reviewhub.audit.models import AuditEvent
from reviewhub.operations import chores, exporting, pruning
from reviewhub.refusals import NotFound
from reviewhub.runner import actions
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.threads import history
from reviewhub.threads.models import Call, Checkpoint, Thread
from tests.dashboard.threads import agents


def manage(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out)
    return out.getvalue()


def ago(days):
    return timezone.now() - timedelta(days=days)


def grow_old(*ids):
    Thread.objects.filter(public_id__in=ids).update(updated_at=ago(100))


def remaining():
    return set(Thread.objects.values_list("public_id", flat=True))


@pytest.fixture
def finished(inline, lead):
    return lambda id: inline.start(lead, agents.deployer, "Hi", ["Hello", "Again"], public_id=id)


def test_an_export_holds_the_whole_history_masked(as_lead, lead, inline, deployed, monkeypatch):
    monkeypatch.setattr(exporting, "_BATCH", 2)
    fork = actions.fork_thread(lead, deployed, deployed.tip, public_id="西湖:1")
    inline.run()
    fork.refresh_from_db()
    text = manage("export_thread", "西湖:1")
    assert "hunter2" not in text
    assert b"".join(as_lead.get("/threads/西湖:1/export/").streaming_content).decode() == text
    exported = json.loads(text)
    checkpoints = exported["checkpoints"]
    assert [c["kind"] for c in checkpoints] == ["input", *["node"] * 5, "fork"]
    said = [m for c in checkpoints for m in c["change"].get("append", {}).get("messages", [])]
    assert said == exported["state"]["messages"] == history.state_of(fork)["messages"]
    tools = [(c["name"], c["verdict"]) for at in checkpoints for c in at["calls"] if c["author"]]
    assert tools == [("look", None), ("announce", None), ("push", "allowed")]
    (request,) = exported["requests"]
    assert (request["settled_by"]["name"], request["reason"]) == ("reviewer", "Looks fine")
    assert exported["definitions"]["deployer"]["system"] == "Deploy with care."


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["export_thread", "nope"], "no thread 'nope'"),
        (["prune", "--older-than=soon"], "not an age"),
    ],
)
def test_the_commands_name_a_mistake(db, arguments, problem):
    with pytest.raises(CommandError, match=problem):
        manage(*arguments)


def test_prune_takes_only_whole_families_that_ended_long_ago(
    lead, inline, deployed, held, finished, tmp_path
):
    actions.fork_thread(lead, deployed, deployed.tip, public_id="old-fork")
    inline.run()
    parent = finished("parent")
    finished("recent")
    fork = actions.fork_thread(lead, parent, parent.tip, public_id="recent-fork")
    inline.run()
    grow_old("new", "old-fork", "parent", held.public_id)
    everything, events = remaining(), AuditEvent.objects.count()

    options = ["prune", "--older-than", "90d", "--archive", tmp_path / "kept"]
    assert "Would delete 2 threads in 1 family" in manage(*options, "--dry-run")
    assert (remaining(), list(tmp_path.iterdir())) == (everything, [])

    assert "Deleted 2 threads in 1 family" in manage(*options)
    assert remaining() == everything - {"new", "old-fork"}
    assert not Checkpoint.objects.filter(thread=deployed.pk).exists()
    assert not Call.objects.filter(thread=deployed.pk).exists()
    assert len(inline.state(fork)["messages"]) == 2
    assert len(inline.pending(held)) == 1
    archived = [json.loads(file.read_text()) for file in (tmp_path / "kept").iterdir()]
    assert {each["id"]: len(each["checkpoints"]) for each in archived} == {"new": 6, "old-fork": 7}
    assert stored.verify_database().events == events + 2
    assert inline.events(deployed)[-1].action == "thread.pruned"


def test_nothing_is_deleted_if_it_cannot_be_archived(finished, tmp_path):
    finished("old")
    (tmp_path / "file").touch()
    with pytest.raises(CommandError, match="file"):
        manage("prune", "--older-than", "0", "--archive", tmp_path / "file")
    assert remaining() == {"old"}


@pytest.mark.parametrize("race", ["fork", "follow-up"])
def test_a_family_that_moves_while_it_is_archived_stays(
    race, lead, inline, finished, tmp_path, monkeypatch
):
    thread = finished("old")

    def export_and_race(seen):
        yield b"{}"
        if race == "fork":
            actions.fork_thread(lead, thread, thread.tip)
        else:
            actions.continue_thread(lead, thread, "More")
        inline.run()

    monkeypatch.setattr(exporting, "export_thread", export_and_race)
    assert pruning.prune(COMMAND_LINE, timezone.now(), archive=tmp_path).threads == 0
    assert "old" in remaining()


@pytest.mark.postgres
def test_a_fork_that_has_yet_to_commit_keeps_its_past(transactional_db, lead, inline, finished):
    thread, pruned = finished("old"), []

    def prune():
        pruned.append(pruning.prune(COMMAND_LINE, timezone.now()).threads)
        connection.close()

    with transaction.atomic():
        fork = actions.fork_thread(lead, thread, thread.tip)
        other = threading.Thread(target=prune)
        other.start()
        other.join()
    assert pruned == [0]
    assert len(inline.state(fork)["messages"]) == 2


def test_acting_on_a_thread_that_was_just_pruned_is_refused(lead, finished):
    thread = finished("old")
    pruning.prune(COMMAND_LINE, timezone.now())
    with pytest.raises(NotFound):
        actions.continue_thread(lead, thread, "More")
    with pytest.raises(NotFound):
        actions.fork_thread(lead, thread, thread.tip)


def test_outside_requests_go_unless_pending_recent_or_behind_a_grant(team, program, lead, tmp_path):
    def request(tool, **fields):
        return ApprovalRequest.objects.create(team=team, requester=program, tool=tool, **fields)

    secret = {"edited": {"key": "hunter2", "n": 1}, "secret_arguments": ["key"]}
    request("old", status="allowed", settled_at=ago(100), **secret)
    request("pending", created_at=ago(100))
    request("recent", status="denied", created_at=ago(100), settled_at=ago(1))
    granted = request("granted", status="allowed", settled_at=ago(100))
    Grant.objects.create(team=team, request=granted, granted_by=lead, expires_at=ago(-1))
    assert "1 request of" in manage("prune", "--older-than", "90", "--archive", tmp_path)
    assert {r.tool for r in ApprovalRequest.objects.all()} == {"pending", "recent", "granted"}
    (file,) = tmp_path.iterdir()
    assert [r["tool"] for r in json.loads(file.read_text())["requests"]] == ["old"]
    assert "hunter2" not in file.read_text()
    assert AuditEvent.objects.get().data == {"requests": 1, "archived": True}


def test_retention_is_off_until_a_period_is_set(monkeypatch, inline, finished, tmp_path):
    old = finished("old")
    finished("recent")
    grow_old("old")
    chores.apply_retention()
    assert remaining() == {"old", "recent"}
    monkeypatch.setattr(chores, "RETENTION_DAYS", 30)
    monkeypatch.setattr(chores, "ARCHIVE", str(tmp_path))
    chores.apply_retention()
    assert remaining() == {"recent"}
    assert [file.name for file in tmp_path.iterdir()] == [f"{old.pk}-old.json"]
    assert inline.events(old)[-1].actor_kind == "clock"


@pytest.mark.postgres
def test_one_runner_at_a_time_applies_retention(monkeypatch, finished):
    finished("old")
    grow_old("old")
    monkeypatch.setattr(chores, "RETENTION_DAYS", 30)
    other = connection.copy()
    with other.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [chores.RETENTION_LOCK])
        chores.apply_retention()
        cursor.execute("SELECT pg_advisory_unlock_all()")
    other.close()
    assert remaining() == {"old"}
    chores.apply_retention()
    assert remaining() == set()
