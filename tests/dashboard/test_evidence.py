"""What stands beside a card."""

from datetime import timedelta
from typing import TypedDict

import pytest
from django.utils import timezone

from reviewhub import END, START, Agent, Graph, tool
from reviewhub.approvals import same_calls
from reviewhub.approvals.actions import halt
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.integrations.outside import actions as outside
from reviewhub.refusals import Refusal
from reviewhub.runner.actions import continue_thread, edit_state, fork_thread
from reviewhub.testing import call
from tests.dashboard import agents, seeds
from tests.dashboard.markup import Markup
from tests.dashboard.test_edits import bank_thread


@tool(read_only=True, secret=["key"])
def get_order(order: str, key: str = "") -> dict:
    """Look up an order."""
    return {"total": 40, "seen_with": key}


@tool
def refund(order: str, amount: int) -> str:
    """Refund **part or all** of an order."""
    return "refunded"


support = Agent("support", instructions="Help.", tools=[get_order, refund])


@pytest.fixture
def page(as_, lead):
    def read(request):
        found = Markup(as_(lead).get(f"/requests/{getattr(request, 'public_id', request)}/"))
        found.words = " ".join(found.text.split())
        return found

    return read


def test_a_refund_shows_the_order_that_was_looked_up_and_the_denial_before_it(
    as_, inline, reviewer, second_reviewer, page
):
    twice = [call(refund, order="W1", amount=400) for _ in range(2)]
    script = [call(get_order, order="W1", key="hunter22"), *twice, "done"]
    thread = inline.start(reviewer, support, "Refund my <b>cable</b>", model=script)
    (first,) = inline.pending(thread)
    assert "Denied before" not in as_(reviewer).get("/").text
    inline.decide(second_reviewer, first, "deny", reason="It was 40")
    shown = page(inline.pending(thread)[0])
    for words in (
        "The same call was denied by second",
        "ago. It was 40",
        "What the agent was asked Refund my <b>cable</b>",
        "get_order order: W1 Result: total: 40",
        "Calls of refund ask a person",
        "0 allowed and 1 denied",
        f"Thread{thread.public_id}",
    ):
        assert words in shown.words
    assert "Refund <strong>part or all</strong> of an order." in shown.source
    assert "hunter22" not in shown.source
    assert "Denied before" in as_(reviewer).get("/").text


def test_after_a_follow_up_both_things_that_were_asked_show(inline, reviewer, page):
    script = ["Hello.", "Sure.", call(refund, order="W1", amount=4), "done"]
    thread = inline.start(reviewer, support, "Hi", model=script)
    for text in ("Can you help?", "Refund W1"):
        continue_thread(reviewer, thread, text)
        inline.run()
    assert "At the startHiMost recentlyRefund W1" in page(inline.pending(thread)[0]).words


def test_a_fork_shows_what_was_changed_since_the_input(inline, lead, asked, page):
    source = asked("note", text="quarterly").thread
    steps = [["note", {"text": "yearly"}]]
    changed = fork_thread(lead, source, source.head, replace={"steps": steps})
    unchanged = fork_thread(lead, source, source.head)
    inline.run()
    assert "Changed since then" not in page(inline.pending(unchanged)[0]).words
    assert "Changed since thenstepsnotetextyearly" in page(inline.pending(changed)[0]).words


def test_every_state_edit_shows_and_so_does_an_emptied_field(inline, lead, page):
    class Payment(TypedDict):
        payee: str
        memo: str

    graph = Graph("payment", Payment, interrupt_before=["pay"])
    graph.add_node("pay", lambda state: agents.pay(state["payee"]) and {})
    graph.add_edge(START, "pay")
    graph.add_edge("pay", END)
    thread = inline.start(lead, graph, {"payee": "acme", "memo": "Rent"})
    for change in ({"payee": "globex"}, {"memo": ""}):
        edit_state(lead, thread, change)
        inline.run()
    inline.decide(lead, inline.pending(thread)[0])
    assert "Changed since thenpayeeglobexAnd thenmemo" in page(inline.pending(thread)[0]).words


def test_a_fork_that_adds_a_message_shows_its_other_changes_too(inline, lead, page):
    class Chat(TypedDict):
        messages: list
        payee: str

    graph = Graph("chat", Chat)
    graph.add_node("pay", lambda state: agents.pay(state["payee"]) and {})
    graph.add_edge(START, "pay")
    graph.add_edge("pay", END)
    source = inline.start(lead, graph, {"messages": [], "payee": "acme"})
    change = {"messages": [{"role": "user", "content": "Hurry"}], "payee": "globex"}
    fork = fork_thread(lead, source, source.head, replace=change)
    inline.run()
    changed = page(inline.pending(fork)[0]).words.partition("Changed since then")[2]
    changed = changed.partition("Its last calls")[0]
    assert "Hurry" in changed
    assert "payeeglobex" in changed


def test_a_graphs_input_is_what_it_was_asked(asked, page):
    assert (
        "What the agent was asked stepsnotetextquarterly"
        in page(asked("note", text="quarterly")).words
    )


def test_only_a_recent_denial_in_the_same_team_is_a_warning(
    program, click, page, other_team, inline, stranger
):
    def ask(amount, **fields):
        return seeds.outside("program", "refund", {"order": "W1", "amount": amount}, **fields)

    theirs = inline.start(stranger, agents.worker, {"steps": [["pay", {"payee": "acme"}]]})
    inline.decide(stranger, inline.pending(theirs)[0], "deny", reason="private")
    assert "private" not in page(seeds.outside("program", "pay", {"payee": "acme"})).words

    click(ask(400), "deny")
    assert "A call like this, in this session, was denied" in page(ask(399)).words
    assert "was denied" not in page(ask(399, session="another")).words
    assert "The same call was denied" in page(ask(400, session="another")).words
    two_days_ago = timezone.now() - timedelta(days=2)
    ApprovalRequest.objects.filter(status="denied").update(settled_at=two_days_ago)
    old = page(ask(400)).words
    assert "was denied" not in old
    assert "Denied by second 2d 0h ago, in this session The same call" in old


def test_an_outside_call_shows_its_sessions_calls_and_only_commands_like_it(program, click, page):
    def propose(command, session="one"):
        sent = ("claude-code", command + session, "f", session, "Bash", {"command": command}, 60)
        return outside.propose(program, outside.Submission(*sent, {"cwd": "/srv/shop"}))[0]

    tests = propose("pytest -q")
    click(tests.request, "allow_once")
    outside.report(outside.start(tests, "1"), False, "3 failed")
    click(propose("git push origin dev", "two").request, "allow_once")
    shown = page(propose("git push origin main").request).words
    assert "Bash Failed pytest -q Result: 3 failed" in shown
    assert "No rule or grant lets it publish or send: git push" in shown
    assert "1 allowed and 0 denied lately. Allowed once by second" in shown
    assert "ago git push origin dev" in shown


def test_an_outside_call_that_never_ran_does_not_look_finished_or_denied(
    program, click, page, team, team_admin
):
    def propose(command):
        sent = ("aap", command, "f", "one", "Bash", {"command": command}, 60)
        return outside.propose(program, outside.Submission(*sent, starts_later=True))[0]

    withdrawn, unused, barred = map(propose, ("make a", "make b", "make c"))
    outside.withdraw(program.actor, withdrawn, "")
    for each in (unused, barred):
        click(each.request, "allow_once", reason="Fine by me")
        outside.refresh(each)
    halt(team_admin, team, "", "An incident")
    with pytest.raises(Refusal):
        outside.start(barred, "1")
    shown = page(propose("make d").request).words
    for words in ("Not carried out make a", "Not started make b", "Not carried out make c"):
        assert words in shown
    assert "Result: Fine by me" not in shown


def test_a_shared_default_does_not_make_calls_alike(asked, click, page):
    click(asked("push", service="web"), "deny")
    other = asked("push", service="api")
    ApprovalRequest.objects.update(session="one")
    assert "was denied" not in page(other).words


def test_a_call_that_was_just_allowed_in_this_session_is_a_warning(program, click, page):
    def ask(**fields):
        return seeds.outside("program", "refund", {"order": "W1"}, takes_note=True, **fields)

    click(ask(), "allow_once", reason="Do not refund again")
    shown = page(ask()).words
    assert "The same call, in this session, was already allowed by second" in shown
    assert "ago. Do not refund again" in shown
    assert "already allowed" not in page(ask(session="another")).words


def test_a_repeat_of_an_edited_call_is_a_warning_on_its_card_and_its_row(
    as_, inline, reviewer, lead, page
):
    script = [call(refund, order="W1", amount=amount) for amount in (400, 40)]
    thread = inline.start(reviewer, support, "go", model=[*script, "done"])
    inline.decide(lead, inline.pending(thread)[0], arguments={"order": "W1", "amount": 40})
    shown = page(inline.pending(thread)[0]).words
    assert "The same call, in this session, was allowed with edits by lead" in shown
    assert "Allowed before" in as_(reviewer).get("/").text


def test_a_call_that_asks_again_before_it_runs_is_no_repeat(inline, reviewer, lead, page):
    balances = {"ann": 10}
    thread = bank_thread(inline, reviewer, balances)
    balances["ann"] = 11
    inline.decide(lead, inline.pending(thread)[0])
    shown = page(inline.pending(thread)[0]).words
    assert "Pays out 11." in shown
    assert "already allowed" not in shown


def test_a_call_that_asks_again_still_marks_the_row_of_its_twin(program, click):
    allowed, again, twin = (
        ApprovalRequest.objects.get(public_id=seeds.outside("program", "refund", {"order": "W1"}))
        for _ in range(3)
    )
    click(allowed, "allow_once")
    again.story = allowed.story
    assert same_calls.to_warn_of([again, twin]) == {twin.pk: allowed}


def test_later_allows_do_not_crowd_a_denial_out(program, click, page, monkeypatch):
    def ask(order, amount):
        return seeds.outside("program", "refund", {"order": order, "amount": amount})

    monkeypatch.setattr(same_calls, "MOST_COMPARED", 2)
    click(ask("W1", 400), "deny")
    for order in ("W2", "W3"):
        click(ask(order, 5), "allow_once")
    assert "The same call was denied" in page(ask("W1", 400)).words
    assert "A call like this, in this session, was denied" in page(ask("W1", 399)).words


def test_a_warning_names_what_was_worded_differently(program, click, page):
    def ask(description):
        return seeds.outside("program", "ticket", {"project": "a", "description": description})

    click(ask("The printer"), "deny")
    assert "The same call (apart from its description) was denied" in page(ask("A disk")).words


def test_it_says_when_every_assignee_is_away(program, reviewer, second_reviewer, as_, page):
    id = seeds.outside("program", routing={"assign": (reviewer.username,)})
    assert f"Assignees{reviewer.username}" in page(id).words
    seeds.change(reviewer.username, away_until=timezone.now().date() + timedelta(days=3))
    assert "AssigneesAll are away" in page(id).words
    assert "(away until" in as_(second_reviewer).get(f"/requests/{id}/hand-over/").text


def test_a_row_names_the_order_before_long_text_and_leaves_out_a_secret(program, as_, lead):
    arguments = {"memo": "sorry " * 9, "pin": "••••••", "order": "A-1", "amount": 40}
    seeds.outside("program", "refund", arguments)
    assert "refund order: A-1, amount: 40, memo: sorry" in Markup(as_(lead).get("/")).text
