"""The app's settings, its manifests, and what `doctor` makes of a broken set-up."""

from dataclasses import replace

import pytest
import yaml
from django.core.exceptions import ImproperlyConfigured
from django.urls import reverse

from reviewhub.core import environment
from reviewhub.notifications.models import Endpoint, SlackAccount
from reviewhub.notifications.slack.diagnosis import SCOPES
from reviewhub.operations import doctor
from tests.notifications.slack_service import APP_TOKEN, CHANNEL
from tests.support.processes import ROOT


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"APP_TOKEN": "xapp-1"}, "BOT_TOKEN must"),
        ({"BOT_TOKEN": "xoxb-1"}, "SIGNING_SECRET for HTTP"),
        ({"BOT_TOKEN": "xoxb-1", "APP_TOKEN": "xoxb-1"}, "APP_TOKEN must"),
        (
            {"BOT_TOKEN": "xoxb-1", "APP_TOKEN": "xapp-1", "API_URL": "http://localhost.example"},
            "URL",
        ),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, given, named):
    for name, value in given.items():
        monkeypatch.setenv(f"REVIEWHUB_SLACK_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=named):
        environment.slack_app()


def test_the_manifests_ask_for_what_the_hub_uses():
    socket, http = (
        yaml.safe_load((ROOT / f"deploy/slack/{name}.yaml").read_text())
        for name in ("socket-mode", "http")
    )
    url = "https://review.example.com" + reverse("slack-events")
    assert http["settings"]["interactivity"].pop("request_url") == url
    assert http["features"]["slash_commands"][0].pop("url") == url
    modes = [each["settings"].pop("socket_mode_enabled") for each in (socket, http)]
    assert (modes, socket) == ([True, False], http)
    assert sorted(socket["oauth_config"]["scopes"]["bot"]) == list(SCOPES)


def test_doctor_names_each_thing_that_is_wrong(slack, settings, team, reviewer):
    def faults():
        with pytest.raises(doctor.Fault) as raised:
            doctor.slack()
        return str(raised.value)

    Endpoint.objects.create(team=team, kind="slack_app", slack_channel=CHANNEL)
    assert "only to an https" in faults()
    sound = settings.REVIEWHUB_SLACK = replace(settings.REVIEWHUB_SLACK, app_token=APP_TOKEN)
    assert "Socket Mode" in doctor.slack()

    slack.scopes.remove("commands")
    slack.channels[CHANNEL] = False
    SlackAccount.objects.create(user=reviewer, workspace="T0ELSEWHERE", member="U0ANN")
    settings.REVIEWHUB_SLACK = replace(sound, app_token="xapp-revoked")
    found = faults()
    for said in ("scopes commands", "APP_TOKEN could not", "Invite the app", "again: reviewer"):
        assert said in found
    settings.REVIEWHUB_SLACK = replace(sound, bot_token="xoxb-revoked")
    assert "BOT_TOKEN could not be used: Slack answered invalid_auth" in faults()
    settings.REVIEWHUB_SLACK = None
    assert "BOT_TOKEN is not set" in faults()
    assert slack.messages == []
