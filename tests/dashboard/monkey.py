"""A reviewer who types and clicks at random, while a colleague changes the requests under them."""

import random
import re
from urllib.parse import parse_qs

from playwright.sync_api import expect

from tests.dashboard import seeds
from tests.dashboard.test_browser import card, press_alone, row

# Each holds the keys that decide, move and tick.
PHRASES = ["database load", "a", "sad day", "yes\nand add", "jack asks", "d y s a", "x\nd", "kadya"]
FIELDS = ":is(textarea, select, input:not([type=hidden])):visible"
_TYPES = {"amount": {"type": "number"}, "to": {"type": "string"}, "now": {"type": "boolean"}}
_QUESTION = {"kind": "question", "source": "ask", "offers": ("answer", "deny"), "question": "Why?"}
KINDS = [
    {"arguments": {"amount": 500, "to": "ann", "now": True}, "schema": {"properties": _TYPES}},
    {**_QUESTION, "mode": "single", "options": ("a", "b"), "other": True},
    {**_QUESTION, "mode": "form", "schema": {"type": "object", "properties": _TYPES}},
    {"risk": "high"},
    {**_QUESTION, "mode": "text"},
]


class Monkey:
    """Bob is at the keyboard. Ann is the colleague."""

    def __init__(self, team, seed, screen):
        self.team, self.random = team, random.Random(seed)
        self.meant, self.sent, self.typed_in, self.log = [], [], set(), []
        self.page = team.open_with_clock(team.bob, **screen)
        self.page.on("request", self._note_decision)

    def _note_decision(self, request):
        if request.method == "POST" and request.url.endswith("/decide/"):
            decision = parse_qs(request.post_data).get("decision", [""])[0]
            self.sent.append((request.url.split("/")[-3], decision))

    def play(self, rounds):
        for number in range(rounds):
            id = self.team.ask(**KINDS[number % len(KINDS)])
            self._use_the_list(id)
            self._use_every_field(id)
            self._deny_on_purpose(self.team.ask())
        self.page.clock.run_for(1000)  # any key that was about to decide now has

    def decided_by_reviewer(self):
        settled = [each for each in self.team.ann.api.items("/requests") if each["settled_by"]]
        return {each["id"] for each in settled if each["settled_by"]["name"] == self.team.bob.name}

    def _open(self, id):
        self._show_list()
        self._reach(id).get_by_role("link").click()
        expect(card(self.page, id)).to_be_focused()

    def _show_list(self):
        if self.page.locator("#to-list").is_visible():
            self.page.locator("#to-list").click()
        expect(self.page.locator("#rows")).to_be_visible()

    def _reach(self, id):
        waiting = self.page.get_by_role("button", name=re.compile(r"Show \d+ new"))
        expect(row(self.page, id).or_(waiting).first).to_be_visible()
        if not row(self.page, id).count():
            self.page.locator("#tidy").dispatch_event("click")
        return row(self.page, id)

    def _use_the_list(self, id):
        self._show_list()
        search = self.page.get_by_label("Search")
        self._type_in(search, None)
        search.fill("")
        search.press("Enter")
        box = self._reach(id).get_by_role("checkbox")
        if box.count():
            box.check()
            self._type_in(self.page.locator("#bulk [name=reason]"), None)
            self.page.get_by_role("button", name="Cancel").click()

    def _use_every_field(self, id):
        self._open(id)
        shown = card(self.page, id)
        for button, opens in [
            ("Edit", ".editor"),
            ("Hand over", "[name=to]"),
            ("Comment", "[name=text]"),
        ]:
            if shown.get_by_role("button", name=button).count():
                shown.get_by_role("button", name=button).click()
                expect(shown.locator(opens)).to_be_visible()
        fields = shown.locator(FIELDS).element_handles()
        self.random.shuffle(fields)
        for field in fields:
            self._type_in(field, id, settle=field is fields[-1])

    def _type_in(self, field, id, settle=False):
        name = field.get_attribute("name")
        self.typed_in.add(name.split("-")[0])
        # A click would open a list's pop-up, which takes the keys away from the page.
        field.focus() if name == "to" else field.click()
        phrase, pause = self.random.choice(PHRASES), self.random.choice([0, 1100])
        self.log.append(f"{phrase!r} in {name}, {pause} ms apart")
        interruption = self.random.randrange(len(phrase))
        for at, letter in enumerate(phrase):
            if at == interruption:
                self._interrupt(id, settle)
            self.page.keyboard.type(letter)
            if pause:
                self.page.clock.fast_forward(pause)

    def _interrupt(self, id, settle):
        """Something happens, and shows on the page, between two letters."""
        hub, ann = self.team.hub, self.team.ann
        change = "settle" if settle else self.random.choice(["claim", "comment", "arrive", "none"])
        self.log.append(f"  {change}")
        if change == "arrive":
            self.team.ask(risk="high", terms={"deadline": 1800})
        elif id and change != "none":
            stamp = card(self.page, id).get_attribute("data-stamp")
            if change == "settle":
                ann.api.decide({"id": id}, "deny")
            else:
                hub.call(seeds.collaborate, ann.name, id, change)
            expect(card(self.page, id)).not_to_have_attribute("data-stamp", stamp)

    def _type_after_losing_the_focus(self, id):
        """A colleague's claim takes away the button that has the focus. The request still waits."""
        claim = card(self.page, id).get_by_role("button", name="Claim")
        claim.focus()
        self.team.hub.call(seeds.collaborate, self.team.ann.name, id, "claim")
        expect(claim).to_have_count(0)
        for letter in self.random.sample("ad", 2):
            self.page.clock.fast_forward(1100)
            self.page.keyboard.type(letter)
        self.page.clock.fast_forward(1100)
        self.page.keyboard.press("Escape")

    def _deny_on_purpose(self, id):
        self._open(id)
        self._type_after_losing_the_focus(id)
        self.meant.append((id, "deny"))
        with self.page.expect_response("**/decide/"):
            if self.random.random() < 0.5:
                press_alone(self.page, "d")
            else:
                card(self.page, id).get_by_role("button", name="Deny").dblclick()
        expect(self.page.locator(f"#request-{id}[data-status=pending]")).to_have_count(0)
