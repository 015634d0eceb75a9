"""A chaos run: storms of faults over a busy hub, each followed by a lull to inspect it in."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from tests.chaos import checker
from tests.chaos.bank import READY, Bank
from tests.chaos.faults import Schedule, UnreliableModel
from tests.chaos.people import UNFINISHED, Requester, Reviewer
from tests.support.anthropic_server import AnthropicServer
from tests.support.waiting import wait_until

CALLS_A_STORM = 250
_READ_PAGE = """() => ({
  shown: [...document.querySelectorAll('.request[data-status=pending]')].map(row => row.dataset.id),
  count: Number(document.getElementById('pending-count').textContent),
})"""


@dataclass
class Plan:
    seed: int = 1
    calls: int = 1000
    runners: int = 3
    webs: int = 2
    gap: int = 15  # tool calls between one fault and the next, on average; 0 for no faults
    once: bool = False  # only one fault of each kind
    at_once: int = 30  # threads
    dawdle: float = 0.5  # the most that the model takes, and a tool on each side of its effect
    cancel_rate: float = 0.05
    without: str = ""  # a safeguard to take out; see `sabotage`
    patience: float = 120.0  # how long the mended hub may take to come to rest


class Chaos:
    """`tabs` opens the pages to be watched. With None, there are none."""

    def __init__(self, plan, postgres, tabs):
        self.plan, self.postgres, self.tabs = plan, postgres, tabs
        self.script = UnreliableModel(plan.seed, plan.dawdle, rate=0.15 if plan.gap else 0)
        self.evidence = {"pages": [], "stuck": []}

    def run(self, keep_logs=None):
        """Returns the evidence for `checker.check`."""
        plan = self.plan
        database = self.postgres.url() if self.postgres else "sqlite"
        with AnthropicServer(self.script, record=False) as self.model:
            env = {**self.model.env, "CHAOS_DAWDLE": plan.dawdle, "CHAOS_WITHOUT": plan.without}
            if plan.without:
                env["DJANGO_SETTINGS_MODULE"] = "tests.chaos.sabotage"
            with Bank(database, env) as self.hub:
                try:
                    self._open()
                    while self._calls() < plan.calls and not self.evidence["stuck"]:
                        self._storm(min(plan.calls, self._calls() + CALLS_A_STORM))
                        self._lull()
                    self._finish()
                finally:
                    for log in self.hub.folder.glob("*.log") if keep_logs else ():
                        (keep_logs / log.name).write_bytes(log.read_bytes())
        return self.evidence

    def _open(self):
        hub, plan = self.hub, self.plan
        hub.start(webs=plan.webs, runners=plan.runners)
        watcher = hub.add_user("watcher")
        self.api = watcher.api
        self.requester = Requester(hub, plan)
        self.reviewers = [Reviewer(hub, name, plan.seed) for name in ("ann", "bob", "cy")]
        self.schedule = Schedule(hub, self.postgres, plan.seed, plan.gap, plan.once)
        self.pages = [self.tabs.open(web.url, watcher) for web in hub.webs] if self.tabs else []
        wait_until(lambda: any(READY in runner.output for runner in hub.runners), "a runner", 90)

    def _calls(self):
        return len(set().union(*(reviewer.seen.copy() for reviewer in self.reviewers)))

    def _storm(self, calls):
        jobs = [person.work for person in (self.requester, *self.reviewers)]
        faults = [self.schedule.play] if self.plan.gap else []
        with self._doing(*jobs) as working, self._doing(*faults) as faulting:
            seen, deadline = -1, 0
            while self._calls() < calls or (faults and not self.schedule.all_dealt):
                if self._calls() > seen:
                    seen, deadline = self._calls(), time.monotonic() + 120
                elif time.monotonic() > deadline:
                    self.evidence["stuck"].append("the whole hub")
                    break
                if any(job.done() for job in working + faulting):
                    break  # it raised, and leaving the block says what
                time.sleep(0.1)

    def _lull(self):
        """With the faults mended and the reviewers away, compare each page with the truth."""
        self.hub.start()
        with self._doing():
            self._rest("queued", "running")
        for page in self.pages:
            looks = []

            def true_now(page=page, looks=looks):
                pending = [request["id"] for request in self.api.pending()]
                looks.append({"url": page.url, "true": pending, **page.evaluate(_READ_PAGE)})
                return not any(checker.untrue_pages({"pages": looks[-1:]}))

            with suppress(AssertionError):
                wait_until(true_now, timeout=30)
            self.evidence["pages"].append(looks[-1])

    def _finish(self):
        with self._doing(*(reviewer.work for reviewer in self.reviewers)):
            self._rest(*UNFINISHED)
        self._lull()
        people = [self.requester, *self.reviewers]
        self.evidence |= {
            "started": self.requester.started,
            "cancels": self.requester.cancels,
            "clicks": [click for reviewer in self.reviewers for click in reviewer.clicks],
            "threads": self.api.items("/threads"),
            "requests": self.api.items("/requests"),
            "export": self.hub.manage("audit", "export").stdout,
            "effects": [note for note in self.hub.notes() if note["what"] == "effect"],
            "faults": dict(sorted((self.schedule.dealt + self.script.dealt).items())),
            "server_errors": sum(person.server_errors for person in people),
            "refused_by_the_model": self.model.refused,
            "takeovers": self._takeovers(),
        }

    def _rest(self, *statuses):
        """Wait until no thread has these statuses; note the ones that keep them."""

        def restless():
            # Twice over, since a thread can move from a list not yet read to one already read.
            return {t["id"] for s in statuses * 2 for t in self.api.items("/threads", status=s)}

        try:
            wait_until(lambda: not restless(), timeout=self.plan.patience)
        except AssertionError:
            self.evidence["stuck"] += sorted(restless())

    @contextmanager
    def _doing(self, *jobs):
        """Run each job on a thread until the block ends. Stalled streams go on every so often."""
        over = threading.Event()

        def unstall(over):
            while not over.wait(2):
                self.model.release()

        with ThreadPoolExecutor(len(jobs) + 1) as pool:
            running = [pool.submit(job, over) for job in (*jobs, unstall)]
            try:
                yield running
            finally:
                over.set()
        for job in running:
            job.result()

    def _takeovers(self):
        """Seconds from silencing a runner to the takeover of each of its threads, from the logs."""
        delays = []
        for line in "".join(runner.output for runner in self.hub.runners).splitlines():
            if found := re.search(r"Taking over the thread \S+ from \S+:(\d+):", line):
                at = datetime.fromisoformat(json.loads(line)["time"]).timestamp()
                since = [t for t, pid in self.schedule.silenced if pid == int(found[1]) and t < at]
                delays.append(round(at - max(since), 1) if since else None)
        return delays
