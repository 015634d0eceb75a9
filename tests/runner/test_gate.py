"""What the hub's runner adds to the gate. tests/whole/gate has what all callers share."""

import re
import traceback
from pathlib import Path

import pytest
from django.db import OperationalError, connection

import reviewhub
from reviewhub import Preview, ask, confirm, tool
from reviewhub.integrations.outside import actions as outside
from reviewhub.runner import advance
from reviewhub.runner.actions import retry_thread
from reviewhub.runtime.gate.rules import ruling
from reviewhub.testing import call
from reviewhub.threads.store import ThreadStore
from tests.approvals.conftest import add_rule
from tests.runner.conftest import ONE_PUSH, ops
from tests.support.processes import ROOT


def test_conditions_are_worked_out_with_no_transaction_open(
    transactional_db, inline, reviewer, program, push, runs, monkeypatch
):
    holds, in_transaction = ruling.holds, []

    def watched(*arguments, **options):
        in_transaction.append(connection.in_atomic_block)
        return holds(*arguments, **options)

    add_rule("ask", "args.service == 'api'")
    monkeypatch.setattr(ruling, "holds", watched)
    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    inline.decide(reviewer, inline.pending(thread)[0])
    sent = outside.Submission("aap", "key", "", "session", "push", {"service": "api"}, 60)
    proposed, _ = outside.propose(program, sent)
    inline.decide(reviewer, proposed.request)
    assert runs and outside.start(proposed, "1").started_at
    assert in_transaction == [False] * 5


def test_a_rule_replaced_while_a_call_waits_at_its_own_confirm(inline, reviewer, runs):
    @tool(ask=False)
    def push(service: str) -> None:
        confirm({"service": service})
        runs.append(service)

    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    add_rule("ask", approvals=2, role="lead")
    inline.decide(reviewer, inline.pending(thread)[0])
    (card,) = inline.pending(thread)
    assert (runs, card.approvals_needed, card.editable) == ([], 2, False)
    assert "was allowed by the declaration of push, which is no longer enough" in card.note


@pytest.mark.parametrize("edit", [None, {"path": "other"}])
def test_a_preview_that_changes_before_the_yes_is_acted_on(inline, reviewer, runs, edit):
    impact = ["Deletes a scratch file"]

    @tool(preview=lambda: Preview(impact[-1]))
    def delete(path: str) -> None:
        ask("Now?")
        runs.append(path)

    thread = inline.start(reviewer, ops(delete), "go", model=[call(delete, path="a"), "done"])
    impact.append("Deletes the only backup")
    inline.decide(reviewer, inline.pending(thread)[0], arguments=edit)
    (card,) = inline.pending(thread)
    assert (runs, card.details["impact"]) == ([], "Deletes the only backup")
    assert card.note == "What this call would do has changed since it was allowed."


@pytest.mark.parametrize("error", [OperationalError("idle for too long"), ValueError("a bug")])
def test_a_step_that_can_never_be_stored_fails_its_thread(
    inline, reviewer, push, monkeypatch, error
):
    def refuse(*_):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(advance, "_RECONNECT_SECONDS", 0)
        patch.setattr(ThreadStore, "save_call", refuse)
        thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    assert (thread.status, inline.events(thread)[-1].action) == ("failed", "thread.failed")
    assert "could not be stored" in thread.error and str(error) in thread.error
    retry_thread(reviewer, thread)
    inline.run()
    assert inline.status(thread) == "waiting"


def test_the_architecture_page_names_every_file_between_the_runner_and_a_body(inline, reviewer):
    package, stack = Path(reviewhub.__file__).parent, []

    @tool
    def push(service: str) -> None:
        stack.extend(Path(frame.filename) for frame in traceback.extract_stack())

    thread = inline.start(reviewer, ops(push), "go", model=ONE_PUSH)
    inline.decide(reviewer, inline.pending(thread)[0])
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    named = {package / name for name in re.findall(r"(?m)^\d\. \*\*`([\w/]+\.py)`", page)}
    assert len(named) <= 8 and all(file.exists() for file in named)
    assert {file for file in stack if file.is_relative_to(package)} <= named
