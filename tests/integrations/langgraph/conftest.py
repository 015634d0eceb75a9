from functools import partial

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool

from tests.integrations.langgraph.graphs import Scripted, host


@pytest.fixture
def start(inline, reviewer):
    return partial(host, inline, reviewer)


class Ops:
    """An agent whose `push` asks and whose `look` does not."""

    def __init__(self):
        self.ran = []
        self.during = lambda service: None

        @tool
        def push(service: str, replicas: int = 1) -> str:
            """Deploy a service."""
            self.ran.append(service)
            self.during(service)
            return f"pushed {service}"

        @tool
        def look(service: str) -> str:
            """Read a service's status."""
            self.ran.append(f"look {service}")
            return "healthy"

        self.push, self.look = push, look

    def agent(self, *turns, mode="batched", review=True, middleware=(), **options):
        self.model = Scripted(turns=list(turns))
        asks = HumanInTheLoopMiddleware({"push": review}, interrupt_mode=mode)
        tools = [self.push, self.look]
        return create_agent(self.model, tools, middleware=[asks, *middleware], **options)

    @property
    def told(self):
        """The results that the model was last sent, in the order of its calls."""
        results = [message for message in self.model.seen if message.type == "tool"]
        return [result.text for result in sorted(results, key=lambda r: r.tool_call_id)]


@pytest.fixture
def ops():
    return Ops()


@pytest.fixture(params=["batched", "per_call"])
def mode(request):
    return request.param
