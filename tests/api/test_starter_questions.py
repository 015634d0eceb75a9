"""A question for whoever started the thread."""

import pytest

from reviewhub import Agent, ask, ask_starter, confirm, testing, tool
from reviewhub.approvals.actions import claim
from reviewhub.approvals.models import Rule
from reviewhub.dashboard.inbox.queries import pending_counts
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.testing import call
from tests.api.test_context import Text
from tests.runner.conftest import told
from tests.runtime.conftest import line
from tests.support.people import member

WHICH = call(ask_starter, question="Which order?", options=["A-1", "B-2"])


@pytest.fixture
def asking(inline, program):
    def start(by=program, tools=(ask_starter,), first=WHICH):
        agent = Agent("support", instructions="", tools=tools)
        thread = inline.start(by, agent, "refund", [first, "done"])
        return thread, inline.pending(thread)[0]

    return start


def decide(api, user, request, decision, **fields):
    body = {"decision": decision, **fields}
    return api(user, f"POST /requests/{request.public_id}/decision", body)[0]


def test_the_program_that_started_it_answers(api, inline, program, asking):
    thread, request = asking()
    (shown,) = api(program, "GET /requests?status=pending")[1]["items"]
    assert (shown["to"], shown["question"]) == ("starter", "Which order?")
    assert decide(api, program, request, "answer", answer="C-3") == 422
    assert decide(api, program, request, "allow_once") == 422
    assert decide(api, program, request, "answer", answer="B-2") == 200
    inline.run()
    assert told(inline, thread) == ["B-2"]


def test_it_can_decline(api, inline, program, asking):
    thread, request = asking()
    assert decide(api, program, request, "deny", reason="The customer left.") == 200
    inline.run()
    assert "The customer left." in told(inline, thread)[0]


def test_nobody_else_answers_it_or_takes_it_on(api, team, superuser, asking):
    _, request = asking()
    other = member("other-program", team, "program")
    statuses = [decide(api, user, request, "answer", answer="A-1") for user in (superuser, other)]
    assert statuses == [403, 404]
    with pytest.raises(Invalid):
        claim(superuser, request)


def test_it_is_on_the_threads_page_and_not_in_the_inbox(api, client, team, reviewer, asking):
    thread, request = asking()
    client.force_login(reviewer)
    assert pending_counts([team.pk]) == {team.pk: 0}
    for view in ("", "allowable", "unclaimed"):
        assert api(reviewer, f"GET /requests?view={view}")[1]["items"] == []
        assert "Which order?" not in client.get(f"/?view={view}").text
    page = client.get(f"/threads/{thread.public_id}/").text
    assert f"request-{request.public_id}" in page
    assert "Only whoever started the thread" in page


def test_a_person_who_started_it_answers_on_the_page(client, inline, reviewer, asking):
    thread, request = asking(by=reviewer)
    client.force_login(reviewer)
    client.post(f"/requests/{request.public_id}/decide/", {"decision": "answer", "choice": "0"})
    inline.run()
    assert told(inline, thread) == ["A-1"]
    assert "Which order?" not in client.get("/?view=decided").text


def test_the_starter_decides_no_other_card_of_the_call(api, inline, program, reviewer, asking):
    @tool
    def refund() -> None:
        confirm(ask("Sure?", to="starter"))
        ask("And the staff?")

    thread, _ = asking(tools=[refund], first=call(refund))
    yes = {
        "approval": {"decision": "allow_once"},
        "question": {"decision": "answer", "answer": "y"},
    }
    seen = []
    while pending := inline.pending(thread):
        statuses = [decide(api, u, pending[0], **yes[pending[0].kind]) for u in (program, reviewer)]
        seen.append((pending[0].source, statuses[0]))
        inline.run()
    assert seen == [("gate", 403), ("ask_starter", 200), ("confirm", 403), ("ask", 403)]


def test_a_rule_that_asks_about_the_tool_asks_the_staff(api, program, team, asking):
    Rule.objects.create(name="all", team=team, effect="ask", tool="*")
    assert decide(api, program, asking()[1], "allow_once") == 403


def test_a_question_for_reviewers_has_the_ledger_entry_that_it_had_in_0_1(inline, lead):
    thread = inline.start(lead, line(Text, a=lambda s: {"text": ask("Why?")}), {})
    shown = {"arguments": {}, "details": {}, "form": ["Why?", "text", [], False, None]}
    assert thread.calls.get().arguments == {"card": codec.digest(shown).hex()}


def test_it_goes_to_nobody_else():
    thread = testing.run(line(Text, a=lambda s: ask("Why?", to="customer")), {})
    assert "reviewers or to starter, not to 'customer'" in thread.error
