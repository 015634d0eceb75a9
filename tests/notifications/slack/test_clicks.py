"""Which clicks in Slack count, and what they do."""

from dataclasses import replace

from reviewhub import Agent, tool
from reviewhub.accounts import actions as accounts
from reviewhub.approvals.actions import decide
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from tests.notifications.conftest import deliver
from tests.notifications.slack.conftest import link, post, status
from tests.notifications.slack_service import CHANNEL, click, signed


def test_a_click_runs_the_call_and_every_message_says_so(slack, channel, inline, reviewer, press):
    refunded = []

    @tool(risk="medium")
    def refund(order: str, amount: int) -> str:
        """Refund an order."""
        refunded.append(amount)
        return "refunded"

    member = link(reviewer)
    agent = Agent("shop", instructions="Help.", tools=[refund])
    inline.start(reviewer, agent, "go", model=[call("refund", order="17", amount=40), "done"])
    deliver()
    assert {message.to for message in slack.messages} == {CHANNEL, member}
    [direct] = slack.sent_to(member)
    assert 'order: "17"\namount: 40' in direct.words
    assert press(direct, member) == ""
    inline.run()
    assert refunded == [40]
    assert AuditEvent.objects.get(action="request.allowed").actor == reviewer.actor
    for message in slack.messages:
        assert message.words.startswith("Allowed by reviewer") and not message.buttons


def test_what_is_typed_with_an_allow_reaches_the_agent_where_it_can(posted, press, reviewer):
    member = link(reviewer)
    for fields, label, note in (
        ({"takes_note": True, "stops_turn": True}, "The agent reads it", "Once"),
        ({"takes_note": True}, "the agent may not read it", "Once"),
        ({}, "only with a denial", ""),
    ):
        request, message = posted(**fields)
        assert label in message.words
        press(message, member, reason="Once")
        request.refresh_from_db()
        assert (request.status, request.reason, request.note_to_agent) == ("allowed", "Once", note)
        assert message.words.count("Once") == 1


def test_a_click_counts_with_the_rights_of_that_moment(
    posted, press, team, reviewer, lead, stranger
):
    request, message = posted(role_needed="lead")
    members = {user: link(user) for user in (reviewer, lead, stranger)}
    assert "not linked" in press(message, "U0NOBODY")
    assert "not linked" in press(message, members[lead], workspace="T0ELSEWHERE")
    assert "reviewer role" in press(message, members[stranger], "Deny")
    assert "lead role" in press(message, members[reviewer])
    accounts.deactivate(COMMAND_LINE, lead)
    assert "deactivated" in press(message, members[lead])
    assert status(request) == "pending"
    assert press(message, members[reviewer], "Deny", reason="Not today") == ""
    assert "Denied by reviewer" in message.words and "Not today" in message.words


def test_a_rule_that_needs_two_people_and_reasons_gets_them(posted, press, reviewer, lead):
    request, message = posted(approvals_needed=2, reason_needed=True)
    first, second = link(reviewer), link(lead)
    assert "asks for a reason" in press(message, first)
    assert "Your yes is counted" in press(message, first, reason="Checked")
    assert "Allowed so far by: reviewer" in message.words
    assert "already allowed" in press(message, first, reason="Again")
    assert status(request) == "pending"
    press(message, second, reason="Me too")
    assert message.words.startswith("Allowed by reviewer, lead")


def test_a_lost_race_says_who_won(posted, press, reviewer, lead):
    request, message = posted()
    decide(lead, request, "deny")
    assert "already denied by lead" in press(message, link(reviewer))


def test_a_click_does_only_what_its_message_offers(posted, press, reviewer):
    (request, message), (_, other) = (
        posted(offers=["allow_once", "allow_session", "deny"]),
        posted(),
    )
    member, button = link(reviewer), message.buttons["Allow once"]
    assert "only be allowed once" in press(
        message, member, {**button, "action_id": "allow_session"}
    )
    assert "another request" in press(other, member, button)
    assert status(request) == "pending"


def test_only_a_fresh_signed_payload_is_taken_and_only_once(posted, reviewer, settings):
    request, message = posted(reason_needed=True)
    payload = click(message, link(reviewer), reason="Fine")
    body, headers = signed(payload)
    for forged in (
        signed(payload, secret="another"),
        signed(payload, age=400),
        signed(payload, age=-400),
        (body.replace("Fine", "Sure"), headers),
        (body, {}),
        (b"\xff", headers),
    ):
        assert post(*forged).status_code == 403
    assert post(*signed({**payload, "actions": []})).status_code == 422
    assert post(*signed([])).status_code == 422
    assert status(request) == "pending"

    # A click that was refused must not be kept, and sent again once it would count.
    ApprovalRequest.objects.update(role_needed="lead")
    assert post(body, headers).status_code == 200
    ApprovalRequest.objects.update(role_needed="")
    assert (post(body, headers).status_code, status(request)) == (409, "pending")

    settings.REVIEWHUB_SLACK = replace(settings.REVIEWHUB_SLACK, signing_secret="")
    assert post(*signed(payload, secret="")).status_code == 404
