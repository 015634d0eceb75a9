"""A working agent beside files that hang or exit, and a runner's memory over 100 reloads"""

import time
from statistics import median

from benchmarks import memory
from benchmarks.report import figure, target
from tests.support.hub import Hub
from tests.support.waiting import wait_until

RELOADS = 100
AGENT = """
from typing import Optional, TypedDict
from pydantic import BaseModel
from reviewhub import END, START, Graph, tool

TABLE = "x" * 1_500_000

class Order(BaseModel):
    def row(self):
        return TABLE[0]

class State(TypedDict):
    done: bool

@tool(read_only=True)
def look(order: Optional[Order] = None) -> bool:
    return True

graph = Graph("{}", State).add_node("look", lambda state: dict(done=look()))
graph.add_edge(START, "look").add_edge("look", END)
"""


def measure(server, rounds):
    with Hub({"good.py": AGENT.format("good")}, database=server.url()) as hub:
        api = hub.add_user("ann").api
        hub.start()

        def run(agent="good"):
            began = time.perf_counter()
            api.wait_for_status(api.start(agent, {}))
            return 1000 * (time.perf_counter() - began)

        for number in range(-10, RELOADS):  # the first ten warm it
            if number == 0:
                before = memory.resident(hub.runner.pid)
            (hub.agents / "changing.py").write_text(AGENT.format(f"version{number + 10}"))
            run(f"version{number + 10}")
        after = memory.resident(hub.runner.pid)
        yield figure(f"The runner's growth in {RELOADS} reloads", [after - before], "MB")
        yield target("Over what those files held", (after - before) / (RELOADS * 1.5), at_most=0.1)

        quiet = [run() for _ in range(10 * rounds)]
        (hub.agents / "exits.py").write_text("import os\nos._exit(1)")
        (hub.agents / "hangs.py").write_text("import time\ntime.sleep(3600)")
        beside = []
        wait_until(lambda: beside.append(run()) or "hangs.py, line 2" in hub.runner.output)
        yield figure("A thread", quiet, "ms")
        yield figure("A thread, until both files are reported", beside, "ms")
        yield target("The second over the first", median(beside) / median(quiet), at_most=2)
