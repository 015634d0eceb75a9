import pickle
import subprocess
import sys

import pytest
from asgiref.sync import async_to_sync
from langchain_core.messages import AIMessage
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.graph import START, MessagesState, StateGraph

from reviewhub.integrations.langgraph.models import (
    SavedCheckpoint,
    SavedPiece,
    SavedValue,
    SavedWrite,
)
from reviewhub.integrations.langgraph.saver import DjangoSaver, address
from reviewhub.runner.actions import continue_thread, fork_thread
from tests.integrations.langgraph.graphs import chain
from tests.support.processes import ROOT, clean_environment


def test_it_passes_all_81_conformance_tests(db):
    @checkpointer_test(name="ReviewHub")
    async def saver():
        yield DjangoSaver()

    results = async_to_sync(validate)(saver).results.values()
    assert [failure for result in results for failure in result.failures or ()] == []
    assert sum(result.tests_passed for result in results) == 81


def test_it_neither_writes_nor_reads_a_pickle(db):
    class Odd:
        pass

    saver = DjangoSaver()
    config = address("t", "", "1")
    with pytest.raises(TypeError, match="not msgpack serializable"):
        saver.put_writes(config, [("log", Odd())], "task")
    row = {"thread_id": "t", "checkpoint_id": "1", "data": pickle.dumps([{}, {}])}
    SavedCheckpoint.objects.create(**row, encoding="pickle")
    with pytest.raises(NotImplementedError, match="pickle"):
        saver.get_tuple(config)


def test_keeping_the_latest_drops_the_values_that_only_older_checkpoints_held(start):
    thread = start(chain(("a", lambda s: {"log": [1]}), ("b", lambda s: {"log": [2]})), {"log": []})
    saver = DjangoSaver()
    saver.prune([thread.public_id])
    assert sorted(SavedValue.objects.values_list("channel", flat=True)) == ["log"]
    assert saver.get(address(thread.public_id))["channel_values"] == {"log": [1, 2]}


def test_a_hub_with_no_such_graph_never_imports_langgraph(tmp_path):
    code = (
        "import sys, django; django.setup(); import reviewhub.urls;"
        "from reviewhub.runner.catalog import catalog; assert catalog().agents;"
        "print([name for name in sys.modules if name.startswith(('langgraph', 'langchain'))])"
    )
    env = {"DJANGO_SETTINGS_MODULE": "reviewhub.settings", "REVIEWHUB_HOME": str(tmp_path)}
    command = [sys.executable, "-c", code]
    output = subprocess.check_output(command, cwd=ROOT, env=clean_environment() | env, text=True)
    assert output.strip() == "[]"


def chat(how):
    def reply(state):
        return {"messages": [AIMessage(f"Reply number {len(state['messages'])}. {'x' * 500}")]}

    def one_node(node):
        return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile()

    inner = one_node(reply)
    return {"plain": inner, "mounted": one_node(inner)}.get(how) or one_node(
        lambda state: inner.invoke(state)
    )


@pytest.mark.parametrize("how", ["plain", "mounted", "invoked"])
def test_each_message_is_stored_once(inline, start, lead, how):
    thread = start(chat(how), "Hello.")
    for _ in range(3):
        continue_thread(lead, thread, "More.")
        inline.run()
    tables = (SavedCheckpoint, SavedValue, SavedWrite, SavedPiece)
    stored = b"".join(bytes(row.data) for table in tables for row in table.objects.all())
    shown = "".join(thread.checkpoints.values_list("change", flat=True))
    assert stored.count(b"Reply number 3.") == 1
    assert shown.count("Reply number 3.") == (1 if how == "plain" else 2)

    thread.refresh_from_db()
    fork = fork_thread(lead, thread, thread.head)
    DjangoSaver().delete_thread(thread.public_id)
    messages = DjangoSaver().get(address(fork.public_id))["channel_values"]["messages"]
    assert [each.text[:15] for each in messages[-2:]] == ["More.", "Reply number 7."]


def test_pruning_drops_the_pieces_that_nothing_uses(start):
    old, new = "old " * 20, "new " * 20
    thread = start(chain(("a", lambda s: {"topic": [old]}), ("b", lambda s: {"topic": [new]})), {})
    DjangoSaver().prune([thread.public_id])
    assert [new.encode() in bytes(each.data) for each in SavedPiece.objects.all()] == [True]
