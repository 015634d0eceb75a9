import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.inbox import queries
from tests.dashboard import seeds
from tests.dashboard.markup import Markup


def test_the_inbox_lists_pending_requests_oldest_first_and_counts_them(as_, asked, click, lead):
    first, second, third = (asked("note", text=str(n)) for n in range(3))
    click(second, "deny")
    page = Markup(as_(lead).get("/"))
    assert page.cards == [str(first.public_id), str(third.public_id)]
    assert "(2) Inbox" in page.text


@pytest.mark.parametrize("query", ["tool=push", "risk=high", "agent=worker&risk=high"])
def test_filters_narrow_the_inbox(as_, asked, lead, query):
    asked("note", text="a")
    push = asked("push", service="web")
    assert Markup(as_(lead).get(f"/?{query}")).cards == [str(push.public_id)]


@pytest.mark.parametrize("query", ["after=x", "after=" + "9" * 30, "tool=%00"])
def test_a_bad_address_is_refused_in_words(as_, reviewer, query):
    response = as_(reviewer).get(f"/?{query}")
    assert response.status_code == 422
    assert "Nothing was changed" in response.text


def test_an_outside_sessions_cards_stand_together(as_, program, reviewer):
    one, other, two = (seeds.outside("program", session=name) for name in ("a", "b", "a"))
    assert Markup(as_(reviewer).get("/")).cards == [one, two, other]
    assert Markup(as_(reviewer).get("/?session=b")).cards == [other]


def test_paging_reaches_every_request_in_the_same_few_queries(as_, program, lead, monkeypatch):
    monkeypatch.setattr(queries, "MOST_COUNTED", 50)
    ids = [seeds.outside("program", session=str(n)) for n in range(56)]
    client, seen, address = as_(lead), [], "/"
    while address:
        with CaptureQueriesContext(connection) as made:
            page = Markup(client.get(address))
        assert len(made) == 11
        seen += page.cards
        (link,) = page.find("a", id="next-page")
        address = "hidden" not in link and f"/{link['href']}"
    assert seen == ids
    assert "(50+) Inbox" in page.text


def test_navigation_follows_the_role(as_, reviewer, lead, team_admin):
    def sections(user):
        return {link.get("data-section") for link in Markup(as_(user).get("/")).find("a")}

    assert sections(reviewer) >= {"inbox", "grants"}
    assert sections(lead) - sections(reviewer) == {"rules", "audit", "insights"}
    assert sections(team_admin) - sections(lead) == {"admin:index"}


@pytest.mark.parametrize("action", ["decide", "claim", "release", "hand-over", "comment"])
def test_only_the_team_can_act_on_a_card(as_, asked, stranger, program, action):
    request = asked("note", text="a")
    url, form = f"/requests/{request.public_id}/{action}/", {"decision": "deny", "text": "hi"}
    assert as_(stranger).post(url, form).status_code == 404
    assert as_(program).post(url, form).status_code in (302, 403)
    assert "/login/" in Client().post(url, form).url
    assert ApprovalRequest.objects.get().pending


def test_another_team_sees_nothing_of_a_request(as_, asked, stranger):
    id = asked("note", text="private").public_id
    client = as_(stranger)
    assert client.get(f"/requests/{id}/").status_code == 404
    assert client.get(f"/requests/{id}/edit/").status_code == 404
    assert client.get(f"/requests/cards/?id={id}").text == ""
    assert "private" not in client.get("/").text


def test_a_link_never_decides_and_a_post_needs_its_csrf_token(asked, lead):
    url = f"/requests/{asked('note', text='a').public_id}/decide/"
    client = Client(enforce_csrf_checks=True)
    client.force_login(lead)
    assert client.get(url, {"decision": "allow_once"}).status_code == 405
    assert client.post(url, {"decision": "allow_once"}).status_code == 403
    assert ApprovalRequest.objects.get().pending


def test_a_click_after_sign_out_leads_to_sign_in_and_back(asked):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/?risk=high"}
    url = f"/requests/{asked('note', text='a').public_id}/decide/"
    response = Client(headers=headers).post(url, {"decision": "deny"})
    assert response.status_code == 401
    assert response["HX-Redirect"].endswith("next=/%3Frisk%3Dhigh")


def test_times_are_in_the_readers_zone(as_, asked, lead):
    client = as_(lead)
    client.cookies["tz"] = "Asia/Tokyo"
    assert " JST" in client.get(f"/requests/{asked('note', text='a').public_id}/").text
