"""Agents that call the tools which their input lists, one to a turn."""

from benchmarks.workload import prose
from reviewhub import Agent, Denied, tool
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.interface import Reply


def named(name, **declared):
    def body(what: str) -> str:
        return prose()[:100]

    body.__name__ = name
    return tool(**declared)(body)


TOOLS = [
    *(named(name, read_only=True) for name in ("read", "search")),
    *(named(name, risk="medium") for name in ("send", "book", "note", "fax", "purge", "wipe")),
    named("push", risk="high"),
]


def model(prompt, on_text):
    calls, turn = prompt.messages[0]["content"].split(), len(prompt.messages) // 2
    said, usage = {"type": "text", "text": prose()[:100]}, Usage(900, 100)
    if turn == len(calls):
        return Reply([said], "end_turn", usage)
    name, _, what = calls[turn].partition(":")
    arguments = {"what": what or prose()[:60]}
    use = {"type": "tool_use", "id": f"toolu_{turn:024}", "name": name, "input": arguments}
    return Reply([said, use], "tool_use", usage)


def no_wiping(state, ctx):
    if ctx.call.name == "wipe":
        raise Denied("Nothing is wiped here.")


def agent(name):
    made = Agent(name, instructions="Run errands.", tools=TOOLS, model=model, max_turns=200)
    made.add_hook("before_tool", no_wiping)
    return made


ops, mail, travel, retired, rare = map(agent, ("ops", "mail", "travel", "retired", "rare"))
