"""ReviewHub's side: a real runner, driven through the actions that pages and the API call."""

import json
import os
import queue
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tests.support.hub import Hub

_BATCH = 500


@contextmanager
def running(server, webs=0):
    env = {"REVIEWHUB_THREADS_PER_MINUTE": 20_000}
    with Hub(Path(__file__).parent / "agents", database=server.url(), env=env) as hub:
        if key := os.environ.get("REVIEWHUB_ENCRYPTION_KEY"):
            hub.env["REVIEWHUB_ENCRYPTION_KEY"] = key
            hub.manage("encrypt")
        hub.add_user("ann")
        hub.start(webs=webs)
        yield hub


# The rest runs in a process that has the hub's database, through `hub.call`.


@cache
def driver():
    return Driver()


class Driver:
    """Waits for threads by following the trail, as a web process does."""

    def __init__(self):
        from reviewhub.accounts.models import User
        from reviewhub.audit import trail
        from reviewhub.core import bus

        self.user = User.objects.get(username="ann")
        self._seq = trail.head().seq
        self._news = defaultdict(queue.SimpleQueue)
        bus.Listener(self._follow).start()

    def _follow(self):
        from reviewhub.audit import trail

        events = trail.follow(self._seq, _BATCH)
        for event in events:
            if event.action in ("request.raised", "thread.done", "thread.failed"):
                self._news[event.thread].put((event.action, event.subject))
            self._seq = event.seq
        if len(events) == _BATCH:
            self._follow()

    def start(self, reads, push, timed=True):
        from reviewhub.core import db
        from reviewhub.runner.actions import start_thread

        plan = json.dumps({"reads": reads, "push": push, "timed": timed})
        thread = start_thread(self.user, "bench", plan)
        db.release()
        return thread

    def news_of(self, thread):
        return self._news[thread.public_id].get(timeout=600)

    def wait(self, thread, action):
        happened, subject = self.news_of(thread)
        assert happened == action, f"{happened} in {thread.public_id}"
        return subject.partition(":")[2]

    def allow(self, request):
        from reviewhub.approvals.access import request_for
        from reviewhub.approvals.actions import decide
        from reviewhub.core import db

        decide(self.user, request_for(self.user, request), "allow_once")
        committed = time.time()
        db.release()
        return committed

    def last_words(self, thread):
        from reviewhub.threads import history

        self.wait(thread, "thread.done")
        thread.refresh_from_db()
        return history.state_of(thread)["messages"][-1]["content"][0]["text"]


def read_for(turns, timed=True):
    """When each model call began."""
    said = driver().last_words(driver().start(turns, False, timed))
    return json.loads(said) if timed else None


def resume(messages):
    """Seconds from the decision's commit to the tool's first line."""
    thread = driver().start(messages // 2 - 1, True)
    request = driver().wait(thread, "request.raised")
    time.sleep(0.2)  # a reviewer does not click before the runner has parked the thread
    committed = driver().allow(request)
    return float(driver().last_words(thread)) - committed


def cycle():
    thread = driver().start(0, True)
    driver().allow(driver().wait(thread, "request.raised"))
    driver().wait(thread, "thread.done")


def park(count):
    for thread in [driver().start(0, True) for _ in range(count)]:
        driver().wait(thread, "request.raised")


def oldest_pending(count):
    from reviewhub.approvals.access import requests_for

    began = time.perf_counter()
    pending = requests_for(driver().user).filter(status="pending")
    assert len(pending.order_by("pk")[:count]) == count
    return time.perf_counter() - began
