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
    page.post(f"{PAGE}channels/email/", {"occasions": ["request.raised"]})
    assert (
        "not one of the available"
        in page.post(f"{PAGE}channels/email/", {"occasions": "x"}, follow=True).text
    )
    assert Preference.objects.get().occasions == ["request.raised"]
    assert actions_recorded() == ["notification.mail_chosen"]


def test_the_secret_is_shown_once_and_the_url_never(page):
    assert page.post(PAGE, NEW, follow=True).text.count(Endpoint.objects.get().secret) == 1
    kept = page.get(PAGE).text + AuditEvent.objects.get().detail
    assert "hooks.example.com" in kept
    assert not re.search("whsec_|credential", kept)


def test_a_refused_endpoint_is_explained(page, monkeypatch):
    assert "private address" in page.post(PAGE, {**NEW, "url": "http://10.1.2.3/"}).text
    monkeypatch.setattr(actions.endpoints, "MOST_ENDPOINTS", 0)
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
    shown = client.post(f"{ADMIN}/endpoint/add/", {**NEW, "team": team.pk}, follow=True)
    endpoint = Endpoint.objects.get()
    assert shown.redirect_chain and endpoint.secret in shown.text
    reloaded = client.get(shown.redirect_chain[-1][0]).text
    assert "whsec_" not in reloaded and Endpoint.objects.get().secret == endpoint.secret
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


def test_reloading_or_posting_again_adds_no_second_endpoint(page):
    assert page.post(PAGE, NEW).status_code == 302
    again = page.post(PAGE, NEW).text
    assert "already been added" in again and Endpoint.objects.get().secret in again
    assert "whsec_" not in page.get(PAGE).text


def test_a_person_edits_an_endpoint_and_keeps_its_url_and_secret(page, webhook):
    own = f"{PAGE}{webhook.pk}/"
    edit = {
        "name": "Pager",
        "occasions": "request.raised",
        "least_risk": "high",
        "agents": "opps, ",
    }
    assert "No agent is called opps" in page.post(own, edit, follow=True).text
    stored = Endpoint.objects.get()
    assert (stored.url, stored.secret, stored.name) == (webhook.url, webhook.secret, "Pager")
    assert stored.told_of() == "Arrivals · High risk only · From opps"
    form = page.get(own).text
    assert 'value="opps"' in form and not re.search("whsec_|credential", form)

    refused = page.post(own, {**edit, "name": "Typed", "url": "ftp://example.com"}).text
    assert "must be like" in refused and 'value="Typed"' in refused
    page.post(own, {**edit, "url": "https://new.example.com/path", "switch_off": ""})
    assert Endpoint.objects.values_list("url", "secret", "is_active").get() == (
        "https://new.example.com/path",
        webhook.secret,
        False,
    )
    assert AuditEvent.objects.latest("seq").data["moved_from"] == webhook.host


def test_an_admin_edits_endpoints_and_adds_a_slack_channel(
    client, team_admin, team, webhook, slack
):
    client.force_login(team_admin)
    edit = {"occasions": "request.raised", "is_active": "on", "assignment": "mine"}
    client.post(f"{ADMIN}/endpoint/{webhook.pk}/change/", edit)
    stored = Endpoint.objects.get()
    assert (stored.url, stored.secret) == (webhook.url, webhook.secret)
    assert stored.filters.assignment == "mine"

    add = f"{ADMIN}/endpoint/add/"
    new = {
        "team": team.pk,
        "kind": "slack_app",
        "occasions": "request.raised",
        "assigned_to": "ops",
    }
    assert "needs it" in client.post(add, new).text
    assert "not the name" in client.post(add, {**new, "slack_channel": "#reviews"}).text
    added = client.post(add, {**new, "slack_channel": "C0REVIEWS1"}, follow=True).text
    assert "is called ops. Check the spelling" in added
    change = f"{ADMIN}/endpoint/{team.endpoints.get().pk}/change/"
    assert 'value="ops"' in client.get(change).text
    client.post(change, {**new, "slack_channel": "C0ANOTHER1", "is_active": "on"})
    assert team.endpoints.values_list("slack_channel", "stored_filters").get() == (
        "C0ANOTHER1",
        {"assigned_to": ["ops"]},
    )
    known = {**new, "assigned_to": "Team-Admin"}
    client.get(change)  # shows the warning from that save
    assert "Check the spelling" not in client.post(change, known, follow=True).text


def test_an_admin_switches_off_an_outside_agents_receiver(client, team_admin, program):
    receiver = actions.add_endpoint(team_admin, program, "webhook", NEW["url"], [])
    client.force_login(team_admin)
    client.post(f"{ADMIN}/endpoint/{receiver.pk}/change/", {"url": "https://other.example.com/"})
    stored = Endpoint.objects.values_list("url", "occasions", "is_active").get()
    assert stored == (NEW["url"], [], False)


def test_people_filter_and_retry_their_own_deliveries(page, ask, webhook, receiver, reviewer, lead):
    def listed(query=""):
        return re.findall(r"wants to run (\w+)", page.get(f"{PAGE}deliveries/{query}").text)

    receiver.answers = [(200, {}, b""), (500, {}, b"")]
    ask(tool="first"), ask(tool="second")
    deliver()
    assert listed() == listed(f"?endpoint={webhook.pk}&event=request.raised") == ["second", "first"]
    assert listed("?status=sent") == listed("?search=FIRST") == ["first"]
    assert listed("?channel=email") == listed("?status=odd") == listed("?endpoint=x") == []
    retry = f"{PAGE}deliveries/{Delivery.objects.get(status='pending').pk}/retry/"
    page.force_login(lead)
    assert (listed(), page.post(retry).status_code) == ([], 404)
    page.force_login(reviewer)
    page.post(retry)
    deliver()
    assert listed("?status=sent") == ["second", "first"]
    reviewer.memberships.all().delete()
    assert listed() == []


def test_the_admin_leads_to_an_endpoints_deliveries(client, ask, webhook, team_admin, stranger):
    actions.add_endpoint(stranger, stranger, "slack", "https://theirs.example.com/", [])
    ask()
    deliver()
    client.force_login(team_admin)
    assert "What was sent to whom" in client.get("/admin/").text
    [link] = re.findall(r'href="([^"]+)">See deliveries', client.get(f"{ADMIN}/endpoint/").text)
    shown = client.get(link).text
    assert "wants to run" in shown and "theirs.example.com" not in shown
    odd = ("endpoint=x", "occasion=%00")
    for query in (*odd, "channel__exact=push", "status__exact=failed", "q=nobody"):
        assert "wants to run" not in client.get(f"{ADMIN}/delivery/?{query}").text
