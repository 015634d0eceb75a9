def results(thread):
    """Every tool result in an agent's transcript, in order."""
    contents = [m["content"] for m in thread.state["messages"] if isinstance(m["content"], list)]
    return [block for content in contents for block in content if block["type"] == "tool_result"]


def last_words(thread):
    return thread.state["messages"][-1]["content"][0]["text"]


def runs(thread, tool):
    return sum(e.action == "call.started" and e.tool == tool for e in thread.events)
