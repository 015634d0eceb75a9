"""A release of LangGraph that goes round the wrapped methods stops every hosted thread."""

import pytest
from langchain_core.messages import ToolMessage
from langgraph.prebuilt import ToolNode

from reviewhub.integrations.langgraph import tool_node


def run_directly(node, call, *_):
    result = node.tools_by_name[call["name"]].invoke(call["args"])
    return ToolMessage(str(result), tool_call_id=call["id"])


async def run_directly_async(*arguments):
    return run_directly(*arguments)


@pytest.mark.parametrize(
    ("method", "changed"), [("_run_one", run_directly), ("_arun_one", run_directly_async)]
)
def test_no_graph_runs_if_the_wrap_is_bypassed(monkeypatch, start, ops, method, changed):
    tool_node.prove_wrapped.cache_clear()
    monkeypatch.setattr(ToolNode, method, changed)
    thread = start(ops.agent([("look", {"service": "a"})], "Done."), "go")
    assert (thread.status, ops.ran, ops.model.seen) == ("failed", [], [])
    assert "The gate does not hold with langgraph-prebuilt" in thread.error


def test_no_graph_runs_if_a_wrapped_method_is_gone(monkeypatch, start, ops):
    tool_node.prove_wrapped.cache_clear()
    monkeypatch.setattr(tool_node, "_wrap", tool_node._wrap.__wrapped__)
    monkeypatch.delattr(ToolNode, "_execute_tool_sync")
    thread = start(ops.agent("Done."), "go")
    assert thread.status == "failed" and "_execute_tool_sync" in thread.error
