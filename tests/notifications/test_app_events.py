"""Signed webhooks for an application."""

import pytest
from standardwebhooks import Webhook

from reviewhub import ask, tool
from reviewhub.notifications import actions
from reviewhub.notifications.filters import Filters
from reviewhub.notifications.forms import EndpointForm
from reviewhub.notifications.models import AppEvent, Delivery, Preference
from reviewhub.refusals import Invalid
from reviewhub.runner.actions import cancel_thread, continue_thread
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.testing import call
from tests.notifications.conftest import deliver
from tests.runner.conftest import ops


@tool
def refund() -> str:
    return ask("To which card?", to="starter")


@pytest.fixture
def subscribe(team_admin, team, receiver, loopback_allowed):
    def subscribe(owner=team, events=AppEvent.values, **options):
        by = team_admin if owner is team else owner
        return actions.add_endpoint(by, owner, "webhook", receiver.url, events, **options)

    return subscribe


@pytest.fixture
def refunded(inline, program, second_reviewer):
    def run():
        given = {"context": {"customer": "c-7", "copy": "hunter2"}, "secrets": {"key": "hunter2"}}
        thread = inline.start(program, ops(refund), "go", [call(refund), "ok", "ok"], **given)
        inline.decide(second_reviewer, inline.pending(thread)[0], reason="Fair.")
        inline.decide(program, inline.pending(thread)[0], "answer", answer="Visa")
        return thread

    return run


def test_an_application_follows_a_thread_by_webhooks(subscribe, receiver, refunded, program):
    endpoint, thread = subscribe(), refunded()
    cancel_thread(program, continue_thread(program, thread, "more"))
    deliver()
    sent = [Webhook(endpoint.secret).verify(r.body, dict(r.headers)) for r in receiver.received]
    assert [(each["type"], each["data"]["status"]) for each in sent] == [
        ("request.settled", "allowed"),
        ("starter.asked", "answered"),
        ("request.settled", "answered"),
        ("thread.ended", "done"),
        ("thread.ended", "cancelled"),
    ]
    assert (sent[0]["data"]["settled_by"]["name"], sent[0]["data"]["reason"]) == ("second", "Fair.")
    for each in sent:
        assert each["data"]["thread"] == thread.public_id
        assert each["data"]["context"] == {"customer": "c-7", "copy": MASK}


def test_those_who_did_not_ask_hear_only_of_the_approval(webhook, reviewer, refunded):
    Preference.objects.create(user=reviewer, channel="email", occasions=["request.raised"])
    refunded()
    deliver()
    sent = Delivery.objects.values_list("channel", "event", "request__source")
    assert sorted(sent) == [(each, "request.raised", "gate") for each in ("email", "webhook")]
    assert not set(EndpointForm()["occasions"].value()) & set(AppEvent.values)


def test_a_persons_endpoint_hears_of_no_thread_of_anothers(
    subscribe, receiver, refunded, reviewer, stranger
):
    subscribe(reviewer), subscribe(stranger), refunded()
    deliver()
    assert [(b["type"], b["data"]["to"]) for b in receiver.bodies] == [
        ("request.settled", "reviewers")
    ]


@pytest.mark.parametrize(("agent", "count"), [("op*", 1), ("mail", 0)])
def test_endings_are_filtered_by_agent_alone(subscribe, receiver, refunded, agent, count):
    subscribe(events=[AppEvent.ENDED], filters=Filters("high", [agent]))
    refunded()
    deliver()
    assert len(receiver.received) == count


def test_only_a_signed_webhook_can_choose_them(reviewer):
    with pytest.raises(Invalid, match="Only a signed webhook"):
        actions.choose(reviewer, reviewer, [AppEvent.ENDED], channel="email")
    form = EndpointForm(
        {"kind": "slack", "url": "https://a.example", "occasions": ["thread.ended"]}
    )
    assert "Only a signed webhook" in form.errors["occasions"][0]
