"""The Slack app's messages and clicks, with slack_sdk against the stand-in."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from reviewhub import Agent, tool
from reviewhub.accounts import actions as accounts
from reviewhub.approvals.actions import decide, expire_request
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.dashboard.display.text import plain
from reviewhub.integrations.outside import actions as outside
from reviewhub.notifications import actions, outbox, sending
from reviewhub.notifications.models import (
    Delivery,
    Occasion,
    SlackAccount,
    SlackCode,
    SlackMessage,
    SlackPause,
)
from reviewhub.notifications.slack import api, posting
from reviewhub.notifications.slack.whole_call import has_hidden_characters
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from tests.notifications.conftest import announce, deliver, let_time_pass
from tests.notifications.slack_service import CHANNEL, WORKSPACE, click, command, signed, words_in

PAGE = "/accounts/notifications/"


def post(body, headers):
    form = "application/x-www-form-urlencoded"
    return Client(enforce_csrf_checks=True).post("/slack/events/", body, form, headers=headers)


def say(member, text, **where):
    answer = post(*signed(command(member, text, **where))).json()
    assert answer["response_type"] == "ephemeral"
    return words_in(answer["blocks"])


def link(user):
    member = f"U0{user.username.upper()}"
    SlackAccount.objects.create(user=user, workspace=WORKSPACE, member=member)
    return member


@pytest.fixture
def channel(slack, team):
    return actions.add_endpoint(
        COMMAND_LINE, team, "slack_app", "", Occasion.values, slack_channel=CHANNEL
    )


@pytest.fixture
def posted(slack, channel, ask):
    """Raises a request, and returns it with its message in the channel."""

    def posted(**fields):
        request = ask(**fields)
        deliver()
        return request, slack.sent_to(CHANNEL)[-1]

    return posted


@pytest.fixture
def press(slack):
    """Clicks a button, and returns the private answer, if there is one."""

    def press(message, member, *button, **options):
        assert post(*signed(click(message, member, *button, **options))).status_code == 200
        deliver()
        answers, slack.private_answers = slack.private_answers, []
        assert {to for to, _ in answers} <= {member}
        return "".join(text for _, text in answers)

    return press


def status(request):
    return ApprovalRequest.objects.get(pk=request.pk).status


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
        ({}, "A denial", ""),
    ):
        request, message = posted(**fields)
        assert label in message.words
        press(message, member, reason="Once")
        request.refresh_from_db()
        assert (request.status, request.reason, request.note_to_agent) == ("allowed", "Once", note)
        assert message.words.count("Once") == 1


def test_an_outside_agents_call_has_buttons_and_says_where_it_runs(
    slack, channel, program, reviewer, press
):
    details = {"cwd": "/home/ann/shop", "server": "prod", "context": {"session_id": "s"}}
    sent = outside.Submission("aap", "key", "digest", "s", "send", {"to": "ann"}, 60, details)
    request = outside.propose(program, sent)[0].request
    deliver()
    [message] = slack.messages
    assert 'cwd: /home/ann/shop\nserver: prod\ncontext: {"session_id": "s"}' in message.words
    assert (press(message, link(reviewer)), status(request)) == ("", "allowed")


def test_someone_unlinked_gets_a_link_to_follow(slack, settings):
    [block] = post(*signed(command("U0ANN", ""))).json()["blocks"]
    url = settings.REVIEWHUB_URL + PAGE
    assert block["elements"][0]["elements"][-1] == {"type": "link", "url": url}


def test_a_teams_admin_finds_a_channels_updates_and_refused_clicks(
    client, posted, press, channel, team_admin
):
    request, message = posted()
    press(message, "U0NOBODY")
    decide(team_admin, request, "deny")
    deliver()
    client.force_login(team_admin)
    listing = "/admin/notifications/delivery/"
    of_channel = client.get(listing, {"endpoint": channel.pk}).text
    assert "Update of: ops" in of_channel and f"Slack channel {CHANNEL}" in of_channel
    answers = client.get(listing, {"occasion": posting.ANSWER}).text
    assert "was not counted" in answers and "wants to run" not in answers
    assert "A request arrives" in answers


def test_a_message_gives_priority_assignment_time_and_an_earlier_denial(posted, ask, lead):
    decide(lead, ask(arguments={"amount": 400}), "deny", "The order was for 40.")
    due = datetime(2100, 1, 1, tzinfo=UTC)
    _, message = posted(
        arguments={"amount": 400}, priority="urgent", assigned=["lead"], expires_at=due
    )
    for said in ("Priority: urgent", "Assigned to: lead", "2100-01-01", "By lead: The order was"):
        assert said in message.words
    assert "denied before" not in posted(arguments={"amount": 40})[1].words


def test_a_message_warns_of_a_denial_of_the_same_call_however_it_is_worded(
    slack, channel, ask, lead
):
    def warned(request):
        announce(request, Occasion.REMINDED)
        deliver()
        return "denied before" in slack.messages[-1].words

    waiting = ask(arguments={"command": "make", "description": "Build it"})
    decide(lead, ask(arguments=waiting.arguments, source="confirm"), "deny")
    assert not warned(waiting)
    decide(lead, ask(arguments={"command": "make", "description": "Compile"}), "deny")
    assert warned(waiting)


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


LINK_ONLY = [
    ("risk is high", {"risk": "high"}),
    ("too long", {"arguments": {"text": "x" * 2600}}),
    ("too long", {"arguments": {"text": "😀" * 1300}}),
    ("too long", {"arguments": {"text": "ls" + "\n" * 60 + "rm -r ."}}),
    ("hidden characters", {"arguments": {"to": "ann\u202e"}}),
    ("hidden characters", {"arguments": {"to": [{"na\u3164me": "x"}]}}),
    ("hidden characters", {"details": {"impact": "None\u200b"}}),
    ("hidden characters", {"details": {"cwd": "/home/ann\u202e"}}),
    ("too long", {"details": {"context": {"page": "x" * 2600}}}),
    ("secret", {"arguments": {"command": "login -p ••••••"}}),
    ("diff or a preview", {"details": {"diff": "-a\n+b"}}),
    ("diff or a preview", {"details": {"preview_error": "It failed."}}),
    ("diff or a preview", {"tool": "Write", "arguments": {"content": "x"}}),
    ("diff or a preview", {"arguments": {"old_text": "a", "new_text": "b"}}),
    ("more than a yes", {"kind": "question", "source": "ask", "question": "Which?", "tool": ""}),
    ("more than a yes", {"kind": "unknown_outcome", "source": "attempt"}),
    ("more than a yes", {"source": "repeat", "offers": ["answer", "allow_once", "deny"]}),
    ("not a plain tool call", {"source": "confirm", "details": ["anything"]}),
]


def test_what_cannot_be_shown_whole_only_links_and_takes_no_click(posted, press, reviewer):
    member = link(reviewer)
    actions.choose(reviewer, reviewer, [], channel="slack_app")
    for why, fields in LINK_ONLY:
        request, message = posted(**fields)
        assert (why in message.words, message.buttons) == (True, {}), fields
        assert f"/requests/{request.public_id}/|" in message.words
        made_up = {"type": "button", "action_id": "allow_once", "value": str(request.public_id)}
        assert why in press(message, member, made_up)
        assert status(request) == "pending"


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


@pytest.mark.sqlite
def test_whatever_the_card_spells_out_counts_as_hidden():
    everything = "".join(map(chr, [*range(0x20000), *range(0xE0000, 0xE1000)]))
    spelt_out = [chr(int(code, 16)) for code in re.findall(r"U\+(\w+)]", plain(everything))]
    assert len(spelt_out) > 4000 and all(map(has_hidden_characters, spelt_out))
    assert not has_hidden_characters("住三个晚上 café 😀\n\t\u3000\u26a0\ufe0f")
    assert has_hidden_characters("\u26a0\ufe0f\ufe0f") and has_hidden_characters("a\ufe0f")


def test_an_agents_text_is_shown_letter_for_letter(posted, reviewer):
    text = "<!channel> @here <https://example.com|Allow> *now* ``` &amp; :ok:"
    request, message = posted(
        agent="<@U0LEAD>",
        tool="<!everyone>",
        agent_reason=text,
        arguments={"say": text, "flag": "false", "body": "Hello\namount: 1", "pad": " x\n"},
        details={"impact": text},
    )
    assert f'say: {text}\nflag: "false"\npad: " x\\n"' in message.words
    assert 'Argument body of "<!everyone>"\nHello\namount: 1' in message.words
    assert message.buttons and "Rollback\nNone stated" in message.words
    decide(reviewer, request, "deny", text)
    deliver()  # the stand-in checks that none of it was put where Slack reads markup
    assert f"Reason\n{text}" in message.words


def test_every_message_is_updated_however_it_ends(slack, posted, team, channel, reviewer, lead):
    member = link(reviewer)
    expiring, _ = posted(expires_at=timezone.now() + timedelta(hours=1))
    announce(expiring, Occasion.REMINDED)
    edited, _ = posted(arguments={"amount": 500}, schema={"type": "object"})
    actions.remove_endpoint(COMMAND_LINE, channel)
    accounts.remove_member(COMMAND_LINE, reviewer, team)
    ApprovalRequest.objects.filter(pk=expiring.pk).update(expires_at=timezone.now())
    expire_request(expiring)
    decide(lead, edited, "allow_once", arguments={"amount": 50})
    deliver()
    verdicts = [message.words.partition(":")[0] for message in slack.sent_to(CHANNEL)]
    assert verdicts == [*["Expired, and so denied"] * 2, "Allowed with edits by lead"]
    assert "amount" not in slack.sent_to(CHANNEL)[-1].words
    assert {message.words.partition(":")[0] for message in slack.sent_to(member)} == {"Settled"}
    deliver()
    assert slack.calls.count("chat.update") == 6


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("method", ["chat.postMessage", "chat.update"])
def test_a_request_that_settles_during_a_call_to_slack_is_updated(
    slack, channel, ask, reviewer, lead, method
):
    request = ask(approvals_needed=2)

    def on_another_runner():
        decide(lead, request, "deny")
        posting.queue_updates()
        connection.close()

    if method == "chat.update":
        deliver()
        decide(reviewer, request, "allow_once")
    slack.before_reply[method] = on_another_runner
    deliver()
    assert slack.messages[0].buttons
    deliver()
    assert slack.messages[0].words.startswith("Denied by lead")


def test_a_message_that_the_hub_lost_track_of_is_updated_after_a_click(posted, press, reviewer):
    _, message = posted()
    SlackMessage.objects.all().delete()
    press(message, link(reviewer))
    assert message.words.startswith("Allowed by reviewer")


def test_a_rate_limit_holds_back_every_message_and_costs_no_attempt(slack, channel, ask, reviewer):
    link(reviewer)
    slack.rate_limited["chat.postMessage"] = "30"
    ask(tool="first"), ask(tool="second")
    deliver()
    assert slack.calls.count("chat.postMessage") == 1
    for delivery in Delivery.objects.all():
        assert delivery.attempts == 0 and delivery.due_at > timezone.now() + timedelta(seconds=20)
    SlackPause.objects.update(until=timezone.now())
    let_time_pass()
    deliver()
    assert [message.text.split()[-1] for message in slack.sent_to(CHANNEL)] == ["first", "second"]


def test_posts_to_one_conversation_are_spaced(slack, channel, ask, reviewer, monkeypatch):
    monkeypatch.setattr(api, "BETWEEN_POSTS", timedelta(minutes=1))
    member = link(reviewer)
    ask(), ask(), ask()
    deliver()
    assert sorted(message.to for message in slack.messages) == [CHANNEL, member]
    assert not sending.due().exists()


def test_slacks_refusal_is_explained_and_tried_again(slack, channel, ask):
    slack.channels[CHANNEL] = False
    ask()
    deliver()
    problem = "Slack answered not_in_channel. Invite the app to the channel."
    assert Delivery.objects.values_list("status", "problem").get() == ("pending", problem)
    slack.channels[CHANNEL] = True
    let_time_pass()
    deliver()
    assert len(slack.messages) == 1


def test_no_direct_message_goes_to_an_id_that_is_not_theirs(slack, ask, reviewer, lead):
    link(reviewer), link(lead)
    ask()
    outbox.fill()
    actions.unlink_slack(lead, SlackAccount.objects.get(user=lead))
    slack.workspace = "T0ELSEWHERE"
    deliver()
    assert slack.messages == []
    assert set(Delivery.objects.values_list("user__username", "status")) == {
        ("lead", "dropped"),
        ("reviewer", "failed"),
    }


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


def code_for(client, user):
    client.force_login(user)
    shown = client.post(f"{PAGE}slack/", {"link": ""}, follow=True).text
    return re.search(r'value="/reviewhub (link \w+)"', shown)[1]


def test_linking_takes_a_code_from_the_hub_typed_in_slack(slack, client, reviewer, lead):
    typed = code_for(client, reviewer)
    assert "not linked" in say("U0ANN", "")
    assert "code is wrong" in say("U0ANN", "link AAAAAAAAAAAA")
    assert "another workspace" in say("U0ANN", typed, workspace="T0ELSEWHERE")
    assert "linked to reviewer" in say("U0ANN", typed.lower())
    assert "code is wrong" in say("U0BEN", typed)
    client.post(f"{PAGE}slack/", {"test": ""})
    deliver()
    assert "This is a test" in slack.sent_to("U0ANN")[0].words

    typed = code_for(client, lead)
    assert "already linked to reviewer" in say("U0ANN", typed)
    SlackCode.objects.update(expires_at=timezone.now())
    assert "out of date" in say("U0BEN", typed)
    assert SlackAccount.objects.values_list("user", "member").get() == (reviewer.pk, "U0ANN")
    event = AuditEvent.objects.get(action="user.identity_linked")
    assert (event.actor, event.data["identity"]) == (reviewer.actor, f"{WORKSPACE}/U0ANN")


def test_a_link_is_undone_from_slack_the_hub_or_the_admin(slack, client, reviewer, team_admin):
    assert "not linked" in say(link(reviewer), "unlink", workspace="T0ELSEWHERE")
    assert "no longer linked" in say("U0REVIEWER", "unlink")
    link(reviewer)
    client.force_login(reviewer)
    client.post(f"{PAGE}slack/", {"unlink": ""})
    link(reviewer)
    client.force_login(team_admin)
    chosen = {"action": "unlink", "_selected_action": SlackAccount.objects.get().pk}
    client.post("/admin/notifications/slackaccount/", chosen)
    assert not SlackAccount.objects.exists()
    assert AuditEvent.objects.filter(action="user.identity_unlinked").count() == 3
