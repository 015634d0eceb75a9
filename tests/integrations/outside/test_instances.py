"""Provisioning and the webhook, against the SDK's own receiver."""

import asyncio
import json
import uuid
from contextlib import contextmanager

import pytest
from agentapprovalprotocol import CredentialRefused, Receiver
from agentapprovalprotocol.receiver import new_secret, verify
from django.utils import timezone

from reviewhub.integrations.aap.models import Receipt
from reviewhub.notifications.models import Delivery
from tests.support.loopback import serving
from tests.support.waiting import wait_until


@contextmanager
def receiving(notified=204):
    """Yields the `delivery` to register, and the messages whose signature held."""
    secret, registration, seen = new_secret(), str(uuid.uuid4()), []
    receiver = Receiver(resumers={}, secret=secret, registration_id=registration)

    def answer(sent):
        seen.append(verify(secret, sent.headers, sent.body))
        if seen[-1]["type"] == "request.resolved":
            return notified, {}, b""
        status, body = asyncio.run(receiver.handle(sent.headers, sent.body))
        return status, {}, body

    with serving(answer) as url:
        fields = {"url": url, "registration_id": registration, "signing_secret": secret}
        yield {"type": "webhook", **fields}, seen


def manage(desk, method, path="", key=None, **body):
    return desk.send(method, f"/v1/instances{path}", desk.admin.token, key, json=body)


def code(answer):
    return answer.status_code, answer.json()["error"]["code"]


def stored_answers():
    return " ".join(Receipt.objects.values_list("answer", flat=True))


def hurry_failed_deliveries():
    return Delivery.objects.exclude(problem="").update(due_at=timezone.now())


def test_the_sdks_receiver_provisions_itself_and_is_woken(desk):
    async def run():
        loop, woken = asyncio.get_running_loop(), asyncio.Queue()
        receiver = Receiver(resumers={"test": lambda _, request: woken.put_nowait(request)})

        def answer(sent):
            handling = receiver.handle(sent.headers, sent.body)
            status, body = asyncio.run_coroutine_threadsafe(handling, loop).result()
            return status, {}, body

        with serving(answer) as url:
            made = await receiver.provision(
                provider_url=desk.url,
                provisioner_token=desk.admin.token,
                url=url,
                instance_name="Billing bot",
            )
            request = desk.ask(
                client=desk.sdk(made.token), context={"resume": {"framework": "test"}}
            )
            assert desk.decide(request)["agent"] == "Billing-bot"
            resolved = await asyncio.wait_for(woken.get(), 30)
            await receiver.client.aclose()
        assert (resolved.id, resolved.status) == (request.id, "approved")

    asyncio.run(run())


def test_a_key_provisions_once_and_a_deleted_instance_leaves_nothing(desk):
    with receiving() as (delivery, seen):
        posts = list(
            desk.threads.map(lambda _: manage(desk, "POST", "", "k", delivery=delivery), "abc")
        )
        assert sorted(post.status_code for post in posts) == [200, 200, 201]
        assert len({post.text for post in posts}) == len(seen) == 1
        instance, token = posts[0].json()["instance"], posts[0].json()["credential"]["token"]
        assert seen[0]["instance_id"] == instance["id"]
        assert token not in desk.hub.call(stored_answers)
        assert code(manage(desk, "POST", "", "k")) == (409, "idempotency_conflict")
        path = f"/{instance['id']}"
        assert manage(desk, "GET", path).json() == instance
        assert delivery["signing_secret"] not in json.dumps([instance, desk.api.items("/audit")])

        stranger = desk.hub.add_user("stranger", "admin", "elsewhere")
        assert desk.send("DELETE", f"/v1/instances{path}", stranger.token).status_code == 404
        assert (
            desk.send("POST", f"/teams/{desk.team}/v1/instances", stranger.token).status_code == 403
        )
        for weak in (token, desk.add("lead", "lead").token):
            assert desk.send("POST", "/v1/instances", weak, json={}).status_code == 403

        desk.ask(client=desk.sdk(token))
        assert [manage(desk, "DELETE", path).status_code for _ in range(2)] == [204, 204]
        assert desk.api.pending() == [] and len(seen) == 1
        with pytest.raises(CredentialRefused):
            desk.ask(client=desk.sdk(token))
        assert manage(desk, "GET", path).status_code == 404
        assert code(manage(desk, "POST", "", "k", delivery=delivery)) == (409, "instance_deleted")


def test_a_queued_notification_follows_a_replaced_receiver(desk):
    desk.rule("deny", tool="refund")
    with receiving(notified=503) as (old, missed), receiving() as (new, seen):
        made = manage(desk, "POST", instance_name="first", delivery=old).json()
        path = f"/{made['instance']['id']}"
        request = desk.ask(client=desk.sdk(made["credential"]["token"]))
        wait_until(lambda: missed[1:])
        assert missed[1]["request_id"] == request.id

        unexpected = new | {"registration_id": str(uuid.uuid4())}
        failed = manage(desk, "PATCH", path, instance_name="lost", delivery=unexpected)
        assert code(failed) == (422, "webhook_verification_failed")
        assert manage(desk, "GET", path).json() == made["instance"]

        moved = manage(desk, "PATCH", path, "k", delivery=new).json()
        assert moved["delivery"]["url"] == new["url"]
        wait_until(lambda: seen[2:] or (not desk.hub.call(hurry_failed_deliveries) and seen[2:]))
        assert seen[2] == missed[1]

        bare = manage(desk, "PATCH", path, instance_name="second", delivery=None).json()
        assert bare == {"id": made["instance"]["id"], "name": "second"}
        assert manage(desk, "PATCH", path, "k", delivery=new).json() == moved
        assert manage(desk, "GET", path).json() == bare


def test_a_bad_setup_makes_no_instance(desk):
    with receiving() as (good, seen), serving(lambda _: (200, {}, b"[]")) as careless:
        for change, expected in [
            ({"url": careless}, (422, "webhook_verification_failed")),
            ({"url": good["url"] + "#here"}, (400, "invalid_webhook_url")),
            ({"url": "nowhere"}, (400, "invalid_webhook_url")),
            ({"type": "socket"}, (400, "unsupported_delivery_type")),
            ({"signing_secret": "whsec_short"}, (400, "invalid_request")),
        ]:
            assert code(manage(desk, "POST", delivery=good | change)) == expected
    for body in ({"instance_name": "a\0"}, {"instance_name": ""}, {"delivery": None}, {"x": 1}):
        assert code(manage(desk, "POST", **body)) == (400, "invalid_request")
    assert not seen
    assert "user.created" not in [event["action"] for event in desk.api.items("/audit")]
