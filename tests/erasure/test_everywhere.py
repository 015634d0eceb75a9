import io

import pytest
from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.apps import apps
from django.contrib.admin.models import LogEntry
from django.contrib.sessions.backends.db import SessionStore
from django.core.mail import EmailMessage
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from reviewhub.accounts.models import Token
from reviewhub.approvals import actions as approvals
from reviewhub.audit import stored
from reviewhub.audit.actions import erase_detail
from reviewhub.audit.models import AuditEvent
from reviewhub.erasure.compaction import database_files
from reviewhub.erasure.tables import EXEMPT, TABLES, Fate, text_columns
from reviewhub.insights.models import Rollup
from reviewhub.integrations.aap.models import Instance
from reviewhub.integrations.langgraph.saver import DjangoSaver
from reviewhub.integrations.outside import actions as outside
from reviewhub.operations.actions import back_up
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.threads.models import Definition, Thread
from tests.erasure.conftest import NAME, TRACE, files_with_trace, tables_with_trace, write_mail
from tests.integrations.langgraph.graphs import chain


def run(*arguments):
    call_command("erase", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue()


def assert_gone(home, inline, shop, unrelated, reviewer):
    back_up(home / "backup.gz")
    assert (tables_with_trace(), files_with_trace(home, *database_files())) == (set(), [])
    assert stored.verify_database().erased > 0
    log = (home / "hub.log").read_text()
    assert "Started" in log and "Stopped" in log

    assert list(Thread.objects.all()) == [unrelated]
    assert not any(event.erased for event in inline.events(unrelated))
    assert any("Ann Other" in file.read_text() for file in (home / "mail").iterdir())
    inline.decide(reviewer, inline.pending(unrelated)[0])
    assert (inline.status(unrelated), shop.refunded) == ("done", [NAME.upper(), "Ann Other"])


def plant_outside_threads(home, team, root, program):
    sent = outside.Submission("aap", "1", "1", NAME, "pay", {"to": NAME}, 60, text=NAME)
    outside.propose(program, sent)
    write_mail()
    rule = approvals.save_rule(root, Spec("r", team.slug, "deny", "x", message=NAME, outside=True))
    approvals.save_rule(root, Spec("r", team.slug, "deny", "x", outside=True), rule)
    approvals.halt(root, team, "support", f"Until {NAME} is paid")
    erase_detail(COMMAND_LINE, 1, f"{NAME} asked")
    Token.objects.create(user=root, name=NAME, prefix="rh_", digest="0")
    Instance.objects.create(team=team, program=program, name=NAME)
    Rollup.objects.create(team=team.slug, hours=2, start=timezone.now(), breakdown={NAME: 1})
    Definition.objects.create(digest="unused", body={"system": NAME})
    LogEntry.objects.create(user=root, object_repr=NAME, action_flag=1)
    AccessAttempt.objects.create(username=NAME, failures_since_start=1)
    AccessFailureLog.objects.create(username=NAME)
    AccessLog.objects.create(user_agent=NAME)
    graph = chain(("a", lambda state: None), checkpointer=DjangoSaver())
    graph.update_state({"configurable": {"thread_id": "own", "for": NAME}}, {"topic": NAME}, "a")
    (session := SessionStore())["draft"] = NAME
    session.save()
    EmailMessage(
        "Hi",
        "See the file",
        to=["a@example.com"],
        attachments=[("a", NAME.encode("utf-8") + b"\xff", "a/b")],
    ).send()
    (home / "workspace").mkdir()
    (home / "workspace" / "order.txt").write_text(f"Order for {NAME.replace(' ', chr(10))}, paid")
    return session


def test_a_text_is_erased_from_every_place_that_it_can_reach(
    planted, home, inline, shop, team, reviewer, superuser, program
):
    unrelated = shop.start("Ann Other")
    session = plant_outside_threads(home, team, superuser, program)
    before = tables_with_trace()
    covered = {table.label for table in TABLES if table.fate is not Fate.KEEP}
    assert covered - before == {"sessions.Session"}  # whose text is encoded
    assert len(files_with_trace(home / "mail")) >= 4
    assert AuditEvent.objects.filter(detail__contains="Quixley\\n[Cut here")

    for piece_of_a_key in ("Sage", "Tent"):
        assert "Nothing was found" in run("--matching", piece_of_a_key, "--dry-run")

    foretold = run("--matching", NAME.swapcase(), "--dry-run")
    assert tables_with_trace() == before
    assert not AuditEvent.objects.filter(action="data.erased")
    receipt = run("--matching", NAME.swapcase(), "--reason", f"{NAME} asked, ticket 7")

    assert receipt == foretold.replace("Would erase", "Erased")
    assert (
        "Threads: 5\n" in receipt and "NOT erased" not in receipt and TRACE not in receipt.lower()
    )
    (first,) = (line for line in receipt.splitlines() if planted[0] in line)
    assert "found in its" in first and "signals" in first and receipt.count("signals") == 1
    assert ("VACUUM FULL" in receipt) == (connection.vendor == "postgresql")
    assert not session.exists(session.session_key)
    assert (home / "workspace" / "order.txt").read_text() == f"Order for {'*' * 18}, paid"
    events = AuditEvent.objects.filter(action__in=["thread.erased", "data.erased"])
    assert {event.data["reason"] for event in events} == {"*** asked, ticket 7"}
    assert [event.team for event in events.order_by("seq")] == [*["default"] * 5, "", "default"]
    assert_gone(home, inline, shop, unrelated, reviewer)


def test_a_thread_is_erased_with_its_family_and_all_that_it_left(
    planted, home, inline, shop, reviewer
):
    unrelated = shop.start("Ann Other")
    write_mail()
    receipts = [run("--thread", each, "--reason", "Ticket 7") for each in planted]
    assert "Threads: 2\n" in receipts[1]
    assert_gone(home, inline, shop, unrelated, reviewer)


@pytest.mark.sqlite
def test_every_model_that_can_hold_text_is_covered_or_exempt():
    holding = {m._meta.label for m in apps.get_models() if text_columns(m) and not m._meta.proxy}
    listed = [*(table.label for table in TABLES), *EXEMPT]
    assert holding - set(listed) == set(), "Add these to TABLES or EXEMPT in erasure/tables.py."
    assert len(listed) == len(set(listed))
    assert {label for label in set(listed) - holding if "procrastinate" not in label} == set()
