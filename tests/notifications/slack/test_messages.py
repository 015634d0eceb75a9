"""What a Slack message shows, and when it only links."""

import re
from datetime import UTC, datetime

import pytest

from reviewhub import Agent
from reviewhub.approvals.actions import decide
from reviewhub.dashboard.display.text import plain
from reviewhub.integrations.outside import actions as outside
from reviewhub.notifications import actions
from reviewhub.notifications.models import (
    Occasion,
)
from reviewhub.notifications.slack.whole_call import has_hidden_characters
from tests.notifications.conftest import announce, deliver
from tests.notifications.slack.conftest import link, status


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
    assert "The same call (apart from its description)" in slack.messages[-1].words


def test_a_message_warns_that_the_same_call_was_just_allowed(posted, ask, lead):
    decide(lead, ask(arguments={"amount": 400}, story="earlier"), "allow_once", "Only this once")
    _, message = posted(arguments={"amount": 400})
    assert "The same call was allowed before" in message.words
    assert "By lead: Only this once" in message.words


def test_a_decision_that_a_message_could_not_warn_of_stops_its_allow(posted, press, lead, reviewer):
    (first, _), (second, message) = (posted(arguments={"amount": 400}) for _ in range(2))
    decide(lead, first, "deny", "Fraud")
    member = link(reviewer)
    assert "The same call has been denied since this one was raised" in press(message, member)
    assert (press(message, member, "Deny"), status(second)) == ("", "denied")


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


@pytest.mark.sqlite
def test_whatever_the_card_spells_out_counts_as_hidden():
    everything = "".join(map(chr, [*range(0x20000), *range(0xE0000, 0xE1000)]))
    spelt_out = [chr(int(code, 16)) for code in re.findall(r"U\+(\w+)]", plain(everything))]
    assert len(spelt_out) > 4000 and all(map(has_hidden_characters, spelt_out))
    assert not has_hidden_characters("住三个晚上 café 😀\n\t\u3000\u26a0\ufe0f")
    assert has_hidden_characters("\u26a0\ufe0f\ufe0f") and has_hidden_characters("a\ufe0f")


def test_the_defaults_that_a_call_leaves_unset_are_shown(posted, inline, reviewer):
    thread = inline.start(reviewer, Agent("a", instructions=""), "go", ["done"])
    _, message = posted(thread=thread, details={"defaults": {"o.cascade": True}})
    assert message.buttons and "Defaults\no.cascade: true" in message.words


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
