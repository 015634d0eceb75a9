"""One Chromium for the session, and pages that fail their test on any script or CSP error."""

import asyncio
import functools
import inspect
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.plugin import missing


@contextmanager
def chromium():
    """A running browser, or None if there is none to run."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    # The shell first: it takes half the time of the whole browser.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright, _loop_hidden(asyncio.get_running_loop()):
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(path).exists():
            yield None
            return
        with playwright.chromium.launch(executable_path=path) as browser:
            yield browser


@contextmanager
def _loop_hidden(loop):
    """Mark Playwright's event loop as running only during its own calls.

    It stays marked between them, and then Django and asyncio.run refuse to work in this thread.
    """
    from playwright._impl import _sync_base
    from playwright.sync_api import _generated

    def inside_loop(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            __tracebackhide__ = True
            before = asyncio._get_running_loop()
            asyncio._set_running_loop(loop)
            try:
                return function(*args, **kwargs)
            finally:
                asyncio._set_running_loop(before)

        return wrapper

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_sync_base, "wait_for_future", inside_loop(_sync_base.wait_for_future))
        waiter = _sync_base.EventContextManager
        patch.setattr(waiter, "__enter__", inside_loop(waiter.__enter__))
        for kind in vars(_generated).values():
            if inspect.isclass(kind) and issubclass(kind, _sync_base.SyncBase):
                for name, member in list(vars(kind).items()):
                    if inspect.isfunction(member) and not name.startswith("_"):
                        patch.setattr(kind, name, inside_loop(member))
        asyncio._set_running_loop(None)
        try:
            yield
        finally:
            asyncio._set_running_loop(loop)


class Tabs:
    """Opens pages, each with cookies of its own, and collects what goes wrong in them."""

    # The browser logs these for a refusal or an outage that a test brought about on purpose.
    EXPECTED = ("Failed to load resource", "WebSocket connection to", "Response Status Error Code")

    def __init__(self, browser):
        self.browser = browser
        self.errors = []
        self._contexts = []

    def open(self, url, account=None, path="/", **options):
        """A page at `path`, signed in as `account`. `options` go to `new_context`."""
        context = self.browser.new_context(base_url=url, **options)
        self._contexts.append(context)
        context.on("weberror", lambda event: self.errors.append(str(event.error)))
        context.on("console", self._note)
        page = context.new_page()
        page.goto(path)
        if account:
            sign_in(page, account.name, account.password)
        return page

    def _note(self, message):
        lost_asset = "status of 404" in message.text and "/static/" in message.location["url"]
        htmx_event = message.text.startswith("htmx:") and "evalDisallowed" not in message.text
        expected = htmx_event or message.text.startswith(self.EXPECTED)
        if message.type == "error" and (lost_asset or not expected):
            self.errors.append(f"{message.text} ({message.location['url']})")

    def close(self):
        for context in self._contexts:
            context.close()
        assert not self.errors, "The browser reported:\n" + "\n".join(self.errors)


def sign_in(page, name, password):
    """Fill in the sign-in form that `page` is showing."""
    page.fill("[name=username]", name)
    page.fill("[name=password]", password)
    with page.expect_navigation():
        page.press("[name=password]", "Enter")
    assert "/login/" not in page.url, f"{name} could not sign in"


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running or missing("Chromium")


@pytest.fixture
def tabs(browser):
    """`page = tabs.open(hub.url, account, "/threads/")`"""
    tabs = Tabs(browser)
    yield tabs
    tabs.close()
