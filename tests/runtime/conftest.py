import pytest

from reviewhub import END, START, Graph, tool


@pytest.fixture
def runs():
    """Every entry into a tool's body, in order."""
    return []


@pytest.fixture
def push(runs):
    @tool
    def push(service: str, replicas: int = 1) -> str:
        """Push a config."""
        runs.append((service, replicas))
        return f"pushed {service}"

    return push


def line(State, *, name="line", retry=None, options=None, **nodes):
    """A graph that runs these nodes one after another."""
    graph = Graph(name, State, **(options or {}))
    last = START
    for node, fn in nodes.items():
        graph.add_node(node, fn, retry=retry).add_edge(last, node)
        last = node
    return graph.add_edge(last, END)


def results(thread):
    """The tool results in an agent's transcript."""
    contents = [m["content"] for m in thread.state["messages"] if isinstance(m["content"], list)]
    return [block for content in contents for block in content if block["type"] == "tool_result"]
