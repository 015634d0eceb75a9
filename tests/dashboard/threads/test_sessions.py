"""Outside agents' sessions: their timeline, and finding them."""

from itertools import count

import pytest

from reviewhub.approvals.actions import decide
from reviewhub.dashboard.threads.sessions import views
from reviewhub.integrations.outside import actions
from reviewhub.integrations.outside.models import OutsideCall
from tests.approvals.conftest import add_rule
from tests.dashboard.threads.conftest import words

_keys = count()


@pytest.fixture
def propose(db, program):
    def call(tool, session="one", read_only=False, **arguments):
        key, details = str(next(_keys)), {"cwd": "/srv/shop"}
        sent = actions.Submission(
            "claude-code", key, key, session, tool, arguments, 600, details, read_only=read_only
        )
        return actions.propose(program, sent)[0]

    return call


@pytest.fixture
def page(client, reviewer, program):
    client.force_login(reviewer)
    return lambda **query: client.get("/threads/-/session/", {"name": f"{program}/one", **query})


@pytest.fixture
def story(propose, reviewer):
    add_rule("allow", name="Lookups", tool="look", outside=True)
    add_rule("deny", name="No drops", tool="drop", outside=True)
    actions.report(propose("look", order="Straße 7"), True, {"total": 40})
    propose("drop", table="<img src=x>")
    decide(
        reviewer,
        (paid := propose("refund", password="hunter2")).request,
        "allow_once",
        note="Only once",
    )
    actions.report(actions.start(paid, "claude-code"), False, "hunter2 was refused")
    decide(
        reviewer, (denied := propose("refund", amount=400)).request, "deny", "Too much", stop=True
    )
    actions.refresh(denied)
    return propose("mail", to="bo")


def test_each_call_shows_in_order_with_its_author_and_ending(page, story):
    response = page()
    text, html = words(response), response.content.decode()
    told = [
        "look order: Straße 7 Allowed by the rule “Lookups”, version 1 Succeeded",
        "total 40",
        "Denied by the rule “No drops”",
        "Allowed by reviewer Failed •••••• was refused",
        "Note to the agent Only once",
        "refund amount: 400 Denied and stopped by reviewer Too much",
        "mail to: bo Waiting",
    ]
    assert [each for each in told if each not in text] == [], text
    assert sorted(told, key=text.index) == told
    assert html.index(f'id="call-{story.public_id}') < html.index(f'id="request-{story.public_id}')
    assert "hunter2" not in html
    assert "<img src=x" not in html


def test_a_question_is_named_by_its_words(page, propose):
    propose("AskUserQuestion", questions=[{"question": "Which port?", "options": ["80", "443"]}])
    assert "AskUserQuestion Which port?" in words(page())


def test_cards_stand_in_for_calls_that_the_hub_has_forgotten(client, page, story):
    OutsideCall.objects.exclude(pk=story.pk).delete()
    assert [row.line.name for row in page().context["rows"]] == ["refund", "refund", "mail"]
    OutsideCall.objects.all().delete()
    assert "refund amount: 400 Denied and stopped by reviewer Too much" in words(page())
    assert "in shop" in words(client.get("/threads/-/sessions/", {"search": "REFUND"}))


def test_a_session_is_found_by_any_of_its_calls_but_by_no_secret(client, page, story, propose):
    propose("deploy", session="../two?#", service="Ünï")

    def found(search="", **query):
        listed = client.get("/threads/-/sessions/", {"search": search, **query}).context["sessions"]
        return [each.session.partition("/")[2] for each in listed]

    assert found() == found("SHOP") == ["../two?#", "one"]
    assert found("straße DROP") == found("ONE") == ["one"]
    assert found("üNÏ") == ["../two?#"]
    assert found("hunter2") == found("deploy drop") == found(until="2020-01-01") == []
    assert [row.line.name for row in page(search="too MUCH").context["rows"]] == ["refund"]
    assert "No call matches" in words(page(search="hunter2"))


def test_a_long_session_pages_both_ways_and_a_request_leads_to_its_call(
    client, page, story, propose, monkeypatch
):
    monkeypatch.setattr(views, "PAGE_SIZE", 4)
    monkeypatch.setattr(views, "_CALLS_BEFORE_A_REQUEST", 2)
    for number in range(6):
        propose("look", number=number)
    ids = [str(id) for id in OutsideCall.objects.order_by("pk").values_list("public_id", flat=True)]

    def walk(query, parameter, link):
        context = page(**query).context
        shown = [[row.line.story for row in context["rows"]]]
        return shown + (walk({parameter: context[link]}, parameter, link) if context[link] else [])

    assert walk({"from": 1}, "from", "later") == [ids[:4], ids[4:8], ids[8:]]
    assert walk({}, "before", "earlier") == [ids[7:], ids[3:7], ids[:3]]
    assert "A call that is not on this page is waiting" in words(page())
    address = client.get(f"/requests/{story.public_id}/session/").url
    assert address.endswith(f"#call-{story.public_id}")
    assert [row.line.story for row in client.get(address).context["rows"]] == ids[3:7]


def test_a_threads_request_leads_to_the_thread(as_lead, inline, held):
    address = f"/requests/{inline.pending(held)[0].public_id}/session/"
    assert as_lead.get(address).url == f"/threads/{held.public_id}/"


def test_another_team_sees_nothing_of_a_session(client, page, story, stranger):
    client.force_login(stranger)
    assert page().status_code == 404
    assert client.get(f"/requests/{story.public_id}/session/").status_code == 404
    assert "No outside sessions yet" in words(client.get("/threads/-/sessions/"))
