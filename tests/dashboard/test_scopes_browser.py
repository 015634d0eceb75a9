"""Effects, scopes and suggested rules in Chromium, against real daphne and runner processes."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.dashboard.conftest import AGENTS
from tests.dashboard.rules.test_browser import claude_code
from tests.dashboard.test_browser import Team, press, waiting
from tests.support.access import faults_of


@pytest.fixture(scope="module")
def hub(browser, make_module_hub):
    return make_module_hub(agents=AGENTS).start()


@pytest.fixture
def ours(hub, tabs):
    return Team(hub, tabs)


@pytest.fixture
def send(ours):
    with ThreadPoolExecutor(2) as threads:
        yield lambda tool, **arguments: threads.submit(claude_code, ours, tool, **arguments)


def labels(team):
    return [grant["label"] for grant in team.ann.api.items("/grants")]


def test_a_card_says_what_a_command_does_and_its_button_what_a_grant_covers(ours, send):
    press(ours.open(ours.ann, "/connect/"), "Add the starter rules")
    page = ours.open(ours.ann)
    answer = send("Bash", command="git status && pytest -q | tail -3 && git push origin '<b>'")
    card = waiting(page)
    expect(card.locator(".effects .asks")).to_contain_text(["Run pytest", "send: git push"])
    expect(card.locator(".effects li:not(.asks)")).to_have_text("Read files in the project")
    expect(card.locator("mark")).to_have_text(["pytest -q", "git push origin '<b>'"])
    assert faults_of(page) == []
    press(card, "Allow for session run pytest")
    assert answer.result()["permissionDecision"] == "allow"
    assert labels(ours) == ["run pytest"]


def test_a_reviewer_picks_the_arguments_that_must_be_the_same(ours, send):
    page = ours.open(ours.ann)
    answer = send("mcp__shop__refund", order="W1", customer="c7", amount=40)
    card = waiting(page)
    expect(card.get_by_role("button", name="Allow for session this exact call")).to_be_visible()
    card.get_by_text("Other scopes").click()
    press(card, "calls with the ticked values")
    expect(card.get_by_role("alert")).to_contain_text("Tick the arguments")
    card.get_by_label("same customer").check()
    card.get_by_label("same order").check()
    assert faults_of(page) == []
    press(card, "calls with the ticked values")
    assert answer.result()["permissionDecision"] == "allow"
    assert labels(ours) == ["calls with the same customer and order"]


def test_decided_cards_become_a_suggestion_that_one_click_adopts(ours, send):
    page = ours.open(ours.ann)
    for path in ("a.py", "b.py"):
        answer = send("Write", file_path=path, content="x")
        waiting(page).get_by_text("Other scopes").click()
        press(waiting(page), "Allow for session this exact call")
        answer.result()
    page.goto("/rules/")
    page.get_by_role("link", name="Suggested rules").click()
    expect(page.locator(".rule")).to_contain_text("It would have saved 2 cards.")
    page.locator("summary", has_text="Dry run").click()
    expect(page.locator(".dry-run")).to_contain_text("2 from ask to allow")
    assert faults_of(page) == []
    press(page, "Adopt")
    expect(page.get_by_text("Nothing to suggest yet")).to_be_visible()
    assert send("Edit", file_path="c.py").result()["permissionDecision"] == "allow"
