"""Disk taken by a hosted LangGraph chat of 200 turns, over one of 20"""

from benchmarks.disk import size
from benchmarks.report import figure, target
from benchmarks.workload import prose
from tests.support.hub import Hub

CHAT = """
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks.workload import prose

builder = StateGraph(MessagesState).add_node("reply", lambda _: {"messages": [AIMessage(prose())]})
chat = builder.add_edge(START, "reply").compile()
"""


def measure(server, rounds):
    megabytes = {}
    with Hub({"chat.py": CHAT}, database=server.url()) as hub:
        api = hub.start().add_user("ann").api

        def chat(turns):
            thread = api.start("chat", prose())
            for turn in range(turns):
                if turn:
                    api.ok("POST", f"/threads/{thread}/messages", {"input": prose()})
                assert api.ok("GET", f"/threads/{thread}", wait=60)["status"] == "done"

        chat(1)  # which makes each table's first page
        for turns in (20, 200):
            before = size(hub.database_url)
            chat(turns)
            megabytes[turns] = (size(hub.database_url) - before) / 1e6
            yield figure(f"{turns} turns", [megabytes[turns]], "MB")
    yield target("Ten times the turns", megabytes[200] / megabytes[20], at_most=15)
