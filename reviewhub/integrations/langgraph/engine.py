"""The hub's engine for compiled LangGraph graphs. See `runner.engines.Engine`."""

import re
from typing import Any

from reviewhub.integrations.langgraph import graphs, history_edits
from reviewhub.integrations.langgraph.host import Host
from reviewhub.runtime.basics.actors import RUNNER
from reviewhub.runtime.basics.errors import Denied, Failure, Pause, Stop, describe
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.runtime.execution.engine import Outcome, explain
from reviewhub.runtime.execution.work import Run
from reviewhub.runtime.storage.records import Call, Checkpoint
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

    def run(self, agent: Offered, run: Run) -> Outcome:
        try:
            Host(agent.target, run).to_end()
        except Pause as pause:
            return Outcome("waiting" if pause.for_person else "queued", pause.note, pause.until)
        except (Stop, Denied) as stop:
            run.flush()
            with run.writing():
                history_edits.abandon(run.store, "The thread was stopped.")  # type: ignore[arg-type]
            return Outcome("cancelled", describe(stop), author=stop._by or RUNNER)
        except Failure as failure:
            return Outcome("failed", str(failure))
        except Exception as error:
            run.log_failure("The graph", error)
            return Outcome("failed", _blame(error) + explain(error))
        return Outcome("done")

    def abandon(self, agent: Offered, store: ThreadStore, why: str) -> None:
        history_edits.abandon(store, why)

    def fork(
        self,
        agent: Offered,
        store: ThreadStore,
        source: ThreadStore,
        at: Checkpoint,
        update: Any,
        replace: Any,
    ) -> None:
        history_edits.fork(store, source, agent.target, at, update, replace)

    def edit(
        self, agent: Offered, store: ThreadStore, hold: Call, update: Any, replace: Any
    ) -> None:
        history_edits.edit(store, agent.target, hold, update, replace)


def _blame(error: Exception) -> str:
    """LangGraph adds a note to an error for each task that it leaves, innermost first."""
    names = re.findall(r"During task with name '(.+?)'", "".join(getattr(error, "__notes__", ())))
    return f"The node {'/'.join(reversed(dict.fromkeys(names)))!r} failed: " if names else ""
