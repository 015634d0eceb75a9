"""The clerk as a LangChain agent. Its model is a script in this file."""

import os
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tests.chaos.world import World, clerks_turns

world = World(Path(os.environ["CHAOS_OUTSIDE"]), float(os.environ.get("CHAOS_DAWDLE", "0")))


def pay(ref: str, amount: int) -> str:
    """Pay an invoice."""
    return world.act("pay", ref=ref, amount=amount)


def send_email(ref: str) -> str:
    """Tell the customer."""
    return world.act("send_email", ref=ref)


class Script(BaseChatModel):
    @property
    def _llm_type(self):
        return "script"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = clerks_turns(messages[0].text)[sum(each.type == "ai" for each in messages)]
        calls = [{"id": args["ref"], "name": name, "args": args} for name, args in turn]
        reply = AIMessage("" if calls else "All paid.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@wrap_tool_call
async def note_nearing(request, handler):
    """The gate takes its last look at a hosted call after all middleware."""
    world.note("nearing", ref=request.tool_call["args"]["ref"])
    return await handler(request)


hosted = create_agent(
    Script(), [pay, send_email], middleware=[HumanInTheLoopMiddleware({"pay": True}), note_nearing]
)
