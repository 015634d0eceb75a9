"""A hub that runs the agents in `agents/`."""

from pathlib import Path

from tests.chaos.world import Notes, World
from tests.support.hub import Hub
from tests.support.waiting import wait_until

AGENTS = Path(__file__).parent / "agents"
READY = "Taking work from the queue"


class Bank(Hub):
    """Every process is slower to start with the hosted graph, so it is there only on request."""

    def __init__(self, database, env=None, dawdle=0.0, hosted=False):
        files = ["bank.py", "hosted.py"] if hosted else ["bank.py"]
        agents = {name: (AGENTS / name).read_text() for name in files}
        super().__init__(agents, database=database, env=env)
        self.env |= {"CHAOS_OUTSIDE": str(self.folder), "CHAOS_DAWDLE": str(dawdle)}
        self.world = World(self.folder, dawdle)
        self.notes = Notes(self.world)

    def effects(self, ref):
        return self.notes.about(ref, "effect")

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
