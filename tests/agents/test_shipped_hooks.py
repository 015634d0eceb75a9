import time

import pytest

from reviewhub import Agent, hooks, llm, tool
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.interface import ModelBusy, Reply
from reviewhub.testing import call, run
from tests.agents.helpers import results, runs


@tool(read_only=True)
def look(at: str = "") -> str:
    return f"saw {at}"


@tool(ask=False)
def change() -> str:
    return "changed"


@tool(read_only=True)
def ponder() -> str:
    return llm("Think") + llm("Think again")


@pytest.fixture
def agent():
    return Agent("a", instructions="Help.", tools=[look, change, ponder])


def costing(tokens, n=None):
    use = {"type": "tool_use", "id": f"c{n}", "name": "look", "input": {}}
    if n is None:
        return Reply([{"type": "text", "text": "done"}], "end_turn", Usage(tokens))
    return Reply([use], "tool_use", Usage(tokens))


def reminders(messages):
    return sum("last turn" in str(message) for message in messages)


def test_the_model_is_told_once_to_wrap_up_and_gets_its_turns_back_with_new_input(agent):
    hooks.turn_limit(agent, 3)
    t = run(agent, "go", model=[call(ponder), "a", "b", call(look), ModelBusy("busy"), "done"])
    assert [reminders(prompt.messages) for prompt in t.prompts] == [0, 0, 0, 0, 1, 1]
    t.send("more", model=[call(look), "done"])
    assert (t.status, reminders(t.state["messages"])) == ("done", 1)


def test_a_model_that_will_not_wrap_up_is_stopped_before_its_call_runs(agent):
    hooks.turn_limit(agent, 2)
    t = run(agent, "go", model=[call(look), call(change)])
    assert (t.status, runs(t, "change")) == ("cancelled", 0)
    assert "limit of 2 turns" in t.error


def test_a_spent_budget_asks_for_as_much_again(agent):
    hooks.token_budget(agent, 100)
    t = run(agent, "go", model=[costing(60, n) for n in range(5)])
    assert len(t.prompts) == 2
    t.pending[0].allow_once()
    assert (len(t.prompts), t.usage.total_tokens) == (4, 240)
    assert t.pending[0].deny("Enough").status == "cancelled"
    assert len(t.prompts) == 4


def test_a_yes_to_more_tokens_outlasts_a_cut_reply_and_a_back_off(agent):
    hooks.token_budget(agent, 100)
    cut = Reply([], "max_tokens", Usage(5))
    t = run(agent, "go", model=[costing(100, 0), cut, ModelBusy("busy"), "done"])
    assert t.pending[0].allow_once().status == "done"


def test_a_budget_can_stop_instead_and_counts_calls_made_by_tools(agent):
    hooks.token_budget(agent, 100, then="stop")
    t = run(agent, "go", model=[call(ponder), costing(100), "never"])
    assert (t.status, len(t.prompts)) == ("cancelled", 2)
    assert "budget is 100" in t.error


def test_a_long_history_is_summarised_once_and_stays_stored(agent):
    hooks.compaction(agent, 1000)
    turns = [costing(10, 0), costing(1000, 1), "Summary", ModelBusy("busy"), costing(10, 2), "done"]
    t = run(agent, "go", model=turns)
    assert [prompt.compact for prompt in t.prompts] == [False, False, True, False, False, False]
    assert t.state["messages"][5]["content"] == [{"type": "compaction", "content": "Summary"}]
    assert (t.status, len(results(t))) == ("done", 3)


def test_a_result_is_reused_until_something_changes_or_time_passes(agent, monkeypatch):
    hooks.result_cache(agent, [look], seconds=60)
    t = run(agent, "go", model=[call(look, at="a"), call(look, at="a"), call(look, at="b"), "done"])
    assert [result["content"] for result in results(t)] == ["saw a", "saw a", "saw b"]
    assert runs(t, "look") == 2
    assert [e.actor.kind for e in t.events if e.action == "call.reused"] == ["hook"]
    t.send("again", model=[call(change), call(look, at="a"), call(look, at="a"), "done"])
    assert runs(t, "look") == 3
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 61)
    assert runs(t.send("later", model=[call(look, at="a"), "done"]), "look") == 4
    assert runs(run(agent, "another thread", model=[call(look, at="a"), "done"]), "look") == 1


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda agent: hooks.turn_limit(agent, 0), "1 or more"),
        (lambda agent: hooks.compaction(1000), "the agent first"),
        (lambda agent: hooks.token_budget(agent, 5, then="pause"), "'ask' or 'stop'"),
        (lambda agent: hooks.result_cache(agent, [change]), "read-only"),
    ],
)
def test_a_mistake_is_named_at_load(agent, mistake, words):
    with pytest.raises(DefinitionError, match=words):
        mistake(agent)
