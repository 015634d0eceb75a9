import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.inbox import queries
from reviewhub.dashboard.inbox.selection import VIEWS
from tests.dashboard import seeds
from tests.dashboard.markup import Markup


def test_the_inbox_lists_pending_requests_and_counts_them(as_, asked, click, lead):
    first, second, third = (asked("note", text=str(n)) for n in range(3))
    click(second, "deny")
    page = Markup(as_(lead).get("/"))
    assert page.rows == [str(first.public_id), str(third.public_id)]
    assert "(2) Inbox" in page.text


@pytest.mark.parametrize(
    "query", ["tool=push", "risk=high", "agent=worker&risk=high", "search=WEB"]
)
def test_filters_narrow_the_inbox(as_, asked, lead, query):
    asked("note", text="a")
    push = asked("push", service="web")
    assert Markup(as_(lead).get(f"/?{query}")).rows == [str(push.public_id)]


@pytest.mark.parametrize("query", ["skip=x", "skip=" + "9" * 30, "tool=%00", "view=x", "order=x"])
def test_a_bad_address_is_refused_in_words(as_, reviewer, query):
    response = as_(reviewer).get(f"/?{query}")
    assert response.status_code == 422
    assert "Nothing was changed" in response.text


def test_grouping_puts_a_sessions_requests_together(as_, program, reviewer):
    one, other, two = (seeds.outside("program", session=name) for name in ("a", "b", "a"))
    assert Markup(as_(reviewer).get("/?group=session")).rows == [one, two, other]
    assert Markup(as_(reviewer).get("/?session=b")).rows == [other]


def test_paging_reaches_every_request_in_the_same_few_queries(as_, program, lead, monkeypatch):
    monkeypatch.setattr(queries, "MOST_COUNTED", 50)
    ids = [seeds.outside("program", session=str(n)) for n in range(56)]
    client, seen, counts, address = as_(lead), [], set(), "/"
    while address:
        with CaptureQueriesContext(connection) as made:
            page = Markup(client.get(address))
        counts.add(len(made))
        seen += page.rows
        address = next((link["href"] for link in page.find("a", rel="next")), None)
    assert seen == ids
    assert len(counts) == 1
    assert "(50+) Inbox" in page.text


def test_a_hotfix_due_in_30_minutes_is_first_and_its_row_says_so(as_, program, lead):
    usual = [seeds.outside("program", risk="high") for _ in range(3)]
    push = {"command": "git push origin hotfix", "description": "Ship it"}
    hotfix = seeds.outside("program", arguments=push, risk="medium", terms={"deadline": 1800})
    page = Markup(as_(lead).get("/"))
    assert page.rows == [hotfix, *usual]
    words = " ".join(page.text.split())
    assert "Bash git push origin hotfix Medium risk For anyone coder Due in 29m" in words
    assert Markup(as_(lead).get("/?order=oldest")).rows == [*usual, hotfix]


def test_each_view_lists_its_own(as_, program, click, reviewer, lead):
    mine, theirs, assigned, first, last = (seeds.outside("program") for _ in range(5))
    for_leads = seeds.outside("program", terms={"role": "lead"})
    ApprovalRequest.objects.filter(public_id=assigned).update(assigned=[reviewer.username])
    click(mine, to="claim", by=reviewer)
    click(theirs, to="claim", by=lead)
    click(last, "deny")
    click(first, "allow_once")
    pages = {view: Markup(as_(reviewer).get("/", {"view": view})) for view in VIEWS}
    assert {view: page.rows for view, page in pages.items()} == {
        "mine": [mine, assigned],
        "allowable": [mine, theirs, assigned],
        "unclaimed": [assigned, for_leads],
        "all": [mine, theirs, assigned, for_leads],
        "decided": [first, last],
    }
    words = " ".join(pages["all"].text.split())
    for said in (
        "Mine 2I can allow 3Unclaimed 2All 4",
        "Claimed by you",
        "For you",
        "For any lead",
    ):
        assert said in words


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
    assert client.post(f"/requests/{id}/edit/preview/").status_code == 404
    assert Markup(client.get(f"/requests/rows/?id={id}")).rows == []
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
