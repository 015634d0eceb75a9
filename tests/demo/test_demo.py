import pytest
from anthropic import Anthropic

from reviewhub import Agent, tool
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.demo.scripts import has_script, scripted_model
from reviewhub.demo.seed import THREADS, seed
from reviewhub.runner import catalog
from reviewhub.runner.advance import advance
from reviewhub.runtime.definitions.loader import NATIVE, Offered
from reviewhub.testing import run
from reviewhub.threads.models import Thread
from tests.agents.helpers import last_words


@tool
def refund(order: str, amount: float, note: str | None = None) -> str:
    """Refund an order."""
    return f"Refunded {amount}."


shop = Agent("shop", instructions="Help.", tools=[refund])


def scripted(agent):
    return has_script(Offered(agent.name, NATIVE, agent, "", "", ""))


def test_an_agent_that_has_a_model_of_its_own_is_not_scripted(bundled):
    assert set(bundled) == {"announce", "mail", "ops", "research", "travel"}
    assert all(map(scripted, [*bundled.values(), shop]))
    for own in ({"client": Anthropic(api_key="dummy")}, {"model": lambda prompt, on_text: None}):
        assert not scripted(Agent("mine", instructions="Help.", tools=[refund], **own))


def test_an_authors_agent_makes_the_call_that_is_typed():
    t = run(shop, "refund order=17 amount=4.5 note='a = b'", model=scripted_model)
    assert t.pending[0].arguments == {"order": "17", "amount": 4.5, "note": "a = b"}
    assert last_words(t.pending[0].allow_once()) == "`refund` returned: Refunded 4.5."
    assert "did not succeed" in last_words(t.send("refund order=17 amount=NaN0"))


def test_a_typed_number_that_is_too_large_stays_text():
    t = run(shop, "refund order=17 amount=1e999", model=scripted_model)
    assert t.state["messages"][1]["content"][1]["input"] == {"order": "17", "amount": "1e999"}
    assert "amount: Input should be a finite number" in last_words(t)


@pytest.mark.parametrize("typed", ["Hello", "refund my order", "It's broken", "pay amount=1"])
def test_an_authors_agent_lists_its_tools_when_it_is_sent_anything_else(typed):
    t = run(shop, typed, model=scripted_model)
    assert "`refund order=... amount=... note=...`" in last_words(t)


@pytest.mark.parametrize(
    ("typed", "tool", "arguments"),
    [
        ("Scale search to 6 replicas", "push_config", {"changes": {"replicas": 6}}),
        ("raise the billing timeout", "push_config", {"changes": {"timeout_ms": 6000}}),
        ("deploy checkout", "push_config", {"changes": {"version": "2.14.1"}}),
        ("Why is checkout slow?", "push_config", {"changes": {"pool_size": 20}}),
        ("delete tmp/old-export.csv.", "delete_file", {"path": "tmp/old-export.csv"}),
        ("Clean up", "delete_file", {"path": "tmp/debug-dump.txt"}),
        ("run ls -l", "run_command", {"command": "ls -l"}),
        ("Run `du -sh *` please", "run_command", {"command": "du -sh *"}),
        ("Email bo@example.com that we are done", "send_email", {"body": "We are done"}),
        ("hello", "ask_user", {}),
    ],
)
def test_ops_acts_on_what_was_typed_and_stops_when_denied(demo, typed, tool, arguments):
    t = demo("ops", typed)
    assert t.pending[0].tool == tool
    assert arguments.items() <= t.pending[0].arguments.items()
    while t.pending:
        t.pending[0].deny("Not today")
    assert t.status == "done"
    assert "Not today" in last_words(t) or tool == "ask_user"


def test_ops_follows_an_answer_an_edit_and_a_second_request(demo, mailoutbox):
    t = demo("ops", "hi")
    t.pending[0].answer("Investigate the checkout errors")
    t.pending[0].allow_once({"service": "checkout", "changes": {"pool_size": 15}})
    t.pending[0].allow_once()
    assert '"pool_size": 15' in mailoutbox[0].body
    assert "15" in last_words(t.send("show the checkout config"))


@pytest.mark.parametrize("name", THREADS)
def test_each_seeded_thread_succeeds_when_everything_is_allowed(demo, name):
    t = demo(*THREADS[name])
    while t.pending:
        card = t.pending[0]
        if card.kind == "approval":
            card.allow_once()
        else:
            card.answer(card.options[0] if card.options else {"verdict": "approve"})
    assert t.status == "done"
    assert [event for event in t.events if event.action == "call.failed"] == []


def test_seeding_leaves_varied_cards_and_happens_once(
    settings, reviewer, workspace, transactional_db
):
    settings.REVIEWHUB_DEMO = True
    seed(reviewer)
    for thread in Thread.objects.all():
        advance(thread.pk)
    assert set(Thread.objects.values_list("status", "scripted")) == {("waiting", True)}
    sources = set(ApprovalRequest.objects.values_list("source", flat=True))
    assert sources == {"gate", "confirm", "ask", "interrupt"}
    (workspace / "tmp/old-export.csv").unlink()
    seed(reviewer)
    assert Thread.objects.count() == 6
    assert not (workspace / "tmp/old-export.csv").exists()


def test_seeding_spends_no_tokens_when_there_is_a_key(settings, reviewer, monkeypatch):
    settings.REVIEWHUB_DEMO = True
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    assert "ops" in catalog.catalog().agents
    seed(reviewer)
    assert not Thread.objects.exists()
