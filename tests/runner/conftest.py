import pytest

from reviewhub import Agent
from reviewhub.testing import call
from tests.runtime.conftest import push, runs  # noqa: F401
from tests.support.inline import inline  # noqa: F401

ONE_PUSH = [call("push", service="api"), "done"]


def ops(*tools, **options):
    return Agent("ops", instructions="Help.", tools=tools, **options)


def told(inline, thread):  # noqa: F811
    """The text of each tool result in a thread's transcript."""
    lists = [m["content"] for m in inline.state(thread)["messages"] if type(m["content"]) is list]
    return [b["content"] for blocks in lists for b in blocks if b["type"] == "tool_result"]


@pytest.fixture
def waiting(inline, reviewer, push):  # noqa: F811
    """A thread that waits on one push."""
    return inline.start(reviewer, ops(push), "deploy", model=ONE_PUSH)
