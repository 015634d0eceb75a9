"""Web Push, with pywebpush against a stand-in that decrypts each message and checks its token."""

import re
import socket
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from reviewhub.accounts import actions as accounts
from reviewhub.audit.models import AuditEvent
from reviewhub.notifications import outbox
from reviewhub.notifications.actions import devices
from reviewhub.notifications.models import AllowedNetwork, Delivery, Device, Occasion
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.notifications.conftest import announce, deliver
from tests.support.people import PASSWORD

PAGE = "/accounts/notifications/"
PHONE = "Mozilla/5.0 (Linux; Android 15) AppleWebKit/537.36 Chrome/140.0 Mobile Safari/537.36"


def sign_in(browser, user):
    browser.post("/accounts/login/", {"username": user.username, "password": PASSWORD})


@pytest.fixture
def turn_on(push, loopback_allowed):
    """Subscribes a new browser as the page's script would. `changes` replace what it posts."""

    def turn_on(user, **changes):
        browser = Client(headers={"User-Agent": PHONE})
        sign_in(browser, user)
        key = re.search(r'data-key-of-hub="(.+?)"', browser.get(PAGE).text)[1]
        subscription = push.subscribe(key)
        fields = {**subscription.fields, **changes}
        subscription.page = browser.post(f"{PAGE}devices/", fields, follow=True).text
        subscription.browser = browser
        return subscription

    return turn_on


def test_each_device_gets_a_push_that_only_it_can_read(turn_on, ask, reviewer):
    phone, laptop = turn_on(reviewer), turn_on(reviewer)
    assert "Chrome on Android" in phone.page and phone.endpoint not in phone.page
    due = timezone.now() + timedelta(minutes=30)
    request = ask(
        arguments={"command": "git push"}, priority="urgent", assigned=["reviewer"], expires_at=due
    )
    announce(request, Occasion.REMINDED)
    deliver()
    assert phone.messages == laptop.messages
    assert phone.messages[0] == {
        "title": "ops wants to run push_config",
        "body": "git push\nPriority: urgent · Assigned to: reviewer",
        "times": {"Denied if nobody decides by": due.isoformat()},
        "path": f"/requests/{request.public_id}/",
        "tag": f"{request.public_id} ",
    }
    assert phone.messages[1]["tag"] == f"{request.public_id} reminded"
    assert phone.headers[0]["Urgency"] == "high" and 1700 < int(phone.headers[0]["TTL"]) <= 1800
    assert "/push/" not in str(list(AuditEvent.objects.values_list("detail")))


def test_the_longest_text_still_fits(turn_on, ask, reviewer):
    phone = turn_on(reviewer)
    for letter in ('"', "😀", "\U000e0001"):
        name = letter * 128
        ask(agent=name, tool=name, question=name * 50, assigned=[name] * 20)
    deliver()
    assert len(phone.messages) == 3


@pytest.mark.parametrize("status", [404, 410])
def test_a_subscription_that_has_ended_is_removed(turn_on, ask, reviewer, status):
    phone = turn_on(reviewer)
    phone.answer = status, {}, b""
    ask(), ask()
    deliver()
    deliver()
    assert not Device.objects.exists()
    assert sorted(Delivery.objects.values_list("status", flat=True)) == ["dropped", "failed"]
    assert "Chrome on Android is now removed" in phone.browser.get(f"{PAGE}deliveries/").text


def test_nothing_reaches_someone_who_lost_access(turn_on, ask, team, reviewer, lead):
    phones = turn_on(reviewer), turn_on(lead)
    ask()
    outbox.fill()
    accounts.remove_member(COMMAND_LINE, reviewer, team)
    accounts.deactivate(COMMAND_LINE, lead)
    ask()
    deliver()
    assert [phone.messages for phone in phones] == [[], []]


def test_a_browser_stops_when_its_person_leaves_it(turn_on, ask, reviewer, stranger):
    kept, signed_out, shared, turned_off = (turn_on(reviewer) for _ in range(4))
    ask()
    outbox.fill()
    signed_out.browser.post("/accounts/logout/")
    for phone, user in ((kept, reviewer), (shared, stranger)):
        del phone.browser.cookies["reviewhub_session"]  # as when a session runs out
        sign_in(phone.browser, user)
    last = f"{PAGE}devices/{Device.objects.last().pk}/"
    assert shared.browser.post(last, {"remove": ""}).status_code == 404
    kept.browser.post(last, {"remove": ""})
    deliver()
    assert [len(each.messages) for each in (kept, signed_out, shared, turned_off)] == [1, 0, 0, 0]
    assert AuditEvent.objects.filter(action="endpoint.removed").count() == 3


def test_a_subscription_belongs_to_whoever_made_it_last(turn_on, reviewer, lead):
    turn_on(lead, **turn_on(reviewer).fields)
    assert Device.objects.get().user == lead


def test_a_bad_subscription_is_refused_with_the_reason(turn_on, reviewer, monkeypatch):
    for changes, said in (
        ({"p256dh": "B" + "A" * 86}, "valid keys"),
        ({"auth": "é"}, "valid keys"),
        ({"endpoint": ""}, "The URL must be like"),
    ):
        assert said in turn_on(reviewer, **changes).page
    monkeypatch.setattr(devices, "MOST_DEVICES", 0)
    assert "Remove one first" in turn_on(reviewer).page
    AllowedNetwork.objects.all().delete()
    assert "private address" in turn_on(reviewer).page
    assert not Device.objects.exists()


def test_the_guard_on_private_addresses_holds_at_each_push(
    turn_on, ask, push, reviewer, monkeypatch
):
    phone, look_ups, real = turn_on(reviewer), [], socket.getaddrinfo

    def look_up(host, *rest, **options):
        look_ups.append(host)
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    Device.objects.update(url=phone.endpoint.replace("127.0.0.1", "push.test"))
    push.url = push.url.replace("127.0.0.1", "push.test")
    elsewhere = push.subscribe(phone.server_key)
    phone.answer = 307, {"Location": elsewhere.endpoint}, b""
    ask()
    deliver()
    assert (look_ups.count("push.test"), elsewhere.messages) == (1, [])
    assert Delivery.objects.get().problem == "The push service answered 307."

    AllowedNetwork.objects.all().delete()
    phone.answer = 201, {}, b""
    ask()
    deliver()
    assert "private address" in Delivery.objects.latest("pk").problem
    assert phone.messages == []


def test_a_refusal_of_the_default_contact_says_what_to_set(turn_on, ask, reviewer):
    turn_on(reviewer).answer = (403, {}, b'{"reason":"BadJwtToken"}')
    ask()
    deliver()
    delivery = Delivery.objects.get()
    assert delivery.status == "pending" and "set REVIEWHUB_MAIL_FROM" in delivery.problem
