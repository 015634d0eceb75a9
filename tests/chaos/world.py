"""The world outside the hub: a file where tools write what they do, and no rollback can reach.

Each line is a note about one call, which is known by its `ref`:

    nearing   the call is about to meet the gate, so it has not been started yet
    entered   the tool's body has begun
    effect    the tool has had its effect
"""

import json
import os
import random
import threading
import time
from collections import defaultdict
from itertools import cycle

# A session's payments, in order. Rules tell them apart by their amounts: see `admin.RULES`.
AMOUNTS = (100, 150, 200, 100)


def payments(refs):
    return [{"ref": ref, "amount": amount} for ref, amount in zip(refs, cycle(AMOUNTS))]


def invoices_of(session):
    return [f"{session}-{number}" for number in range(len(AMOUNTS))]


def clerks_turns(session):
    """The calls of each turn: an email beside a payment, two payments, a third, and none."""
    pay = [("pay", each) for each in payments(invoices_of(session))]
    return [[pay[0], ("send_email", {"ref": f"{session}-email"})], pay[1:3], pay[3:], []]


def session_of(ref):
    return ref.rpartition("-")[0]


class World:
    def __init__(self, folder, dawdle=0.0):
        self.folder, self.dawdle = folder, dawdle
        self.file = folder / "effects.jsonl"

    def note(self, what, **facts):
        line = json.dumps({"what": what, "at": time.time(), "pid": os.getpid(), **facts})
        with self.file.open("a") as file:
            file.write(line + "\n")

    def act(self, tool, **arguments):
        """Dawdles on both sides of the effect, so that faults land there. A test can hold it."""
        self.note("entered", tool=tool, **arguments)
        time.sleep(random.uniform(0, self.dawdle))
        self.note("effect", tool=tool, **arguments)
        time.sleep(random.uniform(0, self.dawdle))
        while (self.folder / f"hold-{arguments['ref']}").exists():
            time.sleep(0.02)
        return f"{arguments['ref']} went out"


class Notes:
    """Follows the world's file. It reads each line once, however long the run."""

    def __init__(self, world):
        self._file, self._read_to, self._lock = world.file, 0, threading.Lock()
        self._file.touch()
        self._all, self._by_ref = [], defaultdict(list)

    def since(self, count=0):
        self._catch_up()
        return self._all[count:]

    def about(self, ref, what):
        self._catch_up()
        return [note for note in self._by_ref[ref] if note["what"] == what]

    def _catch_up(self):
        with self._lock, self._file.open("rb") as file:
            file.seek(self._read_to)
            for line in file.read().split(b"\n")[:-1]:  # the last one may be half written
                self._read_to += len(line) + 1
                note = json.loads(line)
                self._all.append(note)
                self._by_ref[note["ref"]].append(note)
