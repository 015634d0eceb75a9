import textwrap
from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from reviewhub.approvals.actions import decide
from reviewhub.runner.actions import start_thread
from reviewhub.runner.advance import advance
from reviewhub.runner.models import Runner
from reviewhub.threads.models import Thread
from tests.operations.helpers import PAYER
from tests.support.anthropic_server import AnthropicServer, overloaded
from tests.support.people import token_for

HOUR = timedelta(hours=1)


@pytest.fixture
def scrape(db, client, settings, tmp_path):
    settings.REVIEWHUB_METRICS_TOKEN = "for the scraper"
    settings.REVIEWHUB_AGENTS = tmp_path / "agents"
    settings.REVIEWHUB_AGENTS.mkdir()
    talker = "from reviewhub import Agent\ntalker = Agent('talker', instructions='Talk.')"
    (settings.REVIEWHUB_AGENTS / "both.py").write_text(textwrap.dedent(PAYER) + talker)

    def scrape():
        response = client.get("/metrics", headers={"Authorization": "Bearer for the scraper"})
        return {
            " ".join(
                [sample.name.removeprefix("reviewhub_"), *sample.labels.values()]
            ): sample.value
            for family in text_string_to_metric_families(response.text)
            for sample in family.samples
        }

    return scrape


def test_metrics_follow_a_thread_from_the_queue_to_the_inbox_and_back(scrape, reviewer):
    thread = start_thread(reviewer, "payer", {"to": "Bo"})
    Thread.objects.update(updated_at=timezone.now() - HOUR)
    assert scrape()["queue_lag_seconds"] >= 3600

    advance(thread.pk)
    thread.requests.update(created_at=timezone.now() - HOUR)
    Thread.objects.update(updated_at=timezone.now() - HOUR)
    now = scrape()
    assert (now["pending_requests default"], now["threads waiting"]) == (1, 1)
    assert now["oldest_wait_seconds default"] >= 3600
    assert now["queue_lag_seconds"] == 0

    decide(reviewer, thread.requests.get(), "allow_once")
    now = scrape()
    assert (now["pending_requests default"], now["oldest_wait_seconds default"]) == (0, 0)
    assert 0 < now["queue_lag_seconds"] < 3600  # the wait for a person is not the queue's


def test_model_errors_are_counted_by_kind(scrape, reviewer, monkeypatch):
    advance(start_thread(reviewer, "talker", "with no key").pk)
    with AnthropicServer([overloaded()]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        advance(start_thread(reviewer, "talker", "hello").pk)
    now = scrape()
    assert (now["model_errors_total fatal"], now["model_errors_total retryable"]) == (1, 1)


def test_only_the_scraper_or_a_superuser_reads_them(client, team_admin, superuser):
    def status(token):
        return client.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status_code

    assert client.get("/metrics").status_code == 401
    assert [status(""), status("guess"), status(token_for(team_admin))] == [401] * 3
    assert status(token_for(superuser)) == 200


def test_only_live_runners_and_their_load_errors_are_counted(scrape):
    now = timezone.now()
    for name, seen, errors in [("live", now + HOUR, ["a"]), ("dead", now - HOUR, ["a", "b"])]:
        Runner.objects.create(name=name, started_at=now, seen_at=seen, workers=1, errors=errors)
    assert (scrape()["runners"], scrape()["agent_load_errors"]) == (1, 1)
