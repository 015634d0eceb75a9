"""The thread pages in Chromium, against real daphne and runner processes and the real SDK."""

import json
from pathlib import Path
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.access import faults_of
from tests.support.anthropic_server import AnthropicServer, Turn, use

AGENTS = Path(__file__).with_name("agents.py").read_text()


def deploy(body):
    """Pushes the service that was last named, and then reports what came of it."""
    content = body["messages"][-1]["content"]
    last = {"text": content} if isinstance(content, str) else content[-1]
    if "text" in last:
        return ["Pushing.", use("push", service=last["text"].split()[-1])]
    return f"Outcome: {last['content']}"


@pytest.fixture(scope="module")
def model():
    with AnthropicServer(deploy) as server:
        yield server


@pytest.fixture(scope="module")
def hub(make_module_hub, model):
    return make_module_hub(agents={"examples.py": AGENTS}, env=model.env).start()


@pytest.fixture(scope="module")
def lena(hub):
    return hub.add_user("lena", "lead")


def press(page, name):
    """Follow a link or a button to another page."""
    with page.expect_navigation():
        page.locator("main").locator("a, button").filter(has_text=name).first.click()


def card(page, text):
    return page.locator(".card[data-status=pending]", has_text=text)


def test_a_lead_answers_each_kind_of_question(tabs, hub, lena):
    page = tabs.open(hub.url, lena, "/threads/-/new/?agent=survey")
    page.get_by_label("topic").fill("Rollout")
    press(page, "Start thread")

    def answer(asked):
        asked.locator("button[value=answer]").click()

    (asked := card(page, "Which region?")).get_by_label("south").check()
    answer(asked)
    (asked := card(page, "Which checks?")).get_by_label("lint").check()
    asked.get_by_label("load").check()
    answer(asked)
    (asked := card(page, "Which owner?")).get_by_label("Your own answer").fill("bo")
    answer(asked)
    (asked := card(page, "Anything else?")).locator("textarea[name=written]").fill("No")
    answer(asked)
    (asked := card(page, "a window")).get_by_label("Hours").fill("2")
    asked.get_by_label("west").check()
    answer(asked)
    card(page, "800").locator("button[value=allow_once]").click()

    expect(page.locator("#thread-status")).to_have_text("Done")
    expect(page.locator("#steps").get_by_text("Answered by lena")).to_have_count(5)
    answers = lena.api.thread(page.url.split("/")[-2])["state"]["answers"]
    assert answers == ["south", ["lint", "load"], "bo", "No", {"hours": 2, "zone": "west"}]


def test_a_lead_rewinds_past_a_failed_tool_forks_two_ways_and_compares(tabs, hub, lena, model):
    model.reset(deploy)
    thread = lena.api.start("deployer", "Deploy legacy")
    page = tabs.open(hub.url, lena, f"/threads/{thread}/")
    card(page, "legacy").get_by_role("button", name="Allow once").click()
    expect(page.locator("#steps .call", has_text="Failed")).to_contain_text("legacy refuses")
    expect(page.locator("#thread-status")).to_have_text("Done")

    press(page, "Timeline")
    press(page, "Pushing.")
    expect(page.locator(".box.current")).to_have_attribute("data-node", "tools")
    page.get_by_text("What the model was sent").click()
    expect(page.get_by_text("Deploy with care.")).to_be_visible()
    assert faults_of(page) == []
    press(page, "Fork from here")
    fork_page = page.url
    expect(page.locator("#effects")).to_contain_text("service: legacy")
    page.get_by_label("Replace or add a message").check()
    page.get_by_label("Which message").select_option(label="Replace user: Deploy legacy")
    page.get_by_role("textbox", name="Replacement").fill("Deploy web")
    page.get_by_label("Id (optional)").fill("reworded")
    assert faults_of(page) == []
    press(page, "Fork and run")
    card(page, "web").get_by_role("button", name="Allow once").click()
    expect(page.locator("#thread-status")).to_have_text("Done")

    page.goto(fork_page)
    page.get_by_label("Take a decision again").check()
    press(page, "Fork and run")
    card(page, "legacy").get_by_label("Reason").fill("Leave it be")
    card(page, "legacy").locator("button[value=deny]").click()
    expect(page.locator("#thread-status")).to_have_text("Done")

    page.get_by_role("link", name="Forks").click()
    expect(page.locator(".branch")).to_have_count(3)
    page.get_by_label("Compare with reworded").click()
    expect(page.locator("#parting")).to_contain_text("before tools")
    expect(page.locator("#answers > div")).to_contain_text(["Leave it be", "pushed web"])
    expect(page.locator("#decisions > div")).to_contain_text(["Denied by lena", "Allowed by lena"])
    assert faults_of(page) == []
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert json.loads(download.value.path().read_text())["forked_from"] == thread


def test_text_streams_in_and_a_half_typed_follow_up_is_kept(tabs, hub, lena, model):
    reply = " ".join(f"word{n}" for n in range(40))
    model.reset(["Ready.", Turn(reply, fault="stall", at=8), "Bye."])
    thread = lena.api.start("deployer", "Hello")
    page = tabs.open(hub.url, lena, f"/threads/{thread}/", color_scheme="dark")
    expect(page.locator("body")).to_have_attribute("data-live", "up")
    box = page.get_by_role("textbox", name="Follow-up")
    box.fill("Say more")
    page.get_by_role("button", name="Send").click()

    expect(page.locator("#stream")).to_contain_text("word0")
    expect(page.locator("#stream")).to_be_visible()
    expect(page.locator("#thread-status")).to_have_text("Running")
    box.fill("And th")
    assert faults_of(page) == []
    model.release()
    expect(page.locator("#thread-status")).to_have_text("Done")
    expect(page.locator("#stream")).to_be_hidden()
    expect(box).to_have_value("And th")
    expect(box).to_be_focused()


def test_a_lead_changes_state_at_a_breakpoint_and_then_cancels(tabs, hub, lena, model):
    model.reset(["In short"])
    thread = lena.api.start("letter", {"draft": "Dear all"})
    page = tabs.open(hub.url, lena, f"/threads/{thread}/", viewport={"width": 390, "height": 800})
    press(page, "Inspect or change the state")
    page.get_by_label("summary").fill("Shorter")
    assert faults_of(page) == []
    press(page, "Save changes")
    expect(page.locator(".step", has_text="lena changed the state")).to_contain_text("Shorter")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#thread-status")).to_have_text("Cancelled")
    expect(page.locator(".card")).to_have_count(0)


def test_a_long_thread_opens_at_its_end_and_loads_earlier_steps(tabs, hub, lena):
    thread = lena.api.start("countdown", {"left": 70})
    lena.api.wait_for_status(thread)
    page = tabs.open(hub.url, lena, f"/threads/{thread}/")
    expect(page.locator(".step")).to_have_count(60)
    expect(page.locator(".status-bar")).to_be_in_viewport()
    oldest_shown = page.locator(f"#{page.locator('.step').first.get_attribute('id')}")
    page.get_by_role("button", name="Show earlier steps").click()
    expect(page.locator(".step")).to_have_count(71)
    expect(oldest_shown).to_be_in_viewport()

    page.reload()
    press(page, "Jump to the start")
    expect(page.locator(".step").first).to_contain_text("Input from lena")
    page.get_by_role("button", name="Show later steps").click()
    expect(page.locator(".step")).to_have_count(71)
    page.get_by_label("Search in this thread").fill("LEFT 42")
    page.keyboard.press("Enter")
    page.locator(".match a").click()
    expect(page.locator(".step:target")).to_be_in_viewport()
    expect(page.locator(".step:target")).to_contain_text("42")


def test_a_rerouted_card_a_result_and_a_follow_ups_values_arrive_live(tabs, hub, lena):
    thread = lena.api.start("claims", {"amount": 5, "note": "First"})
    page = tabs.open(hub.url, lena, f"/threads/{thread}/")
    expect(card(page, "Stopped before pay.")).to_be_visible()
    for amount in (6, 7, 500):
        reply = lena.api.ok("POST", f"/threads/{thread}/state", {"replace": {"amount": amount}})
    assert (reply["status"], reply["next"]) == ("waiting", ["escalate"])
    card(page, "Stopped before escalate.").get_by_role("button", name="Continue").click()
    expect(page.locator("#result")).to_contain_text("escalate 500")

    page.locator("main").focus()
    page.keyboard.press("f")
    expect(page.get_by_label("amount", exact=True)).to_be_focused()
    expect(page.get_by_label("amount", exact=True)).to_have_value("500")
    page.get_by_label("note", exact=True).fill("Half typ")
    lena.api.ok("POST", f"/threads/{thread}/messages", {"input": {"amount": 900}})
    expect(page.get_by_label("amount", exact=True)).to_have_value("900")
    expect(page.get_by_label("note", exact=True)).to_have_value("Half typ")
    expect(page.get_by_label("note", exact=True)).to_be_focused()
    assert faults_of(page) == []
    with page.expect_request(lambda sent: sent.method == "POST"):
        page.get_by_label("amount", exact=True).press("Control+Enter")


def test_an_outside_session_is_found_followed_and_decided_in_place(tabs, hub, lena):
    bot = hub.add_user("bot", "program")

    def propose(tool):
        body = {"tool": tool, "arguments": {"order": 7}, "timeout": "10m"}
        body["context"] = {"session_id": "shift-1"}
        url, headers = f"{hub.url}/api/aap/v1/requests", {"Idempotency-Key": str(uuid4())}
        bot.api.post(url, json=body, headers=headers).raise_for_status()

    propose("refund")
    page = tabs.open(hub.url, lena, "/threads/")
    page.get_by_role("link", name="Outside sessions").click()
    for search in ("REFUND", "nothing"):
        page.get_by_role("searchbox", name="Search").fill(search)
        press(page, "Search")
    page.go_back()
    expect(page.get_by_role("searchbox", name="Search")).to_have_value("REFUND")
    assert faults_of(page) == []
    press(page, "shift-1")
    card(page, "refund").get_by_label("Reason").fill("Too mu")
    propose("notify")
    expect(page.locator(".session-call").nth(1).locator(".card")).to_contain_text("notify")
    expect(card(page, "refund").get_by_label("Reason")).to_have_value("Too mu")
    assert faults_of(page) == []
    card(page, "refund").locator("button[value=deny]").first.click()
    expect(page.locator(".session-call .call").first).to_contain_text("Denied by lena")


def test_the_next_card_never_puts_a_button_under_the_pointer(tabs, hub, lena, model):
    model.reset([*(use("push", service=f"web{n}") for n in range(4)), "Done."])
    thread = lena.api.start("deployer", "Deploy them all")
    page = tabs.open(hub.url, lena, f"/threads/{thread}/", viewport={"width": 1280, "height": 500})
    for n in range(3):
        allow = card(page, f"web{n}").get_by_role("button", name="Allow once")
        allow.hover()
        box = allow.bounding_box()
        page.mouse.down()
        page.mouse.up()
        expect(card(page, f"web{n + 1}")).to_have_class("card")  # here, and no longer inert
        middle = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
        assert not page.evaluate(
            "at => document.elementFromPoint(...at).closest('.buttons')", middle
        )


def test_the_list_of_threads_is_live(tabs, hub, lena):
    page = tabs.open(hub.url, lena, "/threads/?prefix=live")
    expect(page.locator("body")).to_have_attribute("data-live", "up")
    thread = lena.api.start("survey", {"topic": "Live"}, id="live")
    expect(page.locator(".thread-row")).to_contain_text("Waiting")
    page.locator(".thread-row a").focus()
    lena.api.decide(lena.api.wait_for_request(thread), "deny")
    expect(page.locator(".thread-row")).to_contain_text("Cancelled")
    expect(page.locator(".thread-row a")).to_be_focused()
