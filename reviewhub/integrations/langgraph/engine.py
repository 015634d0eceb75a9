"""The hub's engine for compiled LangGraph graphs. See `runner.engines.Engine`."""

import re
from typing import Any, cast

from reviewhub.integrations.langgraph import graphs, history_edits
from reviewhub.integrations.langgraph.host import Host
from reviewhub.runtime.basics.errors import Denied, Stop
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.execution.endings import ENDINGS, outcome_of
from reviewhub.runtime.execution.work import ThreadWork
from reviewhub.runtime.storage.records import Outcome
from reviewhub.threads.store import ThreadStore


class LangGraph:
    def takes_text(self, agent: Offered) -> bool:
        return graphs.is_chat(agent.target) and [*self.input_fields(agent)] == ["messages"]

    def input_fields(self, agent: Offered) -> dict[str, Any]:
        return graphs.schema_of(agent.target, input_only=True).types

    def outline(self, agent: Offered) -> dict[str, Any]:
        return graphs.outline(agent.target, agent.name)

    def start(self, agent: Offered, store: ThreadStore, input: Any) -> None:
        history_edits.start(store, agent.target, input)

    def run(self, graph: graphs.Graph, work: ThreadWork) -> Outcome:
        try:
            Host(graph, work).to_end()
        except ENDINGS as ending:
            if isinstance(ending, Stop | Denied):
                work.flush()
                with work.transaction():
                    history_edits.abandon(cast(ThreadStore, work.store), "The thread was stopped.")
            work.origin(ending).node = _failed_node(ending)
            return outcome_of(work, ending)
        return Outcome("done")

    def abandon(self, store: ThreadStore, graph: graphs.Graph, why: str) -> None:
        history_edits.abandon(store, why)

    fork = staticmethod(history_edits.fork)
    edit = staticmethod(history_edits.edit)


def _failed_node(error: BaseException) -> str:
    """LangGraph adds a note to an error for each task that it leaves, innermost first."""
    names = re.findall(r"During task with name '(.+?)'", "".join(getattr(error, "__notes__", ())))
    return "/".join(reversed(dict.fromkeys(names)))
