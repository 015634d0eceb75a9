import io
import textwrap

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from reviewhub.accounts import actions as accounts
from reviewhub.accounts.models import User
from reviewhub.approvals.models import ApprovalRequest, Rule
from reviewhub.audit import guards, trail
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.execution import tool_calls
from reviewhub.runtime.gate.judge import Start
from reviewhub.threads.models import Thread
from tests.operations.helpers import PAYER


@pytest.fixture(autouse=True)
def agents(transactional_db, settings, tmp_path):
    settings.REVIEWHUB_AGENTS = tmp_path
    (tmp_path / "payer.py").write_text(textwrap.dedent(PAYER))
    accounts.add_person(COMMAND_LINE, "ann", team=accounts.ensure_team(COMMAND_LINE, "ops"))
    return tmp_path


def examine():
    """Whether it passed, and each check's line."""
    out = io.StringIO()
    try:
        call_command("doctor", stdout=out)
        passed = True
    except CommandError:
        passed = False
    return passed, {line[6:20].strip(): line for line in out.getvalue().splitlines()}


def test_a_sound_hub_passes_and_the_canary_leaves_nothing_behind():
    head = trail.head()
    passed, report = examine()
    assert passed, report
    assert "ran once when allowed" in report["gate"]
    assert report["model"].startswith("warn")
    assert "None is running" in report["runners"]
    assert (trail.head(), User.objects.count()) == (head, 1)
    assert not Thread.objects.exists()
    assert not ApprovalRequest.objects.exists()


def test_the_canary_catches_a_gate_that_lets_everything_through(monkeypatch):
    monkeypatch.setattr(tool_calls, "judge", lambda *_: Start(COMMAND_LINE))
    passed, report = examine()
    assert not passed
    assert "In ops, a high-risk call ran with nobody asked" in report["gate"]


def test_a_broken_agent_and_missing_triggers_are_both_reported(agents):
    (agents / "broken.py").write_text("import reviewhub\n1 / 0\n")
    guards.remove(connection)
    passed, report = examine()
    assert not passed
    assert "broken.py, line 2" in report["agents"]
    assert "triggers are gone" in report["audit trail"]
    assert report["gate"].startswith("ok")


def test_an_agent_in_no_variable_is_a_warning(agents):
    (agents / "lost.py").write_text(
        'from reviewhub import Agent\nAgent("lost", instructions="x")\n'
    )
    passed, report = examine()
    assert passed
    assert report["agents"].startswith("warn")
    assert "lost.py, line 2" in report["agents"]


def test_a_stored_rule_that_no_longer_works_is_a_warning():
    Rule.objects.create(name="Old", effect="deny", agent="gone")
    Rule.objects.create(name="Off", effect="deny", agent="gone", enabled=False)
    passed, report = examine()
    assert passed
    assert report["rules"].startswith("warn")
    assert "“Old” (whole hub) may not work: There is no agent 'gone'" in report["rules"]
    assert "“Off”" not in str(report)
