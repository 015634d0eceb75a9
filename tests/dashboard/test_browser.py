"""Reviewing in Chromium, against real daphne and runner processes."""

import re
from itertools import count

import pytest
from playwright.sync_api import expect

from tests.dashboard import seeds
from tests.dashboard.conftest import AGENTS
from tests.dashboard.crawl import one_of_each_page
from tests.support.access import faults_of

_numbers = count()


@pytest.fixture(scope="module")
def hub(browser, make_module_hub):
    return make_module_hub(agents=AGENTS).start()


class Team:
    """Ann, Bob and a program, in a team of their own."""

    def __init__(self, hub, tabs):
        self.hub, self.tabs, n = hub, tabs, next(_numbers)
        self.slug = f"team{n}"
        self.ann, self.bob, self.bot = (
            hub.add_user(f"{name}{n}", role, self.slug)
            for name, role in (("ann", "admin"), ("bob", "reviewer"), ("bot", "program"))
        )

    def open(self, account, path="/", **options):
        page = self.tabs.open(self.hub.url, None, "/healthz", **options)
        session = self.hub.call(seeds.session_for, account.name)
        page.context.add_cookies(
            [{"name": "reviewhub_session", "value": session, "url": self.hub.url}]
        )
        visit(page, path)
        return page

    def open_with_clock(self, account, **options):
        """The inbox, with a clock that the test moves, so that slow typing takes no time."""
        page = self.open(account, "/grants/", **options)
        page.clock.install()
        visit(page, "/")
        return page

    def start(self, *steps):
        return self.ann.api.start("worker", {"steps": steps})

    def results(self, thread):
        return self.ann.api.wait_for_status(thread)["state"]["results"]

    def ask(self, **fields):
        return self.hub.call(seeds.outside, self.bot.name, **fields)


@pytest.fixture
def ours(hub, tabs):
    return Team(hub, tabs)


def visit(page, path):
    page.goto(path)
    expect(page.locator("body")).to_have_attribute("data-live", "up")


def waiting(page, text=""):
    return page.locator(".card[data-status=pending]:visible", has_text=text)


def card(page, id):
    return page.locator(f"#request-{id}")


def row(page, id):
    return page.locator(f"#row-{id}")


def opened(page, id):
    """Click its row, and give its card."""
    row(page, id).get_by_role("link").click()
    expect(card(page, id)).to_be_visible()
    return card(page, id)


def listed(page):
    return page.locator(".request").evaluate_all("rows => rows.map(row => row.dataset.id)")


def press(where, name):
    """By the start of its name, except that "Deny" is not "Deny and stop"."""
    where.get_by_role("button", name=name, exact=name == "Deny").click()


def press_alone(page, key):
    """Press a key as someone does who has read the request, and is not typing."""
    expect(page.locator(".arriving:visible, body[data-typing]")).to_have_count(0)
    page.keyboard.press(key)


def tab_to(page, control):
    """Reach it with Tab alone, and press Enter."""
    expect(control).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if control.evaluate("control => control.matches(':focus-visible')"):
            return page.keyboard.press("Enter")
    pytest.fail(f"Tab does not reach {control}")


def test_two_reviewers_go_through_all_three_decisions_and_an_edit(hub, tabs, ours):
    ann, bob = (tabs.open(hub.url, account) for account in (ours.ann, ours.bob))
    expect(ann.get_by_text("Nothing is waiting")).to_be_visible()
    thread = ours.start(
        ("note", {"text": "first"}),
        ("push", {"service": "web"}),
        ("push", {"service": "web", "replicas": 3}),
        ("push", {"service": "billing"}),
        ("note", {"text": "draft"}),
    )
    expect(bob).to_have_title(re.compile(r"^\(1\) Inbox"))
    expect(waiting(bob, "first")).to_be_visible()
    press(waiting(ann, "first"), "Allow once")
    expect(bob.locator(".card")).to_contain_text(f"Allowed once by {ours.ann.name}")
    expect(bob.locator(".card .outcome")).to_contain_text("noted first")

    press(waiting(ann, "Restarts web"), "Allow for session calls with the same service")
    waiting(ann, "billing").get_by_label("Note or reason").fill("Not today")
    press(waiting(ann, "billing"), "Deny")
    bob.get_by_role("link", name="note text: draft").click()
    press(waiting(bob, "draft"), "Edit")
    waiting(bob).get_by_label("text", exact=True).fill("final")
    press(waiting(bob), "Preview the edit")
    expect(bob.locator(".edit-preview")).to_contain_text("-draft +final")
    press(waiting(bob), "Allow with edits")

    assert ours.results(thread) == [
        "noted first",
        "web has 2 replicas",
        "web has 3 replicas",
        "denied: Not today",
        "noted final",
    ]
    expect(ann).to_have_title(re.compile("^Inbox"))
    for page in (ann, bob):
        expect(page.locator(".unsent:visible")).to_have_count(0)
    ann.get_by_role("link", name="Decided").click()
    expect(ann.locator(".request")).to_have_count(4)
    visit(ann, f"/audit/events/?thread={thread}")
    expect(ann.locator("main")).to_contain_text(ours.bob.name)


def test_the_loser_of_two_clicks_is_told_who_decided(ours):
    id = ours.ask()
    ann, bob = ours.open(ours.ann), ours.open(ours.bob)
    held = []
    bob.route("**/decide/", lambda route: held.append(route))
    with bob.expect_request("**/decide/"):
        press(card(bob, id), "Deny")
    press(card(ann, id), "Allow once")
    expect(bob).to_have_title(re.compile("^Inbox"))
    held[0].continue_()
    expect(card(bob, id).get_by_role("alert")).to_contain_text(
        f"already allowed by {ours.ann.name}"
    )
    expect(card(bob, id)).to_have_attribute("data-status", "allowed")


def test_offline_a_click_fails_visibly_and_on_return_the_list_is_current(ours):
    clicked, settled = ours.ask(), ours.ask()
    page = ours.open(ours.bob)
    expect(card(page, clicked)).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_text("Live updates are down")).to_be_visible()
    press(card(page, clicked), "Deny")
    expect(card(page, clicked).get_by_role("alert")).to_contain_text("did not answer")
    ours.ann.api.decide({"id": settled}, "deny")
    ours.ann.api.wait_for_request(ours.start(("note", {"text": "meanwhile"})))

    page.context.set_offline(False)
    expect(page.get_by_text("Live updates are down")).to_be_hidden()
    expect(page.locator(".request")).to_contain_text(["Bash", "meanwhile"])
    expect(row(page, settled)).to_have_count(0)
    expect(page).to_have_title(re.compile(r"^\(2\)"))


def test_a_failed_read_is_tried_again(ours):
    page = ours.open(ours.bob)
    page.route(f"{ours.hub.url}/", lambda route: route.fulfill(status=503), times=1)
    id = ours.ask()
    expect(page.get_by_text("Live updates are down")).to_be_visible()
    expect(card(page, id)).to_be_visible()


def test_news_neither_moves_a_button_nor_takes_what_is_being_typed(ours):
    same, mine = ours.ask(session="a"), ours.ask(session="b")
    page = ours.open(ours.bob)
    reason = opened(page, mine).get_by_label("Note or reason")
    reason.fill("half a thou")
    deny = card(page, mine).get_by_role("button", name="Deny")
    deny.hover()
    before = deny.bounding_box()

    other = ours.ask(session="c")
    ours.ann.api.decide({"id": same}, "deny", reason="one\ntwo\nthree\nfour")
    expect(page.locator("[data-part=warning]")).to_contain_text("The same call was denied")
    expect(row(page, other)).to_be_visible()
    assert deny.bounding_box() == pytest.approx(before, abs=1)
    expect(reason).to_have_value("half a thou")

    ours.ann.api.decide({"id": mine})
    expect(card(page, mine)).to_contain_text("Allowed once")
    page.keyboard.type("ght, just asked")  # j, a, s and d are shortcuts anywhere else
    expect(page.get_by_label("Text that was not sent")).to_have_value("half a thought, just asked")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    expect(card(page, other)).to_be_focused()
    expect(row(page, mine)).to_contain_text("Allowed once")  # it stays, for the sake of its text
    expect(opened(page, mine).get_by_label("Text that was not sent")).to_be_visible()


def test_a_whole_review_by_keyboard(hub, tabs, ours):
    page = tabs.open(hub.url)
    expect(page.get_by_label("Username")).to_be_focused()
    page.keyboard.type(ours.bob.name)
    page.keyboard.press("Tab")
    page.keyboard.type(ours.bob.password + "\n")
    expect(page.locator("body")).to_have_attribute("data-live", "up")
    thread = ours.start(
        ("note", {"text": "one"}),
        ("note", {"text": "two"}),
        ("note", {"text": "three"}),
        ("ask", {"question": "Which?", "mode": "single", "options": ["left", "right"]}),
        ("push", {"service": "web"}),
    )

    def keys(text, *names, then=""):
        expect(waiting(page, text)).to_be_visible()
        for name in names:
            page.keyboard.press(name)
        if then:
            press_alone(page, then)

    keys("one", "?")
    expect(page.get_by_role("dialog")).to_contain_text("Allow for session")
    keys("one", "Escape", "m")
    keys("Claimed by you", "c", *"fine", "Control+Enter")
    expect(page.locator(".activity")).to_contain_text("fine")
    keys("one", "Escape", then="a")
    keys("two", "r", "n", "o", "Enter", "Escape", then="d")  # Enter in the reason must not allow
    keys("three", "e")
    expect(page.get_by_label("text", exact=True)).to_be_focused()
    keys("three", "End", "!", "Escape", "e", "Control+Enter")  # a second e goes back to the edit
    keys("+three!", "Escape", then="a")
    keys("Which?", "w", "ArrowDown", "Escape", then="y")
    keys("Restarts", then="s")
    assert ours.results(thread) == [
        "noted one",
        "denied: no",
        "noted three!",
        "right",
        "web has 2 replicas",
    ]
    expect(waiting(page)).to_have_count(0)

    ids = [ours.ask(arguments={"command": command}) for command in ("ls", "pwd")]
    expect(row(page, ids[1])).to_be_visible()
    keys("ls", "x", "j")
    keys("pwd", "x", "b", *"later", "Tab", "Tab")
    press_alone(page, "Enter")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    denied = ours.ann.api.items("/requests", status="denied")
    assert [each["id"] for each in denied if each["reason"] == "later"] == ids

    tab_to(page, page.get_by_role("link", name="Grants"))
    tab_to(page, page.get_by_role("button", name="Revoke"))
    expect(page.get_by_text("No active grants")).to_be_visible()


def test_each_kind_of_question(ours):
    page = ours.open(ours.bob)
    options = {"options": ["red", "green", "blue"], "other": True}
    thread = ours.start(
        ("ask", {"question": "One?", "mode": "single", **options}),
        ("ask", {"question": "Some?", "mode": "multiple", **options}),
        ("ask", {"question": "Why?"}),
        ("trip", {}),
    )
    waiting(page, "One?").get_by_label("Other").click()
    page.keyboard.type("database load")
    press(waiting(page), "Send answer")
    # The second half of a double click, landing on the card that came next.
    waiting(page, "Some?").get_by_role("button", name="Decline").evaluate(
        "button => button.dispatchEvent(new MouseEvent('click', {detail: 2, cancelable: true}))"
    )
    for colour in ("red", "blue"):
        waiting(page, "Some?").get_by_label(colour).check()
    press(waiting(page), "Send answer")
    waiting(page, "Why?").get_by_placeholder("Your answer").fill("因为\n好看")
    press(waiting(page), "Send answer")

    form = waiting(page, "trip details")
    form.get_by_label("City").fill("Oslo")
    form.get_by_label("Nights").fill("0")
    form.get_by_label("double").check()
    form.get_by_label("Yes").check()
    press(form, "Send answer")
    expect(form.get_by_role("alert")).to_contain_text("Nights: Enter 1 or more.")
    form.get_by_label("Nights").fill("2")
    press(form, "Send answer")
    trip = {"city": "Oslo", "nights": 2, "room": "double", "breakfast": True}
    assert ours.results(thread) == [
        "database load",
        ["red", "blue"],
        "因为\n好看",
        {**trip, "extras": [], "remark": None},
    ]


def test_two_people_see_each_other_talk_and_approve_together(ours):
    id = ours.ask(terms={"approvals": 2})
    ann, bob = card(ours.open(ours.ann), id), card(ours.open(ours.bob, f"/requests/{id}/"), id)
    expect(ann).to_contain_text(f"{ours.bob.name} has this open")
    press(bob, "Comment")
    bob.get_by_role("textbox", name="Comment").fill("Looks fine")
    press(ann, "Hand over")
    ann.get_by_label("Hand over to").select_option(label=ours.bob.name)
    press(ann, "Confirm")
    expect(bob).to_contain_text("Claimed by you")
    press(bob, "Post")
    expect(ann).to_contain_text("Looks fine")

    press(bob, "Allow once")
    expect(ann).to_contain_text("1 of 2 approvals")
    expect(bob.get_by_role("button", name="Allow once")).to_be_disabled()
    press(ann, "Allow once")
    expect(bob).to_contain_text(f"Allowed once by {ours.ann.name}")


def test_a_request_expires_in_place(ours):
    page = ours.open(ours.bob)
    id = ours.ask(terms={"deadline": 2})
    expect(card(page, id)).to_contain_text("Expired, and so denied by the clock")


def test_deciding_several_brings_on_the_next_of_a_long_queue(ours):
    ids = [ours.ask(session=str(n)) for n in range(52)]
    page = ours.open(ours.bob)
    expect(page.get_by_role("link", name="Next page")).to_be_visible()
    for id in ids[:2]:
        row(page, id).get_by_role("checkbox").check()
    press(page, "Deny each")
    expect(page.get_by_text("You denied 2 requests.")).to_be_visible()
    expect(row(page, ids[-1])).to_be_attached()
    expect(page.get_by_role("link", name="Next page")).to_be_hidden()


def test_a_halt_and_a_sign_out_show_on_pages_that_are_already_open(hub, ours):
    ann, bob = ours.open(ours.ann, "/grants/"), ours.open(ours.bob)
    press(ann, "Halt")
    expect(bob.locator("#halts")).to_contain_text("Halted")
    press(ann, "Lift the halt")
    expect(bob.locator("#halts")).to_be_empty()
    hub.call(seeds.change, ours.bob.name, is_active=False)
    expect(bob.get_by_text("You are signed out")).to_be_visible()


@pytest.mark.timeout(400)  # it visits every kind of page
def test_no_page_has_a_serious_accessibility_fault_or_is_wider_than_a_phone(hub, tabs, ours):
    steps = [("push", {"service": "web" * 60}), ("note", {"text": "a\u202e\n" * 40}), ("trip", {})]
    twice = ours.ann.api.wait_for_request(ours.start(steps[0], steps[0]))
    for step in steps:
        ours.ann.api.wait_for_request(ours.start(step))
    ours.ask(terms={"approvals": 2, "deadline": 600})
    page = ours.open(ours.ann)
    press(opened(page, twice["id"]), "Allow for session")
    ours.results(twice["thread"])
    page.get_by_role("link", name="note text").click()
    press(waiting(page, "Folded"), "Edit")
    press(waiting(page), "Preview the edit")
    expect(page.locator(".edit-preview")).to_be_visible()
    faults = faults_of(page)

    unlinked = hub.call(seeds.rest_of_the_hub, ours.ann.name, twice["thread"])
    visited = set()
    for name in one_of_each_page(page, unlinked):
        visited.add(name)
        faults += faults_of(page)
    assert faults == []
    hard_to_reach = {"grant", "thread-fork", "thread-compare", "audit-event", "password_change"}
    assert visited > hard_to_reach | {"approvals_rule_change", "approvals_rule_import"}


def test_a_large_fold_loads_when_it_is_opened_and_says_if_it_cannot(ours):
    content = "\n".join(f"line {number}." for number in range(3000))
    id = ours.ask(tool="Write", arguments={"file_path": "notes.txt", "content": content})
    page = ours.open(ours.bob, f"/requests/{id}/")
    bar = card(page, id).get_by_text("Folded: 2,960 more lines")
    expect(card(page, id)).not_to_contain_text("line 1500.")
    page.route("**/*fold=*", lambda route: route.fulfill(body="{}", status=302), times=1)
    bar.click()
    expect(card(page, id)).to_contain_text("could not be loaded")
    bar.click()
    bar.click()
    expect(card(page, id)).to_contain_text("line 1500.")
    expect(card(page, id)).not_to_contain_text("could not be loaded")
