"""What changes between a person's yes and the tool's body, on the hub's own storage."""

from typing import Annotated

from pydantic import AfterValidator

from reviewhub import Agent, Preview, tool
from reviewhub.approvals.actions import halt
from reviewhub.approvals.models import Halt
from reviewhub.runner.lease import Lease
from reviewhub.testing import call


def agent_with(*tools):
    return Agent("agent", instructions="", tools=tools)


def test_a_grant_does_not_run_the_original_when_its_edit_is_refused(inline, reviewer):
    sent = []

    def trimmed(text):
        assert text == text.strip(), "it has spaces around it"
        return text

    @tool
    def send(to: Annotated[str, AfterValidator(trimmed)]) -> None:
        sent.append(to)

    thread = inline.start(reviewer, agent_with(send), "go", [call(send, to="everyone"), "ok"])
    inline.decide(reviewer, inline.pending(thread)[0], "allow_session", arguments={"to": "me "})
    (card,) = inline.pending(thread)
    assert (sent, "The last edit could not be used" in card.note) == ([], True)


def test_a_grant_does_not_cover_its_own_call_once_the_preview_has_changed(inline, reviewer):
    rows, dropped = ["1 row"], []

    @tool(preview=lambda: Preview(rows[0]))
    def drop() -> None:
        dropped.append(rows[0])

    thread = inline.start(reviewer, agent_with(drop), "go", [call(drop), "ok"])
    rows[0] = "9000 rows"
    inline.decide(reviewer, inline.pending(thread)[0], "allow_session")
    assert dropped == []
    inline.decide(reviewer, inline.pending(thread)[0])
    assert dropped == ["9000 rows"]


def test_a_halt_inside_a_tool_does_not_repeat_its_effect(inline, team_admin, team, monkeypatch):
    happened = []

    @tool(ask=False)
    def notify() -> None:
        happened.append("notified")

    @tool(ask=False)
    def pay() -> None:
        happened.append("paid")
        halt(team_admin, team, "", "Stop.")
        notify()

    def lift(*_):
        happened.append("lifted")
        Halt.objects.all().delete()

    monkeypatch.setattr(Lease, "sleep", lift)
    thread = inline.start(team_admin, agent_with(pay), "go", [call(pay), "ok"])
    assert (inline.status(thread), happened) == ("done", ["paid", "lifted", "notified"])
