import re

import pytest

from reviewhub.audit.models import AuditEvent
from reviewhub.notifications import actions
from reviewhub.notifications.models import AllowedNetwork, Delivery, Endpoint, Preference
from tests.notifications.conftest import deliver
from tests.support.people import member

PAGE = "/accounts/notifications/"
ADMIN = "/admin/notifications"
NEW = {
    "kind": "webhook",
    "url": "https://hooks.example.com/credential",
    "occasions": "request.raised",
}


def actions_recorded():
    return list(AuditEvent.objects.order_by("seq").values_list("action", flat=True))


@pytest.fixture
def page(client, reviewer):
    client.force_login(reviewer)
    return client


def test_a_person_chooses_their_mail(page):
    page.post(f"{PAGE}mail/", {"occasions": ["request.raised"]})
    assert "not one of" in page.post(f"{PAGE}mail/", {"occasions": "x"}, follow=True).text
    assert Preference.objects.get().occasions == ["request.raised"]
    assert actions_recorded() == ["notification.mail_chosen"]


def test_the_secret_is_shown_once_and_the_url_never(page):
    assert page.post(PAGE, NEW).text.count(Endpoint.objects.get().secret) == 1
    kept = page.get(PAGE).text + AuditEvent.objects.get().detail
    assert "hooks.example.com" in kept
    assert not re.search("whsec_|credential", kept)


def test_a_refused_endpoint_is_explained(page, monkeypatch):
    assert "private address" in page.post(PAGE, {**NEW, "url": "http://10.1.2.3/"}).text
    monkeypatch.setattr(actions, "MOST_ENDPOINTS", 0)
    assert "Remove one first" in page.post(PAGE, NEW).text
    assert not Endpoint.objects.exists()


def test_people_test_change_and_remove_only_their_own(page, webhook, receiver, lead, reviewer):
    own = f"{PAGE}{webhook.pk}/"
    page.post(own, {"test": ""})
    deliver()
    assert receiver.bodies[0]["type"] == "endpoint.tested"
    assert ": sent." in page.post(own, {"occasions": "request.reminded"}, follow=True).text
    page.force_login(lead)
    assert page.post(own, {"remove": ""}).status_code == 404
    page.force_login(reviewer)
    page.post(own, {"remove": ""})
    assert actions_recorded()[1:] == ["endpoint.tested", "endpoint.changed", "endpoint.removed"]


def test_an_admin_manages_the_teams_endpoints(client, team_admin, team, other_team):
    client.force_login(team_admin)
    client.post(f"{ADMIN}/endpoint/add/", {**NEW, "team": other_team.pk})
    shown = client.post(f"{ADMIN}/endpoint/add/", {**NEW, "team": team.pk}).text
    endpoint = Endpoint.objects.get()
    assert endpoint.secret in shown
    one = f"{ADMIN}/endpoint/{endpoint.pk}"
    assert not re.search("whsec_|credential", client.get(f"{one}/change/").text)
    client.post(f"{ADMIN}/endpoint/", {"action": "send_test", "_selected_action": endpoint.pk})
    client.post(f"{one}/change/", {"occasions": "request.escalated"})
    assert Endpoint.objects.values_list("occasions", "is_active").get() == (
        ["request.escalated"],
        False,
    )
    client.post(f"{one}/delete/", {"post": "yes"})
    assert [name.partition(".")[2] for name in actions_recorded()] == [
        "added",
        "tested",
        "changed",
        "removed",
    ]


def test_deliveries_are_shown_to_their_teams_admins(
    client, ask, webhook, receiver, team_admin, other_team
):
    receiver.answers = [(500, {}, b"")]
    ask()
    deliver()
    delivery = Delivery.objects.get()
    retry = {"action": "retry", "_selected_action": delivery.pk}
    for user, sees in ((member("elsewhere", other_team, "admin"), False), (team_admin, True)):
        client.force_login(user)
        for path in ("", f"{delivery.pk}/change/"):
            assert ("answered 500" in client.get(f"{ADMIN}/delivery/{path}").text) == sees
        client.post(f"{ADMIN}/delivery/", retry)
        assert ("delivery.retried" in actions_recorded()) == sees


def test_only_a_superuser_allows_a_network(client, team_admin, superuser):
    add = f"{ADMIN}/allowednetwork/add/"
    client.force_login(team_admin)
    assert client.post(add, {"network": "10.1.0.0/16"}).status_code == 403
    client.force_login(superuser)
    assert "range like" in client.post(add, {"network": "10.1.2.3/16"}).text
    client.post(add, {"network": "10.1.0.0/16"})
    client.post(
        f"{ADMIN}/allowednetwork/{AllowedNetwork.objects.get().pk}/delete/", {"post": "yes"}
    )
    assert actions_recorded() == ["network.allowed", "network.barred"]
