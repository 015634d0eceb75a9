"""Claims, comments, votes, bulk decisions, grants and halts, as the pages offer them."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from reviewhub.approvals.models import ApprovalRequest, Grant, Halt
from tests.dashboard import agents, seeds
from tests.dashboard.markup import Markup


def test_a_claim_shows_to_all_and_can_be_handed_over(as_, asked, click, reviewer, lead, stranger):
    request = asked("note", text="a")
    assert "Claimed by you" in click(request, to="claim").text
    assert "Claimed by second" in as_(lead).get("/").text
    assert click(request, to="claim", by=reviewer).status_code == 409
    client, url = as_(lead, script=True), f"/requests/{request.public_id}/hand-over/"
    assert Markup(client.get(url)).text.split()[1] == "someone…reviewersecond"
    assert client.post(url, {"to": stranger.pk}).status_code == 422
    assert "Claimed by reviewer" in client.post(url, {"to": reviewer.pk}).text
    assert "Claimed by" not in click(request, to="release", by=reviewer).text


def test_a_comment_stays_text(asked, click):
    page = Markup(click(asked("note", text="a"), to="comment", text="<b>Is this safe?</b>"))
    assert "<b>Is this safe?</b>" in page.text
    assert not page.find("b")


def test_a_card_shows_the_rules_terms_and_the_votes_so_far(as_, program, click, lead, reviewer):
    terms = {"approvals": 2, "role": "lead", "needs_reason": True, "deadline": 7200}
    id = seeds.outside("program", terms=terms)
    voted = Markup(click(id, "allow_once", by=lead, reason="Checked"))
    assert voted.decisions == {"deny"}
    shown = Markup(as_(reviewer).get(f"/requests/{id}/")).text
    for words in ("1 of 2 approvals", "the lead role", "Needs a reason", "decided in 1h 59m"):
        assert words in shown
    assert "lead allowed" in shown
    assert "Checked" in shown


def test_several_are_decided_at_once_but_never_a_high_risk_one(as_, asked, lead, stranger):
    ids = [str(asked("note", text=text).public_id) for text in "ab"]
    risky = str(asked("push", service="web").public_id)
    assert [box["value"] for box in Markup(as_(lead).get("/")).find("input", form="bulk")] == ids
    form = {"id": [*ids, risky], "decision": "allow_once", "reason": "Only these"}
    assert as_(stranger, script=True).post("/requests/decide/", form).status_code == 404
    reply = as_(lead, script=True).post("/requests/decide/", form).json()
    assert reply["message"].startswith(
        "You allowed 2 requests. For 2 of them no agent reads a note"
    )
    assert list(reply["refused"]) == [risky]
    assert str(ApprovalRequest.objects.get(status="pending").public_id) == risky


def test_each_of_several_keeps_the_reason_typed_on_its_card(as_, asked, lead):
    first, second = (str(asked("note", text=text).public_id) for text in "ab")
    form = {"id": [first, second], "reason": "Frozen", f"reason-{first}": "Wrong customer"}
    as_(lead, script=True).post("/requests/decide/", form | {"decision": "deny"})
    reasons = ApprovalRequest.objects.order_by("pk").values_list("reason", flat=True)
    assert list(reasons) == ["Frozen\nWrong customer", "Frozen"]


def test_a_call_that_a_halt_holds_says_so_on_its_card(as_, inline, asked, click, team_admin, lead):
    request = asked("note", text="a")
    card = f"/requests/cards/?id={request.public_id}"
    as_(team_admin).post("/halts/", {"team": "default", "agent": "another"})
    assert "halt" not in as_(lead).get(card).text
    as_(team_admin).post("/halts/", {"team": "default", "reason": "Incident 12"})
    assert (
        "it is held until the halt is lifted. The reason: Incident 12" in as_(lead).get(card).text
    )
    click(request, "allow_once")
    assert "Held by a halt." in as_(lead).get(card).text
    as_(team_admin).post(f"/halts/{Halt.objects.get(agent='').pk}/lift/")
    inline.run()
    assert "Held by a halt." not in as_(lead).get(card).text
    assert "The call finished" in as_(lead).get(card).text


def test_a_grant_lists_its_calls_until_it_is_revoked(as_, inline, click, reviewer, stranger):
    steps = [["push", {"service": "web", "replicas": count}] for count in (2, 31, 47)]
    thread = inline.start(reviewer, agents.worker, {"steps": steps})
    click(inline.pending(thread)[0], "allow_session")
    client, url = as_(reviewer), f"/grants/{Grant.objects.get().public_id}/"
    listed = Markup(client.get("/grants/")).text
    for words in ("push", "serviceweb", "second", "in 23h 59m", "2 further calls"):
        assert words in listed
    calls = Markup(client.get(url)).text
    assert "replicas31" in calls
    assert "replicas47" in calls

    assert "No active grants" in as_(stranger).get("/grants/").text
    assert as_(stranger).get(url).status_code == 404
    assert as_(stranger).post(f"{url}revoke/").status_code == 404
    assert "No active grants" in client.post(f"{url}revoke/", follow=True).text
    assert "Revoked" in client.get("/grants/?ended=1").text


def test_the_grants_page_costs_the_same_queries_for_many(as_, asked, click, reviewer):
    client, counts = as_(reviewer), set()
    for service in "abc":
        click(asked("push", service=service), "allow_session")
        with CaptureQueriesContext(connection) as made:
            client.get("/grants/")
        counts.add(len(made))
    assert counts == {10}


def test_an_admin_halts_and_every_page_of_the_team_says_so(as_, inline, team_admin, lead, stranger):
    form = {"team": "default", "reason": "Incident 12"}
    assert as_(lead).post("/halts/", form).status_code == 403
    assert as_(team_admin).post("/halts/", {"team": ""}).status_code == 403
    assert as_(team_admin).post("/halts/", {"team": "other"}).status_code == 404
    assert "Lift the halt" in as_(team_admin).post("/halts/", form, follow=True).text
    assert "Incident 12" in as_(lead).get("/").text
    assert "Halted" not in as_(stranger).get("/").text
    lift = f"/halts/{Halt.objects.get().pk}/lift/"
    assert as_(lead).post(lift).status_code == 403
    assert "Halted" not in as_(team_admin).post(lift, follow=True).text


def test_a_halt_does_not_claim_to_hold_an_outside_call_that_has_timed_out(
    as_, program, click, team_admin, lead
):
    id = seeds.outside("program")
    click(id, "allow_once")
    as_(team_admin).post("/halts/", {"team": "default"})
    card, request = f"/requests/cards/?id={id}", ApprovalRequest.objects.filter(public_id=id)
    request.update(expires_at=timezone.now() + timedelta(minutes=1))
    assert "Held by a halt." in as_(lead).get(card).text
    request.update(expires_at=timezone.now())
    assert "Held by a halt." not in as_(lead).get(card).text
