"""Linking a Slack account to a person."""

import re

from django.utils import timezone

from reviewhub.audit.models import AuditEvent
from reviewhub.notifications.models import (
    SlackAccount,
    SlackCode,
)
from tests.notifications.conftest import deliver
from tests.notifications.slack.conftest import PAGE, link, post
from tests.notifications.slack_service import WORKSPACE, command, signed, words_in


def say(member, text, **where):
    answer = post(*signed(command(member, text, **where))).json()
    assert answer["response_type"] == "ephemeral"
    return words_in(answer["blocks"])


def code_for(client, user):
    client.force_login(user)
    shown = client.post(f"{PAGE}slack/", {"link": ""}, follow=True).text
    return re.search(r'value="/reviewhub (link \w+)"', shown)[1]


def test_someone_unlinked_gets_a_link_to_follow(slack, settings):
    [block] = post(*signed(command("U0ANN", ""))).json()["blocks"]
    url = settings.REVIEWHUB_URL + PAGE
    assert block["elements"][0]["elements"][-1] == {"type": "link", "url": url}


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
