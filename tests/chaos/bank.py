"""A hub that runs `agents/bank.py`, and the world outside it."""

import json
from pathlib import Path

from tests.support.hub import Hub
from tests.support.waiting import wait_until

AGENTS = Path(__file__).parent / "agents"
READY = "Taking work from the queue"


class Bank(Hub):
    def __init__(self, database, env=None):
        super().__init__(AGENTS, database=database, env=env)
        self.env["CHAOS_OUTSIDE"] = str(self.folder)
        (self.folder / "effects.jsonl").touch()

    def notes(self):
        text = (self.folder / "effects.jsonl").read_text()
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def noted(self):
        return (self.folder / "effects.jsonl").read_bytes().count(b"\n")

    def effects(self, ref):
        return [note for note in self.notes() if (note["what"], note["ref"]) == ("effect", ref)]

    def hold(self, api, ref):
        """Start a thread whose tool has its effect and then hangs. Returns the runner it is on."""
        (self.folder / f"hold-{ref}").touch()
        api.start("batch", {"email": ref}, id=ref)
        (effect,) = wait_until(lambda: self.effects(ref), f"the effect of {ref}")
        return next((each for each in self.runners if each.pid == effect["pid"]), None)

    def release(self, *refs):
        for ref in refs:
            (self.folder / f"hold-{ref}").unlink()


def turns(body):
    """A request's first message, and how many times the model has answered since."""
    first = body["messages"][0]["content"]
    answered = sum(message["role"] == "assistant" for message in body["messages"])
    return first if isinstance(first, str) else first[0]["text"], answered
