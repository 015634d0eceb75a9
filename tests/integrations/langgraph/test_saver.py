import pickle
import subprocess
import sys

import pytest
from asgiref.sync import async_to_sync
from langgraph.checkpoint.conformance import checkpointer_test, validate

from reviewhub.integrations.langgraph.models import SavedCheckpoint, SavedValue
from reviewhub.integrations.langgraph.saver import DjangoSaver, address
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
