from datetime import timedelta

import pytest
from django.utils import timezone

from reviewhub.approvals.actions import decide
from reviewhub.runner import heartbeat
from reviewhub.runner.actions import continue_thread
from reviewhub.runner.lease import claim
from reviewhub.threads import waking
from reviewhub.threads.models import Thread
from reviewhub.threads.queues import Queue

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
    assert (told == [waiting]) == (thread.updated_at != waiting.updated_at) == enqueued


@pytest.mark.parametrize("status", ["waiting", "queued", "running"])
def test_a_decision_puts_its_thread_first_and_a_takeover_keeps_it_there(
    waiting, reviewer, monkeypatch, status
):
    told = []
    for module in (waking, heartbeat):
        monkeypatch.setattr(module, "enqueue", lambda thread: told.append(Queue.of(thread).decided))
    Thread.objects.update(status=status)
    decide(reviewer, waiting.requests.get(), "allow_once")
    assert told == ([] if status == "running" else [True])
    claim(waiting.pk, "one that crashes")
    told.clear()
    heartbeat._requeue(Thread.objects.all())
    assert told == [True]


def test_a_follow_up_or_a_timer_does_not_inherit_a_decisions_place(inline, waiting, reviewer):
    inline.decide(reviewer, waiting.requests.get())
    assert not continue_thread(reviewer, waiting, "more").decided
    Thread.objects.update(decided=True, wake_at=LATER)
    waking.wake(waiting.pk)
    assert not Thread.objects.get().decided
