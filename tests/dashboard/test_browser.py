"""Reviewing in Chromium, against real daphne and runner processes."""

import re
from itertools import count

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.dashboard import seeds
from tests.dashboard.conftest import AGENTS

_numbers = count()


@pytest.fixture(scope="module")
def hub(browser, make_module_hub):
    return make_module_hub(agents=AGENTS).start()


class Team:
    """Ann, Bob and a program, in a team of their own."""

    def __init__(self, hub, tabs):
        self.hub, self.tabs, n = hub, tabs, next(_numbers)
        self.ann, self.bob, self.bot = (
            hub.add_user(f"{name}{n}", role, f"team{n}")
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
    return page.locator(".card[data-status=pending]", has_text=text)


def card(page, id):
    return page.locator(f"#request-{id}")


def press(where, name):
    where.get_by_role("button", name=name).click()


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
    press(waiting(ann, "first"), "Allow once")
    expect(bob.locator(".card").first).to_contain_text(f"Allowed once by {ours.ann.name}")
    expect(ann.locator(".card").first.locator(".outcome")).to_contain_text("noted first")

    press(waiting(bob, "Restarts web"), "Allow for session same service")
    waiting(ann, "billing").get_by_label("Reason").fill("Not today")
    press(waiting(ann, "billing"), "Deny")
    press(waiting(bob, "draft"), "Edit")
    waiting(bob).get_by_label("text", exact=True).fill("final")
    press(waiting(bob), "Allow with edits")

    assert ours.results(thread) == [
        "noted first",
        "web has 2 replicas",
        "web has 3 replicas",
        "denied: Not today",
        "noted final",
    ]
    expect(ann).to_have_title(re.compile("^Inbox"))
    expect(ann.locator(".card")).to_have_count(4)
    for page in (ann, bob):
        expect(page.locator(".unsent:visible")).to_have_count(0)
    visit(ann, f"/audit/?thread={thread}")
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


def test_offline_a_click_fails_visibly_and_on_return_there_is_one_card(ours):
    settled, clicked = ours.ask(), ours.ask()
    page = ours.open(ours.bob)
    page.context.set_offline(True)
    expect(page.get_by_text("Live updates are down")).to_be_visible()
    press(card(page, clicked), "Deny")
    expect(card(page, clicked).get_by_role("alert")).to_contain_text("did not answer")
    ours.ann.api.decide({"id": settled}, "deny")
    ours.ann.api.wait_for_request(ours.start(("note", {"text": "meanwhile"})))

    page.context.set_offline(False)
    expect(page.get_by_text("Live updates are down")).to_be_hidden()
    expect(waiting(page, "meanwhile")).to_have_count(1)
    expect(card(page, settled)).to_contain_text(f"Denied by {ours.ann.name}")
    expect(page).to_have_title(re.compile(r"^\(2\)"))


def test_a_failed_read_is_tried_again(ours):
    page = ours.open(ours.bob)
    page.route(f"{ours.hub.url}/", lambda route: route.fulfill(status=503), times=1)
    id = ours.ask(arguments={"command": "too large to push " * 5000})
    expect(page.get_by_text("Live updates are down")).to_be_visible()
    expect(card(page, id)).to_be_visible()


def test_news_neither_moves_a_button_nor_takes_what_is_being_typed(ours):
    above, mine = ours.ask(session="a"), ours.ask(session="b")
    page = ours.open(ours.bob)
    reason = card(page, mine).get_by_label("Reason")
    reason.fill("half a thou")
    deny = card(page, mine).get_by_role("button", name="Deny")
    deny.hover()
    before = deny.bounding_box()

    joins_above, below = ours.ask(session="a"), ours.ask(session="c")
    ours.ann.api.decide({"id": above}, "deny", reason="one\ntwo\nthree\nfour")
    expect(card(page, above)).to_contain_text("four")
    expect(page.locator(".card")).to_have_count(4)
    assert deny.bounding_box() == pytest.approx(before, abs=1)
    expect(reason).to_have_value("half a thou")

    ours.ann.api.decide({"id": mine})
    expect(card(page, mine)).to_contain_text("Allowed once")
    page.keyboard.type("ght, just asked")  # j, a, s and d are shortcuts anywhere else
    expect(page.get_by_label("Text that was not sent")).to_have_value("half a thought, just asked")
    assert {each["id"] for each in ours.ann.api.pending()} == {joins_above, below}


def test_a_whole_review_by_keyboard(ours):
    page = ours.open(ours.bob)
    thread = ours.start(
        ("note", {"text": "one"}),
        ("note", {"text": "two"}),
        ("note", {"text": "three"}),
        ("ask", {"question": "Which?", "mode": "single", "options": ["left", "right"]}),
        ("push", {"service": "web"}),
    )

    def keys(text, *names):
        expect(waiting(page, text)).to_be_visible()
        for name in names:
            page.keyboard.press(name)

    keys("one", "?")
    expect(page.get_by_role("dialog")).to_contain_text("Allow for session")
    keys("one", "Escape", "a", "j", "a")  # the first "a" has no card to act on
    keys("two", "j", "r", "n", "o", "Enter", "d")  # Enter in the reason must not allow
    keys("three", "j", "e")
    expect(page.get_by_label("text", exact=True)).to_be_focused()
    keys("three", "End", "!", "Control+Enter")
    keys("Which?", "j", "w", "ArrowDown", "y")
    keys("Restarts", "k", "j", "s")
    assert ours.results(thread) == [
        "noted one",
        "denied: no",
        "noted three!",
        "right",
        "web has 2 replicas",
    ]
    expect(waiting(page)).to_have_count(0)
    page.keyboard.press("u")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_each_kind_of_question(ours):
    page = ours.open(ours.bob)
    options = {"options": ["red", "green", "blue"], "other": True}
    thread = ours.start(
        ("ask", {"question": "One?", "mode": "single", **options}),
        ("ask", {"question": "Some?", "mode": "multiple", **options}),
        ("ask", {"question": "Why?"}),
        ("trip", {}),
    )
    waiting(page, "One?").get_by_label("Your own answer").fill("teal")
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
    expect(form.get_by_role("alert")).to_contain_text("nights")
    form.get_by_label("Nights").fill("2")
    press(form, "Send answer")
    trip = {"city": "Oslo", "nights": 2, "room": "double", "breakfast": True}
    assert ours.results(thread) == [
        "teal",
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
    ids = [ours.ask(session=str(n)) for n in range(27)]
    page = ours.open(ours.bob)
    expect(page.get_by_role("link", name="Newer requests")).to_be_visible()
    for id in ids[:2]:
        card(page, id).get_by_label("Select this request").check()
    press(page, "Deny each")
    expect(page.get_by_text("You denied 2 requests.")).to_be_visible()
    expect(card(page, ids[-1])).to_be_attached()
    expect(page.get_by_role("link", name="Newer requests")).to_be_hidden()


def test_a_halt_and_a_sign_out_show_on_pages_that_are_already_open(hub, ours):
    ann, bob = ours.open(ours.ann, "/grants/"), ours.open(ours.bob)
    press(ann, "Halt")
    expect(bob.locator("#halts")).to_contain_text("Halted")
    press(ann, "Lift the halt")
    expect(bob.locator("#halts")).to_be_empty()
    hub.call(seeds.change, ours.bob.name, is_active=False)
    expect(bob.get_by_text("You are signed out")).to_be_visible()


def test_no_serious_accessibility_fault_and_nothing_wider_than_a_phone(ours):
    steps = [("push", {"service": "web" * 60}), ("note", {"text": "a\u202e\n" * 40}), ("trip", {})]
    granted, *_ = [ours.ann.api.wait_for_request(ours.start(step)) for step in [steps[0], *steps]]
    ours.ask(terms={"approvals": 2, "deadline": 600})
    page = ours.open(ours.ann)
    press(card(page, granted["id"]), "Allow for session")
    press(waiting(page, "Folded"), "Edit")
    expect(page.locator(".editor")).to_be_visible()
    for path in (None, "/grants/"):
        if path:
            visit(page, path)
        for scheme, width in (("light", 1280), ("dark", 360)):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            page.set_viewport_size({"width": width, "height": 800})
            faults = [
                (fault["id"], fault["nodes"][0]["html"])
                for fault in Axe().run(page).response["violations"]
                if fault["impact"] in ("serious", "critical")
            ]
            assert faults == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
