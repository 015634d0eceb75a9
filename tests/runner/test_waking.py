from datetime import timedelta

import pytest
from django.utils import timezone

from reviewhub.threads import waking
from reviewhub.threads.models import Thread

LATER = timezone.now() + timedelta(days=1)


@pytest.mark.parametrize(
    ("status", "wake_at", "after", "counted", "enqueued"),
    [
        ("waiting", None, "queued", False, True),
        ("waiting", LATER, "queued", False, True),
        ("queued", LATER, "queued", False, True),
        ("queued", None, "queued", True, False),
        ("running", None, "running", True, False),
        ("done", None, "done", False, False),
    ],
    ids=["asked", "held", "backing off", "ready", "running", "ended"],
)
def test_a_paused_thread_is_queued_and_any_other_keeps_its_place(
    waiting, monkeypatch, status, wake_at, after, counted, enqueued
):
    told = []
    monkeypatch.setattr(waking, "enqueue", told.append)
    Thread.objects.update(status=status, wake_at=wake_at, wakes=0)
    waking.wake(waiting.pk)
    thread = Thread.objects.get()
    assert (thread.status, thread.wake_at, thread.wakes) == (after, None, int(counted))
    assert (told == [waiting.pk]) == (thread.updated_at != waiting.updated_at) == enqueued
