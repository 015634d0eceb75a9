"""Reads for as many turns as its input says, and then may make one call that asks."""

import json
import time

from benchmarks.workload import prose
from reviewhub import Agent, tool
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.interface import Reply

_began = []


@tool(read_only=True)
def read(page: int) -> str:
    return prose()


@tool
def push(page: int) -> float:
    return time.time()


def model(prompt, on_text):
    plan, turn = json.loads(prompt.messages[0]["content"]), len(prompt.messages) // 2
    if not plan["push"]:
        _began[turn:] = [time.perf_counter()]
    if turn >= plan["reads"] + plan["push"]:
        # The last words carry the measurement out.
        said = prompt.messages[-1]["content"][0]["content"] if plan["push"] else json.dumps(_began)
        return Reply([{"type": "text", "text": said if plan["timed"] else "Done."}], "end_turn")
    name = "read" if turn < plan["reads"] else "push"
    use = {"type": "tool_use", "id": f"toolu_{turn:024}", "name": name, "input": {"page": turn}}
    return Reply([{"type": "text", "text": prose()}, use], "tool_use", Usage(500 * turn, 250))


bench = Agent("bench", instructions="Read.", tools=[read, push], model=model, max_turns=2000)
