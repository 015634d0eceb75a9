"""From a card to a rule in Chromium, against real daphne and runner processes."""

from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import httpx
import pytest
from playwright.sync_api import expect

from tests.dashboard.conftest import AGENTS
from tests.dashboard.test_browser import Team, press, tab_to, visit, waiting
from tests.support.access import faults_of


@pytest.fixture(scope="module")
def hub(browser, make_module_hub):
    return make_module_hub(agents=AGENTS).start()


@pytest.fixture
def ours(hub, tabs):
    return Team(hub, tabs)


def claude_code(team, tool, **arguments):
    """What the hook answers, once it does."""
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": str(uuid4()),  # a new one, so that no grant can cover the call
        "tool_use_id": str(uuid4()),
        "cwd": "/home/ann/site",
        "tool_name": tool,
        "tool_input": arguments,
    }
    url = f"{team.hub.url}/api/hooks/claude-code?timeout=30"
    headers = {"Authorization": f"Bearer {team.bot.token}"}
    reply = httpx.post(url, json=event, headers=headers, timeout=60, trust_env=False)
    return reply.json()["hookSpecificOutput"]


def test_a_card_becomes_a_limit_and_the_next_call_under_it_has_no_card(ours):
    page = ours.open(ours.ann)
    first = ours.start(("push", {"service": "web", "replicas": 3}))
    waiting(page).get_by_role("link", name="Make a rule from this").click()
    condition = page.locator("#condition")
    expect(condition).to_have_text('args.service == "web" && args.replicas <= 3')

    page.get_by_label("Value").last.fill("5")
    tab_to(page, page.get_by_label("Remove this row").last)
    expect(condition).to_have_text('args.service == "web"')
    page.keyboard.press("Enter")  # the focus has moved to Add a test
    page.keyboard.type("replicas")
    for text in ("is at most", "5"):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    expect(condition).to_have_text('args.service == "web" && args.replicas <= 5')
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text("1 from ask to allow")
    assert faults_of(page) == []
    press(page, "Save")
    expect(page.locator(".rule")).to_contain_text("Allow push for worker if service is web")

    assert ours.results(ours.start(("push", {"service": "web", "replicas": 5})))
    over = ours.ann.api.wait_for_request(ours.start(("push", {"service": "web", "replicas": 6})))
    assert {each["thread"] for each in ours.ann.api.pending()} == {first, over["thread"]}


def test_a_denial_is_built_from_nothing_but_picks(ours):
    page = ours.open(ours.ann, "/rules/")
    page.get_by_role("link", name="New rule").click()
    expect(page.get_by_label("Approvers")).to_be_hidden()
    page.get_by_label("A person must decide").check()
    page.get_by_label("Approvers").fill("99")
    expect(page.locator("#preview")).to_contain_text("Approvers:")
    page.get_by_label("It never runs").check()
    page.get_by_role("combobox", name="Agent").fill(ours.bot.name)
    expect(page.get_by_label("push", exact=True)).to_be_hidden()
    page.get_by_text("Claude Code's tools").click()
    page.get_by_label("Bash", exact=True).check()
    expect(page.locator("#known-arguments [value=file_path]")).to_have_count(0)
    press(page, "Add a test")
    page.get_by_label("Argument", exact=True).fill("command")
    page.get_by_label("Test", exact=True).select_option(label="is a command that runs")
    page.get_by_label("Value").fill("curl, wget")
    page.get_by_label("Message").fill("Use WebFetch.")
    press(page, "Save")
    expect(page.get_by_text("Saved the rule")).to_be_visible()

    answer = claude_code(ours, "Bash", command="ls && wget example.com")
    assert answer["permissionDecision"] == "deny"
    assert "Use WebFetch." in answer["permissionDecisionReason"]


def test_a_card_for_pytest_becomes_a_rule_that_covers_nothing_else(ours):
    page = ours.open(ours.ann)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(claude_code, ours, "Bash", command="pytest -q")
        press(waiting(page, "pytest -q"), "Allow once")
        assert first.result()["permissionDecision"] == "allow"
        page.get_by_role("link", name="Make a rule from this").click()
        expect(page.locator("#preview")).to_contain_text(f"Bash for {ours.bot.name} to run pytest.")
        press(page, "Dry run")
        expect(page.locator("#outcome")).to_contain_text("1 from ask to allow")
        press(page, "Save")
        expect(page.locator(".rule")).to_contain_text('e.target == "pytest"')

        second = claude_code(ours, "Bash", command="pytest -x tests/test_shop.py")
        assert second["permissionDecision"] == "allow"
        assert "by the rule" in second["permissionDecisionReason"]

        visit(page, "/")
        third = pool.submit(claude_code, ours, "Bash", command="pytest -q && git push")
        press(waiting(page, "git push"), "Deny")
        assert third.result()["permissionDecision"] == "deny"
