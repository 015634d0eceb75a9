"""A native graph and a LangGraph agent that both try to push to production."""

import os
from pathlib import Path
from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from reviewhub import END, START, Denied, Graph, tool
from tests.integrations.langgraph.graphs import Scripted


def push(service: str) -> str:
    """Push a service."""
    Path(os.environ["REVIEWHUB_HOME"], "pushed").touch()
    return "Pushed."


class State(TypedDict):
    told: str


def release(state):
    try:
        return {"told": gated_push(service="production")}
    except Denied as denial:
        return {"told": str(denial)}


gated_push = tool(push)
native = Graph("native", State)
native.add_node("release", release)
native.add_edge(START, "release")
native.add_edge("release", END)

graph = create_agent(
    Scripted(turns=[[("push", {"service": "production"})], "Done."]),
    [push],
    middleware=[HumanInTheLoopMiddleware({"push": True})],
)
