"""The inbox in Chromium: its list, wide and on a phone, and that only a meant act decides."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.conftest import AGENTS
from tests.dashboard.monkey import Monkey
from tests.dashboard.test_browser import Team, card, listed, opened, press, press_alone, row, visit
from tests.support.access import PHONE, faults_of

WIDE = {"viewport": {"width": 1400, "height": 900}}
TOUCH = {"viewport": PHONE, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def hub(browser, make_module_hub):
    return make_module_hub(agents=AGENTS).start()


@pytest.fixture
def ours(hub, tabs):
    return Team(hub, tabs)


def commands(ours, *texts, **fields):
    return [ours.ask(arguments={"command": text}, **fields) for text in texts]


def pending(ours):
    return [each["id"] for each in ours.ann.api.pending()]


def test_the_list_is_dense_and_live_and_holds_still_under_the_pointer(ours):
    ids = commands(ours, *(f"make part{n}" for n in range(16)))
    ann, bob = (ours.open(account, **WIDE) for account in (ours.ann, ours.bob))
    expect(row(bob, ids[14])).to_be_in_viewport(ratio=1)
    row(bob, ids[5]).hover()
    before = row(bob, ids[5]).bounding_box()

    press(card(ann, ids[0]), "Deny")
    expect(card(ann, ids[1])).to_be_focused()
    (hotfix,) = commands(ours, "git push", terms={"deadline": 1800})
    expect(bob.get_by_role("button", name="Show 1 new")).to_be_visible()
    expect(row(bob, ids[0])).to_contain_text(f"Denied by {ours.ann.name}")
    assert row(bob, ids[5]).bounding_box() == before

    bob.mouse.move(900, 880)
    expect(row(bob, hotfix)).to_be_visible()
    assert listed(bob) == [ids[0], hotfix, *ids[1:]]  # what Bob has open stays, though settled
    expect(row(ann, hotfix)).to_be_visible()
    press_alone(ann, "a")
    expect(card(ann, hotfix)).to_be_focused()  # it outranks the next one down
    expect(row(ann, ids[1])).to_have_count(0)
    assert faults_of(ann) == []


def test_two_people_on_phones_go_from_the_list_to_a_request_and_on(ours):
    first, second, third = commands(ours, "ls", "pwd", "id")
    ann, bob = (ours.open(account, **TOUCH) for account in (ours.ann, ours.bob))
    expect(ann.locator(".card")).to_have_count(0)
    row(bob, second).tap()
    expect(row(bob, second)).to_be_hidden()
    press(card(bob, second), "Claim")
    expect(row(ann, second)).to_contain_text(f"Claimed by {ours.bob.name}")

    row(ann, first).tap()
    card(ann, first).get_by_role("button", name="Allow once").tap()
    expect(card(ann, third)).to_be_visible()  # past the one that Bob has claimed
    assert faults_of(ann) == []
    press(ann, "Back to the list")
    expect(row(ann, third)).to_be_visible()

    bob.go_back()
    expect(row(bob, second)).to_be_visible()
    expect(row(bob, first)).to_have_count(0)
    before = row(bob, third).bounding_box()
    ours.ann.api.decide({"id": second}, "deny")
    expect(row(bob, second)).to_contain_text("Denied")
    assert row(bob, third).bounding_box() == before
    press(bob, "Tidy the list")
    assert listed(bob) == [third]
    assert faults_of(bob) == []


def test_mine_follows_a_change_of_who_is_on_call(ours):
    group = f"/teams/{ours.slug}/groups/on-call"
    ours.ann.api.ok("PUT", group, {"members": []})
    id = ours.ask(routing={"assign": ("on-call",), "escalate_after": 600})
    page = ours.open(ours.bob, "/?view=mine")
    expect(page.get_by_text("Nothing is waiting in this view")).to_be_visible()
    ours.ann.api.ok("PUT", group, {"members": [ours.bob.name]})
    expect(row(page, id)).to_contain_text(re.compile("For on-call.*Escalates in", re.DOTALL))


def test_after_back_the_filters_say_what_the_list_shows(ours):
    ours.ask(), ours.ask(tool="refund")
    page = ours.open(ours.bob)
    tool, rows = page.get_by_label("Tool", exact=True), page.locator(".request")
    tool.select_option("refund")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(tool).to_have_value("")
    expect(rows).to_have_count(2)
    page.get_by_label("Search").fill("BASH")
    expect(rows).to_have_count(1)
    visit(page, "/grants/")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("BASH")
    expect(rows).to_contain_text(["Bash"])


def test_a_search_that_closes_the_open_request_keeps_what_was_typed_meanwhile(ours):
    id = ours.ask()
    page = ours.open_with_clock(ours.bob)
    expect(card(page, id)).to_be_focused()
    search, held = page.get_by_label("Search"), []
    page.route(re.compile(r"search=order$"), lambda route: held.append(route))
    with page.expect_request(re.compile(r"search=order$")):
        search.fill("order")
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 5"))
    search.press_sequentially(" 7")
    held[0].continue_()
    expect(card(page, id)).to_have_count(0)
    assert search.input_value() == "order 7"


def test_a_key_decides_only_the_request_in_view_and_in_focus(ours):
    (risky,) = commands(ours, "git push", risk="high")
    (plain,) = commands(ours, "ls")
    page = ours.open(ours.bob, viewport={"width": 1400, "height": 500})
    refusal = page.get_by_text("Nothing was decided.")
    expect(card(page, risky)).to_be_focused()
    press_alone(page, "d")
    page.keyboard.type("atabase")
    expect(page.locator(".toast:visible")).to_have_text(re.compile("^That looked like typing"))

    row(page, plain).get_by_role("checkbox").check()
    press_alone(page, "a")
    expect(refusal).to_contain_text("are ticked")
    page.get_by_role("button", name="Deny each").focus()
    press_alone(page, "a")
    expect(page.locator("#bulk [name=reason]")).to_have_value("a")
    press(page, "Cancel")

    card(page, risky).evaluate("""card => {
        card.closest("#opened").style.minHeight = "2000px";
        card.closest("#pane").scrollTop = card.offsetTop + card.offsetHeight - 20;
    }""")
    press_alone(page, "a")
    expect(refusal).to_contain_text("out of view")
    assert pending(ours) == [risky, plain]
    press_alone(page, "a")
    expect(card(page, plain)).to_be_focused()
    assert pending(ours) == [plain]


def test_slow_typing_on_a_card_turns_the_keys_off_until_escape(ours):
    id = ours.ask()
    page = ours.open_with_clock(ours.bob)
    for words, pause in [("ask", 400), ("no, ask dad", 1500)]:
        expect(card(page, id)).to_be_focused()
        page.clock.fast_forward(1500)
        for letter in words:
            page.keyboard.type(letter)
            page.clock.fast_forward(pause)
        expect(page.get_by_text("so the keys are off")).to_be_visible()
        page.keyboard.press("Escape")
    assert pending(ours) == [id]

    page.clock.fast_forward(1500)
    on_a_russian_keyboard = {"key": "\u0432", "code": "KeyD"}
    card(page, id).dispatch_event("keydown", on_a_russian_keyboard)
    expect(card(page, id)).to_have_attribute("data-status", "denied")


def test_typing_that_goes_on_after_a_stray_tab_stays_in_its_field(ours):
    id = ours.ask(schema={"type": "object"})
    page = ours.open_with_clock(ours.bob)

    def type_with_stray_tabs(field):
        expect(page.locator(".arriving:visible")).to_have_count(0)
        field.press_sequentially("No,")
        for keys, words in [(["Tab"], " the "), (["Shift+Tab"], "end"), (["Tab"] * 3, " is bad")]:
            for key in keys:
                page.keyboard.press(key)
            page.clock.fast_forward(3000)
            page.keyboard.type(words)
        expect(field).to_have_value("No, the end is bad")

    type_with_stray_tabs(card(page, id).get_by_label("Note or reason"))
    row(page, id).get_by_role("checkbox").check()
    type_with_stray_tabs(page.locator("#bulk [name=reason]"))
    assert pending(ours) == [id]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card(page, id)).to_have_attribute("data-status", "allowed")


def test_the_browser_asks_before_leaving_text_in_the_bar(ours):
    id = ours.ask()
    page = ours.open(ours.bob)
    row(page, id).get_by_role("checkbox").check()
    page.locator("#bulk [name=reason]").fill("All checked")
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()


def test_escape_takes_a_key_back_and_an_accent_or_a_correction_is_typing(ours):
    id = ours.ask()
    page = ours.open_with_clock(ours.bob)
    expect(card(page, id)).to_be_focused()
    press_alone(page, "a")
    page.keyboard.press("Escape")
    expect(page.locator(".toast:visible")).to_have_text("Nothing was decided. You cancelled it.")
    for key in ("Dead", "Backspace"):
        expect(card(page, id)).to_be_focused()
        card(page, id).dispatch_event("keydown", {"key": key})
        expect(card(page, id).locator(".keys-off")).to_be_focused()
        page.keyboard.press("Escape")
    page.clock.fast_forward(1500)
    assert pending(ours) == [id]


@pytest.mark.parametrize(("decision", "word"), [("deny", "denied"), ("allow_once", "allowed")])
def test_the_bar_does_not_allow_a_call_that_was_decided_before(ours, decision, word):
    ours.ann.api.decide({"id": ours.ask()}, decision)
    id = ours.ask()
    page = ours.open(ours.bob)
    row(page, id).get_by_role("checkbox").check()
    press(page, "Allow each once")
    expect(page.locator("#bulk [role=alert]")).to_contain_text(f"was {word} before")
    assert pending(ours) == [id]


def test_a_half_typed_date_is_not_sent_as_no_date(ours):
    schema = {"type": "object", "properties": {"day": {"type": "string", "format": "date"}}}
    id = ours.ask(kind="question", source="ask", offers=("answer",), mode="form", schema=schema)
    page = ours.open(ours.bob, locale="en-US")
    day = page.get_by_label("Day")
    day.press_sequentially("0105")
    press(page, "Send answer")
    expect(day).to_be_focused()
    day.fill("2027-01-05")
    press(page, "Send answer")
    expect(card(page, id)).to_contain_text("2027-01-05")


def test_a_double_click_on_create_token_sends_the_form_once(ours):
    page = ours.open(ours.bob, "/accounts/tokens/")
    page.evaluate("window.sent = 0; onsubmit = () => { window.sent += 1; return false; }; null")
    page.get_by_label("Name").fill("laptop")
    page.get_by_role("button", name="Create token").dblclick()
    assert page.evaluate("window.sent") == 1


def test_the_bar_runs_no_call_that_was_edited_and_keeps_typed_reasons(ours):
    schema = {"properties": {"amount": {"type": "number"}}}
    refund = ours.ask(tool="refund", arguments={"amount": 500}, schema=schema)
    other = ours.ask()
    page = ours.open(ours.bob)
    press(card(page, refund), "Edit")
    card(page, refund).get_by_label("amount").fill("50")
    opened(page, other).get_by_label("Note or reason").fill("Wrong folder")
    for id in (refund, other):
        row(page, id).get_by_role("checkbox").check()
    press(page, "Allow each once")
    expect(page.locator("#bulk [role=alert]")).to_contain_text(
        "You have changed “refund amount: 500”"
    )
    assert pending(ours) == [refund, other]

    row(page, refund).get_by_role("checkbox").uncheck()
    press(page, "Deny each")
    expect(card(page, refund).get_by_label("amount")).to_have_value("50")
    expect(card(page, refund)).to_be_visible()
    assert ours.ann.api.ok("GET", f"/requests/{other}")["reason"] == "Wrong folder"
    expect(row(page, other)).to_have_count(0)


def test_a_preview_that_is_replaced_or_slow_leaves_the_card_usable(ours):
    asked = ours.ann.api.wait_for_request(ours.start(("note", {"text": "draft"})))
    first, second = (ours.open(ours.bob) for _ in range(2))
    for page, text in [(first, "one"), (second, "two")]:
        press(card(page, asked["id"]), "Edit")
        page.get_by_label("text", exact=True).fill(text)
        press(page, "Preview the edit")
        expect(page.locator(".edit-preview")).to_contain_text(f"+{text}")
    press(first, "Allow with edits")
    expect(card(first, asked["id"]).get_by_role("alert")).to_contain_text("another edit")

    first.route("**/edit/preview/", lambda route: None)  # it is never answered
    with first.expect_request("**/edit/preview/"):
        press(first, "Preview the edit")
    press(first, "Deny")
    expect(card(first, asked["id"])).to_have_attribute("data-status", "denied")


def test_a_claim_leaves_the_hand_over_list_with_whoever_is_typing_in_it(ours):
    id = ours.ask()
    ann, bob = ours.open(ours.ann), ours.open(ours.bob)
    press(card(bob, id), "Hand over")
    expect(bob.get_by_label("Hand over to")).to_be_focused()
    press(card(ann, id), "Claim")
    expect(card(bob, id)).to_contain_text(f"Claimed by {ours.ann.name}")
    bob.keyboard.type("a")
    expect(bob.get_by_label("Hand over to").locator(":checked")).to_have_text(ours.ann.name)
    press(card(bob, id), "Confirm")
    expect(card(bob, id).get_by_role("alert")).to_contain_text("has claimed this request")


@pytest.mark.parametrize(("seed", "screen"), [(1, WIDE), (2, TOUCH)], ids=["wide", "phone"])
def test_typing_and_clicking_at_random_decides_only_what_is_meant(ours, seed, screen):
    monkey = Monkey(ours, seed, screen)
    monkey.play(rounds=5)
    assert monkey.sent == monkey.meant, "\n".join(monkey.log)
    assert monkey.decided_by_reviewer() == {id for id, _ in monkey.meant}
    assert len(monkey.meant) >= 3
    assert monkey.typed_in >= {
        "reason",
        "text",
        "to",
        "written",
        "choice",
        "edit",
        "answer",
        "search",
    }
