"""`AskUserQuestion` and `ExitPlanMode`: cards whose answers go back to Claude."""

import pytest
from playwright.sync_api import expect

from tests.integrations.outside.test_claude_code import decided, event, post

pytestmark = pytest.mark.sqlite  # test_requests.py has outside calls on PostgreSQL

QUESTIONS = {
    "questions": [
        {
            "question": "Which database?",
            "header": "Database",
            "multiSelect": False,
            "options": [
                {"label": "SQLite", "description": "One file, and nothing to run."},
                {"label": "PostgreSQL", "description": "A <b>server</b>.", "preview": "port: 5432"},
            ],
        },
        {
            "question": "Which checks?",
            "header": "Checks",
            "multiSelect": True,
            "options": [
                {"label": "Lint", "description": "Takes seconds."},
                {"label": "Tests, all of them", "description": "Takes minutes."},
            ],
        },
    ]
}
ANSWER = {"Which database?": "SQLite", "Which checks?": ["Lint"]}
PLAN = {
    "plan": "# Move the orders\n\n1. Copy them with `pg_dump`\n2. Drop <script>old()</script>\n",
    "planFilePath": "/home/ann/.claude/plans/orders.md",
}


def question(**more):
    return event("AskUserQuestion", **QUESTIONS, **more)


def plan():
    return event("ExitPlanMode", **PLAN)


def test_an_answer_goes_back_as_the_tools_input(desk):
    waiting = desk.threads.submit(post, desk, sent := question())
    card = desk.api.wait_for_request()
    assert (card["kind"], card["offers"]) == ("question", ["answer", "allow_once", "deny"])
    assert card["answer_schema"]["required"] == list(ANSWER)
    answer = {"Which database?": "DuckDB", "Which checks?": ["Tests, all of them", "Types"]}
    desk.api.decide(card, "answer", answer=answer, reason="For now.")
    answers = {"Which database?": "DuckDB", "Which checks?": '"Tests, all of them", Types'}
    assert waiting.result()["updatedInput"] == QUESTIONS | {"answers": answers}
    assert waiting.result()["additionalContext"] == "The reviewer added: For now."
    post(desk, sent | {"hook_event_name": "PostToolUse"})
    assert desk.told()[1:] == [
        ("request.answered", "person"),
        ("call.started", "person"),
        ("call.finished", "program"),
    ]


def test_an_answer_that_does_not_fit_is_refused(desk):
    waiting = desk.threads.submit(post, desk, question())
    card = desk.api.wait_for_request()
    changes = [{"Which database?": " "}, {"Which database?": ["SQLite"]}, {"Which checks?": []}]
    for answer in (None, "SQLite", {}, ANSWER | {"Why?": "So"}, *(ANSWER | c for c in changes)):
        body = {"decision": "answer", "answer": answer}
        assert desk.api.post(f"/requests/{card['id']}/decision", json=body).status_code == 422
    desk.api.decide(card, "deny", reason="Your call.")
    assert "declined to answer. Your call." in waiting.result()["permissionDecisionReason"]


def test_what_the_model_filled_in_for_its_user_is_dropped(desk):
    sent = question(answers={"May I push?": "Yes"}, annotations={"Which checks?": {"notes": "No"}})
    answers = {"Which database?": "SQLite", "Which checks?": "Lint"}
    reply = decided(desk, sent, "answer", answer=ANSWER)
    assert reply["updatedInput"] == QUESTIONS | {"answers": answers}


def test_the_older_input_with_one_question_is_answered_too(desk):
    reply = decided(
        desk, event("AskUserQuestion", question="Why?"), "answer", answer={"Why?": "So"}
    )
    assert reply["updatedInput"] == {"question": "Why?", "answers": {"Why?": "So"}}
    assert reply["additionalContext"] == 'The user answered: {"Why?":"So"}'


def test_a_masked_question_is_answered_in_its_own_words(desk):
    key = "sk-" + "A1" * 12
    sent = event("AskUserQuestion", question=f"Revoke {key}?", options=[f"Only {key}", "No"])
    waiting = desk.threads.submit(post, desk, sent)
    card = desk.api.wait_for_request()
    assert key not in str(card)
    desk.api.decide(card, "answer", answer={card["question"]: card["arguments"]["options"][0]})
    assert waiting.result()["updatedInput"]["answers"] == {f"Revoke {key}?": f"Only {key}"}


@pytest.mark.parametrize("questions", [[], "Why?", [{"question": 1}], [{"question": "Why?"}] * 2])
def test_an_input_of_another_shape_gets_an_ordinary_card(desk, questions):
    assert "updatedInput" not in decided(desk, event("AskUserQuestion", questions=questions))
    [card] = desk.api.items("/requests")
    assert (card["kind"], card["offers"]) == ("approval", ["allow_once", "deny"])


def test_a_yes_with_no_answer_leaves_the_asking_to_claude_code(desk):
    replies = [decided(desk, question())]
    desk.rule("allow", tool="*")
    replies += [post(desk, question()), post(desk, plan())]
    assert [(r["permissionDecision"], "updatedInput" in r) for r in replies] == [
        ("allow", False)
    ] * 3


def test_a_deny_rule_denies_before_the_card_and_after_the_answer(desk):
    waiting = desk.threads.submit(post, desk, question())
    card = desk.api.wait_for_request()
    desk.rule("deny", tool="*")
    desk.api.decide(card, "answer", answer=ANSWER)
    replies = [waiting.result(), post(desk, question()), post(desk, plan())]
    assert [reply["permissionDecision"] for reply in replies] == ["deny"] * 3


def test_an_answer_cannot_meet_a_rule_that_asks_for_two_people(desk):
    waiting = desk.threads.submit(post, desk, question())
    card = desk.api.wait_for_request()
    desk.rule("ask", tool="*", approvals=2)
    desk.api.decide(card, "answer", answer=ANSWER)
    again = desk.api.wait_for_request()
    assert (again["kind"], again["approvals_needed"]) == ("approval", 2)
    for person in (desk.admin, desk.add("bo", "reviewer")):
        person.api.decide(again)
    assert waiting.result()["permissionDecision"] == "allow"
    assert "updatedInput" not in waiting.result()


def test_a_program_written_for_0_1_may_still_edit_a_question_or_allow_it_for_the_session(desk):
    asked = {"questions": [{"question": "Why?", "options": ["A", "B"]}]}
    answered = asked | {"answers": {"Why?": "A"}}
    assert (
        decided(desk, event("AskUserQuestion", **asked), arguments=answered)["updatedInput"]
        == answered
    )
    for sent in (event("AskUserQuestion", **asked), plan()):
        assert decided(desk, sent, "allow_session")["permissionDecision"] == "allow"
    assert desk.api.items("/grants") == []


def test_a_plan_is_approved_edited_or_sent_back_and_a_halt_holds_none(desk):
    desk.halt()
    assert decided(desk, plan())["updatedInput"] == PLAN
    longer = PLAN | {"plan": "Step.\n" * 2000 + "Back up."}
    assert "Step.\\n" * 2000 in decided(desk, plan(), arguments=longer)["additionalContext"]
    back = decided(desk, plan(), "deny", reason="Back up first.")
    assert back["permissionDecisionReason"].endswith("so keep planning. Back up first.")
    assert {tuple(card["offers"]) for card in desk.api.items("/requests")} == {
        ("allow_once", "deny")
    }


def test_questions_are_answered_on_the_page(desk, tabs):
    waiting = desk.threads.submit(post, desk, question())
    page = tabs.open(desk.hub.url, desk.admin, f"/requests/{desk.api.wait_for_request()['id']}/")
    database, checks = page.locator(".asked").all()
    expect(database).to_contain_text("A <b>server</b>.")
    database.get_by_label("PostgreSQL").check()
    page.get_by_role("button", name="Send answer").click()
    expect(page.get_by_role("alert")).to_have_text("Which checks?: Choose one of the options.")
    checks.get_by_label("Lint").check()
    checks.get_by_label("Your own answer").fill("Types")
    page.get_by_role("button", name="Send answer").click()
    answers = {"Which database?": "PostgreSQL", "Which checks?": "Lint, Types"}
    assert waiting.result()["updatedInput"]["answers"] == answers


def test_a_plan_reads_as_markdown_on_the_page(desk, tabs):
    waiting = desk.threads.submit(post, desk, plan())
    page = tabs.open(desk.hub.url, desk.admin, f"/requests/{desk.api.wait_for_request()['id']}/")
    expect(page.get_by_role("heading", name="Move the orders")).to_be_visible()
    expect(page.locator(".plan li").last).to_have_text("Drop <script>old()</script>")
    page.get_by_role("button", name="Approve plan").click()
    expect(page.locator(".verdict")).to_contain_text("Plan approved by")
    assert waiting.result()["updatedInput"] == PLAN
