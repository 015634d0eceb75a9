"""400 threads on a model that admits 5 requests a second, and says to retry after 2 seconds"""

import threading
import time
from pathlib import Path

from benchmarks import ours
from benchmarks.report import figure, target
from tests.support.anthropic_server import AnthropicServer, rate_limited
from tests.support.hub import Hub

THREADS, ADMITTED_A_SECOND, RETRY_AFTER = 400, 5, 2


class LimitedModel:
    """A token bucket that holds one second's requests."""

    def __init__(self):
        self.lock = threading.Lock()
        self.tokens, self.filled_at, self.refusals = ADMITTED_A_SECOND, time.monotonic(), 0

    def __call__(self, body):
        with self.lock:
            now = time.monotonic()
            gained = (now - self.filled_at) * ADMITTED_A_SECOND
            self.tokens, self.filled_at = min(self.tokens + gained, ADMITTED_A_SECOND), now
            if self.tokens < 1:
                self.refusals += 1
                return rate_limited(RETRY_AFTER)
            self.tokens -= 1
        return "Hello."


def run_all():
    """Returns how many threads failed, and the seconds until all had ended."""
    from reviewhub.runner.actions import start_thread

    driver, began = ours.driver(), time.monotonic()
    threads = [start_thread(driver.user, "greeter", "Hello") for _ in range(THREADS)]
    endings = [driver.news_of(thread)[0] for thread in threads]
    return endings.count("thread.failed"), time.monotonic() - began


def measure(server, rounds):
    """One round, since it takes over a minute."""
    model = LimitedModel()
    with (
        AnthropicServer(model, record=False) as claude,
        Hub(Path(__file__).parent / "agents", database=server.url(), env=claude.env) as hub,
    ):
        hub.add_user("ann")
        hub.start(webs=0)
        failed, seconds = hub.call(run_all)
    yield target("Threads that failed", failed, at_most=0)
    yield figure(
        f"Until all ended; the limit alone takes {THREADS // ADMITTED_A_SECOND} s", [seconds], "s"
    )
    yield figure("Requests refused", [model.refusals], "")
