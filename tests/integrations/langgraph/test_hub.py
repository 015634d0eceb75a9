"""The rest of the hub, on a hosted thread."""

import pytest
from django.core.management import call_command
from django.urls import reverse

from reviewhub.approvals import known_tools
from reviewhub.approvals.access import why_not_in_bulk
from reviewhub.approvals.actions import save_rule
from reviewhub.integrations.langgraph.models import SavedCheckpoint, SavedValue, SavedWrite
from reviewhub.runner.actions import fork_thread
from reviewhub.runtime.gate.rules.spec import BadRule, Spec
from tests.integrations.langgraph.graphs import chain

A = ("push", {"service": "a"})


def test_its_card_takes_an_answer_and_its_pages_tell_the_story(inline, start, ops, lead, client):
    thread = start(ops.agent([A], "All done."), "deploy")
    (card,) = inline.pending(thread)
    client.force_login(lead)
    answer = {"decision": "answer", "written": "Pushed by hand."}
    client.post(reverse("request", args=[card.public_id]) + "decide/", answer)
    inline.run()
    assert ops.told == ["Pushed by hand."]
    fork = fork_thread(lead, thread, thread.head)
    inline.run()

    def page(name, *more):
        return client.get(reverse(name, args=[thread.public_id, *more])).getvalue().decode()

    assert "Pushed by hand." in page("thread") and "All done." in page("thread")
    assert "HumanInTheLoopMiddleware.after_model" in page("thread-timeline")
    assert why_not_in_bulk(card) == ""
    assert "Pushed by hand." in page("thread-export")
    assert "Pushed by hand." in page("thread-compare", fork.public_id)


def test_a_rule_is_checked_against_the_graphs_tools(start, ops, team, team_admin):
    start(ops.agent("Hello."), "hi")
    known = known_tools.take().agents["hosted"]
    assert {tool.name: tool.asks for tool in known} == {"push": True, "look": False}
    fields = {"team": team.slug, "effect": "deny", "agent": "hosted"}
    save_rule(team_admin, Spec(name="right", tool="push", **fields))
    with pytest.raises(BadRule, match="Did you mean 'push'"):
        save_rule(team_admin, Spec(name="wrong", tool="pusj", **fields))


def test_the_admin_shows_saved_rows_without_their_data(start, superuser, client):
    start(chain(("a", lambda state: {"log": ["private"]})), {})
    client.force_login(superuser)
    for table in (SavedCheckpoint, SavedValue, SavedWrite):
        name, row = f"admin:langgraph_{table._meta.model_name}", table.objects.latest("pk")
        assert row.thread_id in client.get(reverse(f"{name}_changelist")).text
        url = reverse(f"{name}_change", args=[row.pk])
        assert "bytes" in client.get(url).text and "private" not in client.get(url).text
        assert client.post(url, {"thread_id": "other"}).status_code == 403


def test_a_waiting_graph_comes_back_from_a_backup(
    transactional_db, inline, start, ops, reviewer, settings, tmp_path
):
    thread = start(ops.agent([A], "Done."), "deploy")
    call_command("backup", tmp_path / "backup.gz")
    call_command("flush", interactive=False)
    settings.REVIEWHUB_HOME = tmp_path
    call_command("restore", tmp_path / "backup.gz")
    inline.decide(reviewer, inline.pending(thread)[0])
    assert (inline.status(thread), ops.ran) == ("done", ["a"])
