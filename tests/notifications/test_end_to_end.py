"""Real agents, runners and a browser."""

import re
from email import message_from_bytes

import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from reviewhub import Agent, tool
from reviewhub.accounts.models import User
from reviewhub.approvals.access import requests_for
from reviewhub.approvals.actions import hand_over
from reviewhub.notifications import actions
from reviewhub.notifications.models import Delivery, Occasion
from reviewhub.runner.actions import start_thread
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from tests.notifications.conftest import deliver, let_time_pass
from tests.support.browser import sign_in
from tests.support.waiting import wait_until

AGENTS = {
    "release.py": '''
    from typing import TypedDict
    from reviewhub import END, START, Graph, tool

    @tool(risk="high")
    def deploy(service: str) -> str:
        """Deploy a service."""
        return "deployed"

    class State(TypedDict):
        service: str

    release = Graph("release", State)
    release.add_node("go", lambda state: {"service": deploy(service=state["service"])})
    release.add_edge(START, "go")
    release.add_edge("go", END)
    '''
}


def test_a_secret_argument_is_in_no_notification(inline, reviewer, webhook, receiver, mailoutbox):
    @tool(secret=["password"])
    def log_in(command: str, password: str) -> str:
        """Log in."""
        return "in"

    actions.add_endpoint(reviewer, reviewer, "slack", receiver.url, Occasion.values)
    actions.choose_mail(reviewer, reviewer, Occasion.values)
    script = [call("log_in", command="login -p hunter22", password="hunter22")]
    inline.start(reviewer, Agent("ops", instructions="Help.", tools=[log_in]), "go", model=script)
    deliver()
    assert len(receiver.received) == 2
    assert "login -p ••••••" in mailoutbox[0].body
    assert "hunter22" not in str([receiver.bodies, *Delivery.objects.values()])


def subscribe(name, url):
    user = User.objects.get(username=name)
    actions.allow_network(COMMAND_LINE, "127.0.0.1")
    actions.choose_mail(user, user, [Occasion.RAISED])
    return actions.add_endpoint(user, user, "webhook", url, [Occasion.RAISED]).secret


def release(name):
    start_thread(User.objects.get(username=name), "release", {"service": "billing"})


def pass_on(*names):
    giver, taker = (User.objects.get(username=name) for name in names)
    hand_over(giver, requests_for(giver).first(), taker)


def outcomes():
    return set(Delivery.objects.values_list("status", "problem"))


@pytest.fixture(scope="module")
def hub(make_module_hub):
    return make_module_hub(agents=AGENTS).start()


def test_a_message_outlives_its_runner_and_its_link_survives_sign_in(hub, receiver, tabs):
    ann = hub.add_user("ann", email="ann@example.com")
    secret = hub.call(subscribe, "ann", receiver.url)
    receiver.answers = [(503, {"Retry-After": "3600"}, b"")]
    hub.call(release, "ann")
    wait_until(
        lambda: hub.call(outcomes) == {("sent", ""), ("pending", "The endpoint answered 503.")}
    )
    hub.runner.kill()
    hub.call(let_time_pass)
    hub.runner.start()
    wait_until(lambda: len(receiver.received) == 2)
    sent = receiver.received[1]
    link = Webhook(secret).verify(sent.body, dict(sent.headers))["data"]["url"]
    [mail] = (hub.home / "mail").iterdir()
    assert link in message_from_bytes(mail.read_bytes()).get_payload(decode=True).decode()

    page = tabs.open(hub.url, None, link)
    sign_in(page, ann.name, ann.password)
    assert page.url == link
    expect(page.get_by_role("button", name=re.compile("Allow once"))).to_be_visible()


# Headless Chromium has no desktop to show a notification on, so its constructor is watched.
WATCH = """
    window.shown = [];
    window.Notification = class extends EventTarget {
      static permission = "granted";
      static requestPermission = async () => "granted";
      constructor(title) { super(); shown.push(title); }
    };
    document.hasFocus = () => false;
    window.arrived = 0;
    document.addEventListener("live:request", () => arrived++);
    document.addEventListener("live:sync", () => window.listening = true);
"""


def test_the_browser_notifies_only_once_it_is_asked_to(hub, tabs):
    page = tabs.open(hub.url, hub.add_user("ben", team="second"), "/accounts/notifications/")
    page.add_init_script(WATCH)
    page.reload()
    wait_until(lambda: page.evaluate("window.listening"))

    def a_card_arrives(count):
        hub.call(release, "ben")
        wait_until(lambda: page.evaluate("arrived") == count)
        return page.evaluate("shown")

    assert a_card_arrives(1) == []
    page.check("#browser-notifications")
    [title] = a_card_arrives(2)
    assert "deploy" in title

    hub.add_user("cy", team="second")
    hub.call(pass_on, "cy", "ben")
    wait_until(lambda: page.evaluate("shown.at(-1)").startswith("Handed to you"))
