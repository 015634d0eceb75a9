"""A chaos run: storms of faults over a busy hub, each followed by a lull to inspect it in."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from tests.chaos.admin import Admin
from tests.chaos.bank import READY, Bank
from tests.chaos.clients import OutsideAgent, ToolboxClient
from tests.chaos.faults import Schedule, UnreliableModel
from tests.chaos.pages import OpenInbox
from tests.chaos.people import UNFINISHED, Requester, Reviewer
from tests.support.anthropic_server import AnthropicServer
from tests.support.plugin import GC_THRESHOLD
from tests.support.waiting import wait_until

CALLS_A_STORM = 250
KINDS = ("agent", "graph", "parallel", "hosted", "toolbox", "outside")


@dataclass
class Plan:
    seed: int = 1
    calls: int = 1000
    kinds: tuple = KINDS  # of session, started in turn
    watched: int = 1000  # calls after which the pages close; they take half the processor time
    runners: int = 3
    webs: int = 2
    gap: int = 15  # tool calls between one fault and the next, on average; 0 for no faults
    once: bool = False  # only one fault of each kind
    at_once: int = 30  # sessions
    dawdle: float = 0.5  # the most that the model takes, and a tool on each side of its effect
    cancel_rate: float = 0.05
    grant_rate: float = 0.2  # how many of the decisions are Allow for session
    rules_last: float = 3.0  # seconds, on average
    grants_last: float = 2.0
    without: tuple = ()  # safeguards to take out; see `sabotage`
    patience: float = 120.0  # how long the mended hub may take to come to rest


class Chaos:
    """`tabs` opens the pages to be watched. With None, there are none."""

    def __init__(self, plan, postgres, tabs):
        self.plan, self.postgres, self.tabs = plan, postgres, tabs
        self.script = UnreliableModel(plan.seed, plan.dawdle, rate=0.15 if plan.gap else 0)
        self.evidence = {"pages": [], "stuck": []}
        self._began = time.monotonic()
        self._ended = threading.Event()
        self._gated, self._notes_read = set(), 0

    def run(self, keep_logs=None):
        """Returns the evidence for `checker.check`."""
        plan = self.plan
        database = self.postgres.url() if self.postgres else "sqlite"
        with AnthropicServer(self.script, record=False) as self.model:
            # Restarts take most of a run's processor time, and collecting less often speeds them.
            env = {**self.model.env, "TEST_GC_THRESHOLD": GC_THRESHOLD}
            if plan.without:
                env["DJANGO_SETTINGS_MODULE"] = "tests.chaos.sabotage"
                env["CHAOS_WITHOUT"] = ",".join(plan.without)
            with Bank(database, env, plan.dawdle, hosted="hosted" in plan.kinds) as self.hub:
                try:
                    self._open()
                    while self._calls() < plan.calls and not self.evidence["stuck"]:
                        self._storm(min(plan.calls, self._calls() + CALLS_A_STORM))
                        self._lull()
                        self._say_progress()
                        while self.pages and plan.watched <= self._calls() < plan.calls:
                            self.pages.pop().close()
                    self._finish()
                finally:
                    self._ended.set()
                    for log in self.hub.folder.glob("*.log") if keep_logs else ():
                        (keep_logs / log.name).write_bytes(log.read_bytes())
        return self.evidence

    def _open(self):
        hub, plan = self.hub, self.plan
        hub.start(webs=plan.webs, runners=plan.runners)
        watcher = hub.add_user("watcher")
        self.api = watcher.api
        self.programs = {
            "toolbox": ToolboxClient(hub, self._ended),
            "outside": OutsideAgent(hub, self._ended),
        }
        self.requester = Requester(hub, plan, self.programs)
        tries = {}
        self.reviewers = [Reviewer(hub, name, plan, tries) for name in ("ann", "bob", "cy")]
        self.admin = Admin(hub, plan)
        self.schedule = Schedule(hub, self.postgres, plan.seed, plan.gap, plan.once)
        self.pages = [OpenInbox(self.tabs, web, watcher) for web in hub.webs if self.tabs]
        wait_until(lambda: any(READY in runner.output for runner in hub.runners), "a runner", 90)

    def _calls(self):
        """The payments that have come to the gate, so far."""
        notes = self.hub.notes.since(self._notes_read)
        self._notes_read += len(notes)
        self._gated.update(note["ref"] for note in notes if not note["ref"].endswith("email"))
        for reviewer in self.reviewers:
            while reviewer.newly_seen:
                self._gated.add(reviewer.newly_seen.pop())
        return len(self._gated)

    def _say_progress(self):
        print(f"  {self._calls()} calls in {time.monotonic() - self._began:.0f} s", flush=True)

    def _storm(self, calls):
        jobs = [person.work for person in (self.requester, *self.reviewers)]
        jobs += [self.admin.change_rules, self.admin.revoke_grants]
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
            self._rest(lambda: self._threads("queued", "running"))
        self.evidence["pages"] += [page.inspect() for page in self.pages]

    def _finish(self):
        with self._doing(*(reviewer.work for reviewer in self.reviewers)):
            self._rest(self.requester.still_elsewhere)
            self._rest(lambda: self._threads(*UNFINISHED))
        self._lull()
        people = [self.requester, self.admin, *self.reviewers, *self.programs.values()]
        self.evidence |= {
            "started": self.requester.started,
            "cancels": self.requester.cancels,
            "clicks": [click for reviewer in self.reviewers for click in reviewer.clicks],
            "threads": self.api.items("/threads", state=False, limit=1000),
            "requests": self.api.items("/requests", limit=1000),
            "export": self.hub.manage("audit", "export").stdout,
            "notes": self.hub.notes.since(),
            "policies": self.admin.policies,
            "revocations": self.admin.revocations,
            "told": self.programs["toolbox"].told,
            "faults": dict(sorted((self.schedule.dealt + self.script.dealt).items())),
            "server_errors": sum(person.server_errors for person in people),
            "refused_by_the_model": self.model.refused,
            "takeovers": self._takeovers(),
        }

    def _threads(self, *statuses):
        # Twice over, since a thread can move from a list not yet read to one already read.
        for status in statuses * 2:
            if found := self.api.items("/threads", status=status, state=False):
                return {thread["id"] for thread in found}
        return set()

    def _rest(self, restless):
        """Wait until `restless()` names nothing; note what it goes on naming."""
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
