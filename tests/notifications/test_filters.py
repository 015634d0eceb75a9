"""Assignment, absence, and each channel's filters."""

from datetime import date

import pytest

from reviewhub.accounts.models import Group, User
from reviewhub.approvals.actions import claim
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.notifications import actions, outbox
from reviewhub.notifications.audience import told_in_open_tab
from reviewhub.notifications.filters import Filters
from reviewhub.notifications.models import Delivery, Device, Endpoint, Occasion, SlackAccount
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.notifications.conftest import announce, deliver
from tests.support.people import member


@pytest.fixture
def people(team, reviewer, second_reviewer, lead, stranger):
    group = Group.objects.create(team=team, name="on-call")
    group.places.create(membership=second_reviewer.memberships.get())


def told(request, occasion=Occasion.RAISED):
    everyone = dict(User.objects.values_list("pk", "username"))
    request = ApprovalRequest.objects.get(pk=request.pk)
    return {everyone[pk] for pk in told_in_open_tab(request, occasion, everyone)}


def go_away(*names):
    User.objects.filter(username__in=names).update(away_until=date(2999, 1, 1))


def test_assignment_and_absence_decide_who_is_told(people, ask, lead):
    assert told(ask()) == {"reviewer", "second", "lead"}
    request = ask(assigned=["on-call"])
    assert told(request) == told(request, Occasion.REMINDED) == {"second"}
    actions.choose(lead, lead, Occasion.values, channel="tab", filters=Filters(assignment="anyone"))
    assert told(request) == {"second", "lead"}
    go_away("second", "lead")
    assert told(request) == {"reviewer"}


def test_an_escalation_reaches_those_away_only_if_nobody_is_left(people, ask, team_admin):
    request = ask()
    for leaving, left in (
        (["lead"], {"team-admin"}),
        (["team-admin"], {"reviewer", "second"}),
        (["reviewer", "second"], {"lead", "team-admin"}),
    ):
        go_away(*leaving)
        assert told(request, Occasion.ESCALATED) == left


def test_in_a_tab_a_claimed_request_reminds_only_its_holder(people, ask, reviewer):
    claim(reviewer, request := ask(assigned=["on-call"]))
    assert told(request, Occasion.REMINDED) == told(request, Occasion.HANDED_OVER) == {"reviewer"}


def test_a_large_team_takes_no_more_queries(people, ask, team, django_assert_max_num_queries):
    ids = [member(f"person-{number}", team).pk for number in range(30)]
    request = ask(assigned=["person-1", "person-2"])
    with django_assert_max_num_queries(5):
        assert told_in_open_tab(request, Occasion.RAISED, ids[2:]) == {ids[2]}


def test_every_personal_channel_filters_alike(people, slack, ask, reviewer, receiver):
    filters = Filters(least_risk="medium", agents=["Claude-*", "shop"], assignment="mine")
    for channel in ("tab", "push", "email", "slack_app"):
        actions.choose(reviewer, reviewer, Occasion.values, channel=channel, filters=filters)
    Device.objects.create(user=reviewer)
    SlackAccount.objects.create(user=reviewer, member="U0ANN")
    for kind in ("slack", "webhook"):
        choice = {"occasions": Occasion.values, "stored_filters": filters.as_stored()}
        Endpoint.objects.create(user=reviewer, kind=kind, **choice)
    wanted = {"risk": "high", "agent": "claude-ann", "assigned": ["reviewer"]}
    misses = (
        {"risk": "low"},
        {"risk": ""},
        {"agent": "ops"},
        {"assigned": []},
        {"assigned": ["lead"]},
    )
    requests = [ask(**wanted | change) for change in ({}, *misses)]
    outbox.fill()
    assert sorted(Delivery.objects.values_list("channel", "request")) == [
        (channel, requests[0].pk) for channel in ("email", "push", "slack", "slack_app", "webhook")
    ]
    assert [each for each in requests if "reviewer" in told(each)] == requests[:1]


@pytest.mark.parametrize(
    ("filters", "tools"),
    [
        (Filters(), ["open", "paged", "led"]),
        (Filters(assignment="unassigned"), ["open"]),
        (Filters(assignment="assigned"), ["paged", "led"]),
        (Filters(assigned_to=["on-call"]), ["paged"]),
        (Filters(least_risk="high", agents=["ops"]), ["led"]),
    ],
)
def test_a_teams_endpoint_filters(team, ask, receiver, loopback_allowed, filters, tools):
    actions.add_endpoint(
        COMMAND_LINE, team, "webhook", receiver.url, Occasion.values, filters=filters
    )
    ask(tool="open")
    ask(tool="paged", assigned=["on-call"], risk="medium")
    ask(tool="led", assigned=["lead"], risk="high")
    deliver()
    assert [body["data"]["tool"] for body in receiver.bodies] == tools


def test_messages_give_the_priority_the_assignment_and_the_call(
    ask, reviewer, webhook, receiver, mailoutbox
):
    actions.add_endpoint(reviewer, reviewer, "slack", receiver.url, [Occasion.REMINDED])
    request = ask(arguments={"command": "git push"}, priority="high", assigned=["reviewer"])
    announce(request, Occasion.REMINDED)
    deliver()
    [slack] = [body for body in receiver.bodies if "blocks" in body]
    data = next(body["data"] for body in receiver.bodies if "data" in body)
    added = {"priority": "high", "assigned": ["reviewer"], "escalate_at": None, "escalated": False}
    assert added.items() <= data.items() and "git push" not in str(data)
    assert slack["text"].startswith("Still waiting: ops wants to run push_config: git push")
    for text in (mailoutbox[0].body, slack["blocks"][1]["text"]["text"]):
        assert "Priority: high\nAssigned to: reviewer" in text
