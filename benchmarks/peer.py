"""LangGraph's side, with its official PostgreSQL saver."""

import operator
import secrets
import time
from contextlib import contextmanager
from typing import Annotated, TypedDict

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import _messages_delta_reducer
from langgraph.types import Command
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from benchmarks.workload import prose
from tests.support.postgres import execute

_began = []
_pushed = []


@tool
def read(page: int) -> str:
    """Read a page."""
    return prose()


@tool
def push(page: int) -> str:
    """Push a page."""
    _pushed.append(time.perf_counter())
    return "pushed"


class Instant(BaseChatModel):
    _llm_type = "instant"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        (reads, pushes), turn = map(int, messages[0].content.split()), len(messages) // 2
        _began[turn:] = [time.perf_counter()]
        name = "read" if turn < reads else "push"
        calls = [{"id": f"toolu_{turn:024}", "name": name, "args": {"page": turn}}]
        reply = (
            AIMessage(prose(), tool_calls=calls) if turn < reads + pushes else AIMessage("Done.")
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


# Rare snapshots make steps quicker and the tables smaller. The default makes a resume quicker.
RARELY = 10_000


class DeltaState(AgentState):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer, snapshot_frequency=RARELY)]


class ResumableState(AgentState):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


class BareState(TypedDict):
    messages: Annotated[
        list, DeltaChannel(lambda old, writes: sum(writes, old), snapshot_frequency=RARELY)
    ]


class BareDefaultState(TypedDict):
    messages: Annotated[list, operator.add]


@contextmanager
def saving(server):
    """A saver on a database of its own, and that database's URL."""
    name = f"peer_{secrets.token_hex(4)}"
    execute(server.url(), f"CREATE DATABASE {name}")
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    with ConnectionPool(server.url(name), min_size=4, max_size=20, kwargs=options) as pool:
        PostgresSaver(pool).setup()
        yield pool, server.url(name)
    execute(server.url(), f"DROP DATABASE {name} WITH (FORCE)")


class Peer:
    """`delta` is its best durable set-up: DeltaChannel and durability="sync"."""

    def __init__(self, pool, *, delta, asks=False):
        self.saver = PostgresSaver(pool)
        self.delta = delta
        self.options = {"durability": "sync"} if delta else {}
        self.agent = create_agent(
            Instant(),
            [read, push],
            state_schema=(ResumableState if asks else DeltaState) if delta else None,
            middleware=[HumanInTheLoopMiddleware({"push": True})] if asks else [],
            checkpointer=self.saver,
        )

    def _start(self, reads, pushes):
        config = _new_thread()
        self.agent.invoke({"messages": [("user", f"{reads} {pushes}")]}, config, **self.options)
        return config

    def _allow(self, config):
        allowed = Command(resume={"decisions": [{"type": "approve"}]})
        assert self.agent.invoke(allowed, config, **self.options)["messages"][-1].content == "Done."

    def read_for(self, turns):
        self._start(turns, 0)
        return [*_began[:-1], time.perf_counter()]  # by default, its writes lag behind the run

    def bare_read_for(self, turns):
        began = []

        def model(state):
            began.append(time.perf_counter())
            return {"messages": [{"role": "assistant", "content": prose()}]}

        graph = StateGraph(BareState if self.delta else BareDefaultState)
        graph.add_node("model", model).add_edge(START, "model").add_edge("tools", "model")
        graph.add_node("tools", lambda _: {"messages": [{"role": "user", "content": prose()}]})
        graph.add_conditional_edges("model", lambda _: "tools" if len(began) <= turns else END)
        graph.compile(self.saver).invoke({"messages": []}, _new_thread(), **self.options)
        return [*began[:-1], time.perf_counter()]

    def resume(self, messages):
        config = self._start(messages // 2 - 1, 1)
        began = time.perf_counter()
        self._allow(config)
        return _pushed[-1] - began

    def cycle(self):
        self._allow(self._start(0, 1))

    def park(self, count):
        for _ in range(count):
            self._start(0, 1)

    def oldest_pending(self, count):
        """No index says which threads wait, so it reads every thread's newest checkpoint."""
        began, newest = time.perf_counter(), {}
        for saved in self.saver.list(None):
            newest.setdefault(saved.config["configurable"]["thread_id"], saved)
        waiting = [
            saved
            for saved in newest.values()
            if any(channel == "__interrupt__" for _, channel, _ in saved.pending_writes)
        ]
        assert len(sorted(waiting, key=lambda saved: saved.checkpoint["ts"])[:count]) == count
        return time.perf_counter() - began


def _new_thread():
    return {"configurable": {"thread_id": secrets.token_hex(8)}, "recursion_limit": 10_000}
