"""Small LangGraph graphs and a scripted chat model, for any test that hosts one."""

import operator
from typing import Annotated, Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph

from reviewhub.runner.actions import start_thread
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.threads.models import Thread


class Scripted(BaseChatModel):
    """Each turn is text, or a list of (tool, arguments). `seen` has what it was last sent."""

    turns: list[Any]
    seen: list[Any] = []

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.seen[:] = messages
        number = sum(message.type == "ai" for message in messages)
        turn = self.turns[number]
        text, asked = (turn, []) if isinstance(turn, str) else ("", turn)
        calls = [{"id": f"c{number}{n}", "name": t, "args": a} for n, (t, a) in enumerate(asked)]
        usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
        usage["input_token_details"] = {"cache_read": 4}
        message = AIMessage(text, tool_calls=calls, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


class Notes(TypedDict):
    topic: str
    log: Annotated[list, operator.add]


def chain(*nodes, **options):
    """Nodes in a row: functions, or (name, function or graph)."""
    builder = StateGraph(Notes).add_sequence(list(nodes))
    builder.add_edge(START, next(iter(builder.nodes)))
    return builder.compile(**options)


def host(inline, user, graph, input, name="hosted", **options):
    """As `inline.start`, for a compiled graph."""
    inline.catalog.agents[name] = Offered(name, "langgraph", graph, "test.py", "v1", "")
    thread = start_thread(user, name, input, **options)
    inline.run()
    return Thread.objects.get(pk=thread.pk)
