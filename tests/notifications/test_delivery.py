"""The outbox loses nothing, repeats nothing that it need not, and waits for nobody."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from reviewhub.audit import trail
from reviewhub.audit.models import AuditEvent
from reviewhub.notifications import actions, dispatcher, outbox, sending, transport
from reviewhub.notifications.models import Delivery, Endpoint, Occasion
from reviewhub.runtime.basics.actors import CLOCK
from tests.notifications.conftest import announce, deliver, let_time_pass
from tests.support.loopback import serving
from tests.support.waiting import wait_until


def outcome():
    return Delivery.objects.values_list("status", "attempts", "problem").get()


def test_a_failure_is_tried_again_later_under_the_same_id(ask, webhook, receiver):
    receiver.answers = [(500, {}, b"internals")]
    ask()
    deliver()
    deliver()
    assert outcome() == ("pending", 1, "The endpoint answered 500.")
    let_time_pass()
    deliver()
    assert outcome() == ("sent", 2, "")
    assert len({sent.headers["webhook-id"] for sent in receiver.received}) == 1


def test_retry_after_is_honoured(ask, webhook, receiver):
    receiver.answers = [(429, {"Retry-After": "3600"}, b"")]
    ask()
    deliver()
    assert Delivery.objects.get().due_at > timezone.now() + timedelta(minutes=50)


def test_it_is_given_up_in_the_end_until_an_admin_retries(ask, webhook, receiver, team_admin):
    receiver.answers = [(503, {}, b"")] * 9
    ask()
    for _ in range(10):
        deliver()
        let_time_pass()
    assert outcome()[:2] == ("failed", 9)
    actions.retry_delivery(team_admin, Delivery.objects.get())
    deliver()
    assert outcome()[0] == "sent"


def test_a_redirect_is_not_followed(ask, webhook, receiver):
    receiver.answers = [(307, {"Location": f"{receiver.url}/elsewhere"}, b"")]
    ask()
    deliver()
    assert (outcome()[0], len(receiver.received)) == ("pending", 1)


def test_gone_switches_the_endpoint_off(ask, webhook, receiver):
    receiver.answers = [(410, {}, b"")]
    ask(), ask()
    deliver()
    deliver()
    assert list(Delivery.objects.order_by("id").values_list("status", flat=True)) == [
        "failed",
        "dropped",
    ]
    assert not Endpoint.objects.get().is_active
    assert AuditEvent.objects.get(action="endpoint.changed").actor == actions.OUTBOX


def test_mail_that_cannot_be_sent_is_kept(ask, reviewer, settings, tmp_path):
    (tmp_path / "file").touch()
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    settings.EMAIL_FILE_PATH = tmp_path / "file" / "mail"
    announce(ask(), Occasion.REMINDED)
    deliver()
    assert outcome()[:2] == ("pending", 1)


def test_a_dead_runners_delivery_is_taken_over_and_stays_sent(ask, webhook, receiver):
    ask()
    outbox.fill()
    frozen = sending.claim(f"endpoint:{webhook.pk}")
    assert sending.claim(f"endpoint:{webhook.pk}") is None
    let_time_pass()
    deliver()
    receiver.answers = [(500, {}, b"")]
    sending.attempt(frozen)
    assert outcome() == ("sent", 2, "")


def test_an_odd_event_holds_up_no_others(ask, webhook, receiver):
    with trail.action():
        trail.record(CLOCK, "request.raised", subject="request:rubbish")
    ask().delete()
    ask()
    deliver()
    assert len(receiver.received) == 1


def test_a_backlog_is_queued_whole(ask, webhook, monkeypatch):
    monkeypatch.setattr(outbox, "_BATCH", 2)
    requests = [ask() for _ in range(5)]
    for _ in range(4):
        outbox.fill()
    assert [delivery.request for delivery in Delivery.objects.order_by("id")] == requests


def test_only_finished_deliveries_are_pruned(ask, webhook):
    ask()
    deliver()
    waiting = outbox.enqueue(webhook, "request.resolved", {})
    Delivery.objects.update(created_at=timezone.now() - timedelta(days=31))
    outbox.prune()
    assert list(Delivery.objects.all()) == [waiting]


def test_an_endpoint_that_trickles_is_cut_off(loopback_allowed, monkeypatch):
    monkeypatch.setattr(transport, "REPLY_SECONDS", 0.2)
    done = threading.Event()

    def trickle():
        with server.accept()[0] as link, suppress(OSError):
            link.sendall(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not done.wait(0.02):
                link.sendall(b"a")

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        pool.submit(trickle)
        try:
            with pytest.raises(TimeoutError, match="No answer within"):
                transport.post(f"http://127.0.0.1:{server.getsockname()[1]}", "{}", {})
        finally:
            done.set()


@pytest.mark.django_db(transaction=True)
def test_runners_that_race_send_each_message_once(ask, webhook, receiver):
    requests = [ask() for _ in range(12)]
    together = threading.Barrier(4)

    def runner(_):
        together.wait()
        try:
            deliver()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(runner, range(4)))
    sent = [body["data"]["id"] for body in receiver.bodies]
    assert sorted(sent) == sorted(str(request.public_id) for request in requests)


@pytest.mark.django_db(transaction=True)
def test_stuck_endpoints_hold_up_nothing_else(ask, lead, webhook, receiver, monkeypatch):
    monkeypatch.setattr(dispatcher, "MOST_THREADS", 4)
    monkeypatch.setattr(dispatcher, "MOST_PER_SERVICE", 3)
    released, chore = threading.Event(), dispatcher.Dispatcher()

    def stuck(request):
        released.wait()
        return 200, {}, b""

    with serving(stuck) as url:
        for number in range(8):
            actions.add_endpoint(lead, lead, "slack", f"{url}/{number}", Occasion.values)
        try:
            for count in (1, 2):
                ask()
                wait_until(lambda count=count: chore.tick() or len(receiver.received) == count)
        finally:
            released.set()
        wait_until(lambda: chore.tick() or Delivery.objects.filter(status="sent").count() == 18)
    wait_until(no_sender_is_left)


@pytest.mark.django_db(transaction=True)
def test_endpoints_that_failed_leave_threads_for_the_rest(
    ask, lead, webhook, receiver, monkeypatch
):
    monkeypatch.setattr(dispatcher, "MOST_THREADS", 4)
    answers, chore = threading.Event(), dispatcher.Dispatcher()

    def failing(request):
        answers.wait()
        return 503, {}, b""

    with serving(failing) as url:
        for number in range(4):
            actions.add_endpoint(lead, lead, "slack", f"{url}/{number}", Occasion.values)
        answers.set()
        ask()
        wait_until(lambda: chore.tick() or Delivery.objects.exclude(problem="").count() == 4)
        wait_until(lambda: no_sender_is_left() and len(receiver.received) == 1)
        answers.clear()
        try:
            let_time_pass()
            chore.tick()  # the four are due again, and now they hang
            ask()
            wait_until(lambda: chore.tick() or len(receiver.received) == 2, timeout=10)
        finally:
            answers.set()
        wait_until(no_sender_is_left)


def no_sender_is_left():
    return not any(thread.name == "notify" for thread in threading.enumerate())


def test_what_version_0_1_had_queued_goes_where_it_was_meant_to(
    webhook, receiver, lead, mailoutbox
):
    # The columns that 0.1 lacked take their defaults, which are those of an email.
    Delivery.objects.create(event="request.resolved", endpoint=webhook, body='{"old": 1}')
    Delivery.objects.create(event="request.reminded", user=lead, body="Old")
    migration = import_module("reviewhub.notifications.migrations.0003_address_stored_deliveries")
    migration.address(apps, None)
    deliver()
    assert (receiver.bodies, [mail.body for mail in mailoutbox]) == ([{"old": 1}], ["Old"])
    assert "webhook-signature" in receiver.received[0].headers
