"""Who is taken for dead, with the clock in the test's hands."""

import threading
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.urls import reverse
from django.utils import timezone

from reviewhub import Agent
from reviewhub.runner import heartbeat, models
from reviewhub.runner.actions import start_thread
from reviewhub.runner.lease import claim
from reviewhub.runner.models import Runner
from reviewhub.runner.workers import WorkerPool
from reviewhub.runtime.definitions.loader import LoadError
from tests.support.inline import inline  # noqa: F401


@pytest.fixture
def offered(inline):  # noqa: F811
    inline.offer(Agent("ops", instructions="Help."))
    inline.catalog.errors.append(LoadError("broken.py", 3, "<b> is not defined"))


@pytest.fixture
def beat(offered, monkeypatch):
    """`beat(after=seconds)` is the next heartbeat of a runner named "us"."""
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(heartbeat, "time", clock)
    monkeypatch.setattr(heartbeat, "_database_just_restarted", lambda: False)
    monkeypatch.setattr(models, "SILENCE", timedelta(minutes=10))  # the database's clock runs on
    ours = heartbeat.Heartbeat(WorkerPool("us", 4, threading.Event()), alone=False)

    def beat(after=1):
        clock.now += after
        ours._beat()
        ours._take_over()

    beat()
    return beat


@pytest.fixture
def theirs(offered, reviewer):
    """A running thread, whose runner has just been heard from."""
    now = timezone.now()
    Runner.objects.create(name="them", started_at=now, seen_at=now, workers=1)
    return claim(start_thread(reviewer, "ops", "go").pk, "them")


def fall_silent():
    Runner.objects.filter(name="them").update(seen_at=timezone.now() - timedelta(minutes=30))


def standing(thread):
    thread.refresh_from_db()
    return thread.status, thread.epoch


def test_a_thread_is_fenced_and_queued_once_its_runner_falls_silent(beat, theirs):
    beat()
    assert standing(theirs) == ("running", 1)
    fall_silent()
    beat()
    assert standing(theirs) == ("queued", 2)


def test_after_an_outage_the_others_get_time_to_show_up(beat, theirs):
    fall_silent()
    beat(after=30)
    for _ in range(5):
        beat()
    assert standing(theirs) == ("running", 1)
    beat()
    assert standing(theirs) == ("queued", 2)


def test_a_claim_whose_reply_was_lost_is_queued_again(beat, reviewer):
    thread = claim(start_thread(reviewer, "ops", "go").pk, "us")
    beat()
    assert standing(thread) == ("queued", 2)


def test_a_surplus_job_does_not_disturb_a_running_thread(theirs):
    assert claim(theirs.pk, "us") is None
    assert standing(theirs) == ("running", 1)


def test_the_admin_shows_runners_and_load_errors_to_superusers_only(
    beat, theirs, client, superuser, team_admin
):
    fall_silent()
    page = reverse("admin:runner_runner_changelist")
    client.force_login(team_admin)
    assert client.get(page).status_code == 403
    client.force_login(superuser)
    text = client.get(page).text
    for shown in ("Running", "Lost", "ops", "broken.py, line 3: &lt;b&gt; is not defined"):
        assert shown in text
    assert "ops, version v1" in client.get(f"{page}us/change/").text
