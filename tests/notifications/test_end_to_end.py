"""Real agents, runners and a browser."""

import json
import re
from email import message_from_bytes

import httpx2
import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from reviewhub import Agent, tool
from reviewhub.accounts.models import User
from reviewhub.approvals.access import requests_for
from reviewhub.approvals.actions import hand_over
from reviewhub.notifications import actions
from reviewhub.notifications.models import AllowedNetwork, Delivery, Occasion
from reviewhub.notifications.slack import codes
from reviewhub.runner.actions import start_thread
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from tests.notifications import slack_service
from tests.notifications.conftest import deliver, let_time_pass
from tests.notifications.slack_service import click, command, signed, words_in
from tests.support.access import PHONE, faults_of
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

    @tool(risk="medium")
    def restart(service: str) -> str:
        """Restart a service."""
        return "restarted"

    upkeep = Graph("upkeep", State)
    upkeep.add_node("go", lambda state: {"service": restart(service=state["service"])})
    upkeep.add_edge(START, "go")
    upkeep.add_edge("go", END)
    '''
}


def test_a_secret_argument_is_in_no_notification(inline, reviewer, webhook, receiver, mailoutbox):
    @tool(secret=["password"])
    def log_in(command: str, password: str) -> str:
        """Log in."""
        return "in"

    actions.add_endpoint(reviewer, reviewer, "slack", receiver.url, Occasion.values)
    actions.choose(reviewer, reviewer, Occasion.values)
    script = [call("log_in", command="login -p hunter22", password="hunter22")]
    inline.start(reviewer, Agent("ops", instructions="Help.", tools=[log_in]), "go", model=script)
    deliver()
    assert len(receiver.received) == 2
    assert "login -p ••••••" in mailoutbox[0].body
    assert "hunter22" not in str([receiver.bodies, *Delivery.objects.values()])


def subscribe(name, url):
    user = User.objects.get(username=name)
    actions.allow_network(COMMAND_LINE, "127.0.0.1")
    actions.choose(user, user, [Occasion.RAISED])
    return actions.add_endpoint(user, user, "webhook", url, [Occasion.RAISED]).secret


def release(name):
    start_thread(User.objects.get(username=name), "release", {"service": "billing"})


def pass_on(*names):
    giver, taker = (User.objects.get(username=name) for name in names)
    hand_over(giver, requests_for(giver).first(), taker)


def outcomes():
    return set(Delivery.objects.values_list("status", "problem"))


@pytest.fixture(scope="module")
def workspace():
    with slack_service.running() as slack:
        yield slack


@pytest.fixture(scope="module")
def hub(workspace, make_module_hub):
    env = {
        "REVIEWHUB_SLACK_API_URL": workspace.api_url,
        "REVIEWHUB_SLACK_BOT_TOKEN": slack_service.BOT_TOKEN,
        "REVIEWHUB_SLACK_APP_TOKEN": slack_service.APP_TOKEN,
        "REVIEWHUB_SLACK_SIGNING_SECRET": slack_service.SIGNING_SECRET,
    }
    with make_module_hub(agents=AGENTS, env=env) as hub:  # closed while Slack is still there
        yield hub.start()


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
    document.addEventListener("live:card", () => arrived++);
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
    a_card_arrives(2)
    [title] = wait_until(lambda: page.evaluate("shown"))
    assert "deploy" in title

    hub.add_user("cy", team="second")
    hub.call(pass_on, "cy", "ben")
    wait_until(lambda: page.evaluate("shown.at(-1)").startswith("Handed to you"))


def allow_loopback():
    AllowedNetwork.objects.get_or_create(network="127.0.0.1")


# Subscribing would call the browser maker's push service, so the page is handed the stand-in's.
SUBSCRIBE = """
    const subscription = () => ({
      toJSON: () => JSON.parse(localStorage.subscription),
      unsubscribe: async () => localStorage.removeItem("subscription"),
    });
    PushManager.prototype.getSubscription = async () =>
      localStorage.subscription ? subscription() : null;
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
      localStorage.subscription = JSON.stringify(await subscribeAtStandIn(applicationServerKey));
      return subscription();
    };
"""
# Chromium's headless shell neither shows a worker's notifications nor lets it open a window.
WATCH_WORKER = """() => {
    self.shown = [];
    registration.showNotification = async (title, options) => shown.push({ title, ...options });
    clients.openWindow = async (url) => (self.opened = url);
    self.click = ({ data }) => {
      const notification = { data, close() {} };
      const event = Object.assign(new Event("notificationclick"), { notification });
      return new Promise((done) => dispatchEvent(Object.assign(event, { waitUntil: done })));
    };
}"""


def test_a_push_goes_from_a_runner_to_the_service_worker(hub, push, tabs):
    def subscribe_at_stand_in(key):
        fields = push.subscribe(key).fields
        return {"endpoint": fields.pop("endpoint"), "keys": fields}

    hub.call(allow_loopback)
    dee = hub.add_user("dee", team="third")
    page = tabs.open(hub.url, dee, "/accounts/notifications/", permissions=["notifications"])
    page.expose_function("subscribeAtStandIn", subscribe_at_stand_in)
    page.add_init_script(SUBSCRIBE)
    devtools, registrations = page.context.new_cdp_session(page), []
    devtools.on("ServiceWorker.workerRegistrationUpdated", registrations.append)
    devtools.send("ServiceWorker.enable")
    page.reload()
    manifest = devtools.send("Page.getAppManifest")
    assert (manifest["errors"], manifest["manifest"]["scope"]) == ([], f"{hub.url}/")
    assert page.request.get(manifest["url"]).headers["content-type"] == "application/manifest+json"
    assert all(page.request.get(icon["url"]).ok for icon in manifest["manifest"]["icons"])

    page.get_by_role("button", name="Turn on for this device").click()
    expect(page.locator("#this-device")).to_be_visible()
    [phone], [worker] = push.subscriptions.values(), page.context.service_workers
    worker.evaluate(WATCH_WORKER)
    hub.call(release, "dee")
    [message] = wait_until(lambda: phone.messages)
    [registration] = registrations[-1]["registrations"]
    assert registration["scopeURL"] == f"{hub.url}/"
    pushed = {"origin": hub.url, "registrationId": registration["registrationId"]}
    devtools.send("ServiceWorker.deliverPushMessage", {**pushed, "data": json.dumps(message)})
    [shown] = wait_until(lambda: worker.evaluate("shown"))
    assert shown["title"] == "release wants to run deploy (high risk)"
    worker.evaluate("click(shown[0])")
    assert worker.evaluate("opened") == f"{hub.url}/requests/{dee.api.pending()[0]['id']}/"

    page.click("#push-choice summary")
    faults = faults_of(page)
    page.get_by_role("link", name="Deliveries").click()
    expect(page.get_by_text("Push to Chrome on Linux")).to_be_visible()
    assert faults + faults_of(page) == []

    page.context.clear_cookies()  # so the hub cannot tell that this is the same browser
    page.reload()
    eve = hub.add_user("eve", team="third")
    sign_in(page, eve.name, eve.password)
    wait_until(
        lambda: page.evaluate("async () => !(await navigator.serviceWorker.getRegistration())")
    )


def test_on_a_phone_the_admins_menu_and_filters_are_in_sight(hub, tabs):
    path = "/admin/notifications/delivery/?status__exact=failed"
    page = tabs.open(hub.url, hub.add_user("gus", "admin"), path, viewport=PHONE)
    for name in ("Endpoints", "Deliveries", "Dropped"):
        expect(page.get_by_role("link", name=name)).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("By occasion")).to_be_in_viewport()
    assert page.locator("#changelist-filter").bounding_box()["y"] < PHONE["height"] / 2


def code_of(name):
    return codes.issue(User.objects.get(username=name)).code


@pytest.mark.sqlite  # the tests in slack/ make the same queries on PostgreSQL, with no hub
def test_slack_decides_through_any_process_and_no_payload_counts_twice(hub, workspace):
    fay = hub.add_user("fay", team="fourth")
    hub.add_runner().start(wait=False)
    wait_until(lambda: len(workspace.sockets) == 2)
    first, second = workspace.sockets
    linked = workspace.send_down(first, command("U0FAY", f"link {hub.call(code_of, 'fay')}"))
    assert "linked to fay" in words_in(linked["blocks"])

    first.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    [renewed] = wait_until(lambda: set(workspace.sockets) - {first, second})
    thread = fay.api.start("upkeep", {"service": "billing"})
    [message] = wait_until(lambda: workspace.sent_to("U0FAY"))
    payload = click(message, "U0FAY")
    workspace.send_down(renewed, payload)
    assert fay.api.wait_for_status(thread)["state"] == {"service": "restarted"}
    wait_until(lambda: message.words.startswith("Allowed by fay"))

    workspace.send_down(second, payload)
    assert "received before" in hub.runners[0].output + hub.runners[1].output
    body, headers = signed(payload)
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    assert httpx2.post(f"{hub.url}/slack/events/", content=body, headers=headers).status_code == 409
    assert len(workspace.messages) == 1
    hub.runners[1].stop()
    assert hub.runners[1].output.count("Traceback") == 0
