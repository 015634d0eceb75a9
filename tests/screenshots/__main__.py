"""`make screenshots`: takes the manual's pictures in Chromium, from a demo hub made for it."""

import io
import sys

from PIL import Image
from playwright.sync_api import expect

from tests.screenshots import samples
from tests.support.browser import Tabs, chromium
from tests.support.hub import Hub
from tests.support.processes import ROOT

FOLDER = ROOT / "docs/images"


def save(page, name, height=840):
    page.set_viewport_size({"width": 1400, "height": height})
    page.mouse.move(0, 0)
    picture = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    picture.quantize().save(FOLDER / name, optimize=True)  # a palette halves the file's size
    print(f"{name}: {(FOLDER / name).stat().st_size // 1000} KB")


def take_pictures(hub, tabs):
    reviewer, lead, admin = samples.fill(hub)

    page = tabs.open(hub.url, reviewer, viewport={"width": 1400, "height": 840})
    expect(page.get_by_text("Its last calls")).to_be_visible()
    expect(page.locator(".arriving:visible")).to_have_count(0)
    save(page, "inbox.png")

    cards = {str(card["arguments"]): card for card in lead.api.pending()}

    def card_about(text):
        return next(card for arguments, card in cards.items() if text in arguments)

    page = tabs.open(hub.url, admin, f"/requests/{card_about('pytest')['id']}/")
    page.get_by_role("link", name="Make a rule from this").click()
    expect(page.get_by_text("The condition that this writes")).to_be_visible()
    save(page, "rule-builder.png", 730)

    page.goto("/admin/")
    save(page, "admin.png", 630)

    reviewer.api.decide(card_about("pool_size"))
    reviewer.api.decide(card_about("pytest"))
    reviewer.api.decide(card_about("git push"), "deny", reason="Open a pull request first.")
    lead.api.decide(card_about("npm install"))
    lead.api.wait_for_request("demo-config")

    page = tabs.open(hub.url, lead, "/threads/demo-config/")
    expect(page.get_by_text("Waiting for a person.")).to_be_visible()
    page.evaluate("scrollTo(0, 0)")
    save(page, "thread.png", 760)

    page.get_by_role("navigation", name="Main").get_by_role("link", name="Audit").click()
    expect(page.get_by_role("cell", name="Denied")).to_be_visible()
    save(page, "audit.png")


def main():
    with chromium() as browser, Hub(demo=True) as hub:
        if not browser:
            sys.exit("The screenshots need Chromium. Run: .venv/bin/playwright install chromium")
        tabs = Tabs(browser)
        take_pictures(hub, tabs)
        tabs.close()


if __name__ == "__main__":
    main()
