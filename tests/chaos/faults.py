"""What goes wrong in a chaos run. The seed fixes the order, the spacing and the lengths."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress

import psycopg

from tests.chaos.bank import turns
from tests.chaos.world import clerks_turns
from tests.support.anthropic_server import Turn, overloaded, use
from tests.support.postgres import execute
from tests.support.waiting import wait_until

# Long enough for a frozen runner to lose its threads, and so to wake up a stranger to them.
PAST_TAKEOVER = 9.0


class Schedule:
    """Deals faults from a shuffled deck, so that every kind comes up. They overlap."""

    def __init__(self, hub, postgres, seed, gap, once):
        self.hub, self.postgres, self.gap, self.once = hub, postgres, gap, once
        self.random = random.Random(f"{seed} faults")
        self.kinds = [self.kill_runner, self.freeze_runner, self.kill_web, self.freeze_web]
        self._extra = [self.kill_runner, self.freeze_runner]  # where most is at stake
        if postgres:
            self.kinds += [self.restart_postgres, self.crash_postgres, self.drop_connections]
        self.dealt = Counter()
        self.silenced = []  # (time, pid) of each process killed or frozen
        self._deck = []
        self._mending = {}

    @property
    def all_dealt(self):
        return len(self.dealt) == len(self.kinds)

    def play(self, over):
        while not (self.once and self.all_dealt) and (runner := self._busy_runner(over)):
            if not self._deck:
                self._deck = self.kinds + (self._extra if self.all_dealt else [])
                self.random.shuffle(self._deck)
            fault = self._deck.pop()
            fault(runner, self.random.choice(self.hub.webs), self.random.random())
            self.dealt[fault.__name__.replace("_", " ")] += 1
        over.wait()
        for timer in self._mending.values():
            timer.join()

    def kill_runner(self, runner, _, length):
        self._victim(runner).kill()
        self._mend(runner, length, runner.start)

    def freeze_runner(self, runner, _, length):
        self._victim(runner).freeze()
        self._mend(runner, PAST_TAKEOVER if self.postgres else 3 * length, runner.thaw)

    def kill_web(self, _, web, length):
        self._victim(web).kill()
        self._mend(web, length, web.start)

    def freeze_web(self, _, web, length):
        self._victim(web).freeze()
        self._mend(web, 4 * length, web.thaw)

    def restart_postgres(self, _runner, _web, length, mode="fast"):
        self.postgres.stop(mode)
        time.sleep(2 * length)
        self.postgres.start()

    def crash_postgres(self, *circumstances):
        self.restart_postgres(*circumstances, "immediate")

    def drop_connections(self, *_):
        with suppress(psycopg.OperationalError):
            drop_connections(self.hub)

    def _busy_runner(self, over):
        """The runner that is in a tool some calls from now.

        Counting calls, not seconds, gives a slow machine as many faults as a fast one.
        """
        left, read = self.random.randrange(2 * self.gap) + 1, len(self.hub.notes.since())
        while not over.wait(0.05):
            notes = self.hub.notes.since(read)
            read += len(notes)
            entered = [note["pid"] for note in notes if note["what"] == "entered"]
            left -= len(entered)
            busy = [runner for runner in self.hub.runners if runner.pid in entered]
            if left <= 0 and busy:
                return busy[0]
        return None

    def _victim(self, process):
        if process in self._mending:
            self._mending[process].join()
        assert process.running, f"{process.log.stem} exited of its own accord"
        self.silenced.append((time.time(), process.pid))
        return process

    def _mend(self, process, seconds, how):
        self._mending[process] = threading.Timer(seconds, how)
        self._mending[process].start()


def drop_connections(hub):
    others = "datname = current_database() AND pid != pg_backend_pid()"
    drop = f"SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
    pids = [pid for pid, _ in execute(hub.database_url, drop)]
    # That only signals them, and a request that meets one as it dies rightly gets a 503.
    left = "SELECT 1 FROM pg_stat_activity WHERE pid = ANY(%s)"
    wait_until(lambda: not execute(hub.database_url, left, [pids]), "the connections to end")


class UnreliableModel:
    """Plays the clerk's turns, but now and then fails to."""

    FAULTS = ("stall", "cut", "overloaded", "overloaded_error")

    def __init__(self, seed, dawdle, rate):
        self.seed, self.dawdle, self.rate = seed, dawdle, rate
        self.dealt = Counter()
        self._asked = Counter()

    def __call__(self, body):
        thread, turn = place = turns(body)
        self._asked[place] += 1
        calls = clerks_turns(thread)[turn]
        content = [use(tool, **arguments) for tool, arguments in calls] or ["All paid."]
        luck = random.Random(f"{self.seed} {place} {self._asked[place]}")
        if luck.random() >= self.rate or self._asked[place] > 2:
            return Turn(content, delay=luck.uniform(0, self.dawdle))
        fault = luck.choice(self.FAULTS)
        self.dealt[f"model {fault}".removesuffix("_error")] += 1
        if fault == "overloaded":
            return overloaded()
        return Turn(content, fault=fault, at=luck.randrange(1, 6))
