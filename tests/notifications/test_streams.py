import json
import re

import pytest
from django.urls import reverse
from django.utils import timezone
from standardwebhooks import Webhook

from reviewhub.audit import anchoring, integrity, trail
from reviewhub.notifications import streaming
from reviewhub.notifications.dispatcher import Dispatcher
from reviewhub.notifications.models import Stream
from tests.audit import outsider
from tests.audit.conftest import audit, write
from tests.support.waiting import wait_until

ADD = "admin:notifications_stream_add"


@pytest.fixture
def add(client, receiver, loopback_allowed):
    def add(by, **fields):
        client.force_login(by)
        usual = {"name": "SIEM", "sends": "events", "address": f"{receiver.url}/in/credential"}
        page = client.post(reverse(ADD), {**usual, "is_active": "on", **fields}, follow=True)
        return re.search(r"whsec_[\w+/=]+", page.text)[0], Stream.objects.latest("pk")

    return add


def numbers(receiver):
    return [[event["seq"] for event in body["events"]] for body in receiver.bodies]


def test_a_siem_gets_every_event_in_order_through_an_outage(add, superuser, receiver, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_EVENTS", 3)
    for size in (1, 1, 1, 1, streaming.MOST_BYTES):
        write(team="other", detail={"text": "é" * size})
    secret, stream = add(superuser, header="Splunk dummy")
    receiver.answers = [(200, {}, b""), (503, {"Retry-After": "30"}, b"")]
    for _ in range(2):
        streaming.drain(stream.pk)
    stream.refresh_from_db()
    assert (stream.position, stream.problem) == (3, "The endpoint answered 503.")
    Stream.objects.update(due_at=timezone.now())
    streaming.drain(stream.pk)
    assert numbers(receiver) == [[1, 2, 3], [4], [4], [5], list(range(6, trail.head().seq + 1))]
    for request in receiver.received:
        Webhook(secret).verify(request.body, dict(request.headers))
        assert request.headers["Authorization"] == "Splunk dummy"
    once = {event["seq"]: event for body in receiver.bodies for event in body["events"]}
    assert outsider.intact("\n".join(map(json.dumps, once.values())))
    assert "credential" not in audit("export")


def test_a_teams_stream_has_its_events_only_and_can_be_sent_again(
    add, client, team_admin, team, receiver
):
    first, _, third = (write(team=slug) for slug in ("default", "other", "default"))
    _, stream = add(team_admin, team=team.pk)
    write(team="other")
    streaming.drain(stream.pk)
    assert numbers(receiver)[0][:2] == [first, third]
    assert not streaming.due().exists()
    change = reverse("admin:notifications_stream_change", args=[stream.pk])
    assert "credential" not in client.get(change).text
    client.post(change, {"name": "SIEM", "is_active": "on", "start": third})
    streaming.drain(stream.pk)
    assert numbers(receiver)[1][0] == third
    assert {event["team"] for body in receiver.bodies for event in body["events"]} == {"default"}
    whole_hub = {"name": "All", "sends": "events", "address": receiver.url}
    assert "This field is required" in client.post(reverse(ADD), whole_hub).text


def test_a_runner_pushes_the_signed_head(transactional_db, add, superuser, receiver, tmp_path):
    add(superuser, sends="heads")
    integrity.step()
    anchoring.sign_if_due()
    dispatcher = Dispatcher()
    dispatcher.tick()
    wait_until(lambda: not any(thread.is_alive() for thread in dispatcher._streams.values()))
    (tmp_path / "heads").write_bytes(b"".join(request.body for request in receiver.received))
    said = audit("verify", "--anchor", tmp_path / "heads", "--key", audit("key"))
    assert f"anchored up to event {trail.head().seq}" in said
    assert not streaming.due().exists()
