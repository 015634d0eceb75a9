"""What a thread that runs away leaves behind before it is paused, over the limit"""

from benchmarks.report import target
from reviewhub.runtime.basics import limits
from tests.support.hub import Hub

AGENTS = """
from contextlib import suppress
from typing import TypedDict
from reviewhub import END, START, Denied, Graph, parallel, tool

class State(TypedDict):
    done: bool

@tool
def push(number: int) -> None:
    "Always asks."

@tool
def drop() -> None:
    "Always denied."

def flood(state):
    parallel(lambda number: push(number=number), range(3000))

def loop(state):
    while True:
        with suppress(Denied):
            drop()

cards, denials = (
    Graph(fn.__name__, State).add_node("run", fn).add_edge(START, "run").add_edge("run", END)
    for fn in (flood, loop)
)
"""
RULES = "rules: [{name: No drops, effect: deny, tool: drop}]"


def measure(server, rounds):
    with Hub({"runaways.py": AGENTS}, database=server.url()) as hub:
        api = hub.add_user("ann", "admin").api
        hub.manage("rules", "import", "-", input=RULES)
        hub.start()
        for agent, action, label, limit in (
            ("flood", "request.raised", "Cards, of 3,000 in one step", limits.CARDS_AT_ONCE),
            ("loop", "call.denied", "Denials, in an endless loop", limits.REFUSALS_BETWEEN_WAITS),
        ):
            thread = api.start(agent, {})
            api.wait_for_status(thread, "waiting", timeout=300)
            events = api.items("/audit", thread=thread, action=action)
            yield target(label, len(events) / limit, at_most=1.05)
