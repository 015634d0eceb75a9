"""A tool that hangs until a file appears."""

import time
from pathlib import Path
from typing import TypedDict

from reviewhub import END, START, Graph, tool


class Job(TypedDict):
    until: str


@tool(ask=False)
def hang(until: str) -> None:
    while not Path(until).exists():
        time.sleep(1)


hanger = Graph("hanger", Job)
hanger.add_node("work", lambda state: hang(state["until"]))
hanger.add_edge(START, "work")
hanger.add_edge("work", END)
