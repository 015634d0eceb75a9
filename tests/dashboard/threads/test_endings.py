"""How a thread's end reads: its result, a failed model call, and a fork from there."""

import pytest
from langgraph.func import entrypoint
from langgraph.graph import StateGraph

from reviewhub import START, Agent, Graph, tool
from reviewhub.runner import actions
from reviewhub.runtime.models.interface import ModelError
from reviewhub.testing import call
from reviewhub.threads import history
from reviewhub.threads.compare import compare
from tests.dashboard.threads import agents
from tests.dashboard.threads.conftest import words
from tests.integrations.langgraph.graphs import host


@pytest.fixture(params=["native", "hosted"])
def written(request, inline, lead):
    """A finished graph whose last node writes nothing."""
    hosted = request.param == "hosted"
    graph = StateGraph(agents.Letter) if hosted else Graph("writer", agents.Letter)
    graph.add_node("count", lambda state: {"copies": 3})
    graph.add_node("write", lambda state: {"summary": f"# On {state['draft']}\n\n<img src=x>"})
    graph.add_node("post", lambda state: None)
    graph.add_edge(START, "count").add_edge("count", "write").add_edge("write", "post")
    if hosted:
        return host(inline, lead, graph.compile(), {"draft": "tea"})
    return inline.start(lead, graph, {"draft": "tea"})


def test_a_graphs_result_is_readable_at_its_end_and_in_compare(as_lead, inline, lead, written):
    url = f"/threads/{written.public_id}/"
    for page in ("", f"news/?after={written.tip}"):
        html = as_lead.get(url + page).content.decode()
        assert "<h1>On tea</h1>" in html
        assert "<img src=x" not in html
    first = history.checkpoints_after(written, 0, limit=2)[-1]
    fork = actions.fork_thread(lead, written, first.pk, replace={"draft": "milk"})
    assert compare(written, fork)["b"]["result"] is None
    inline.run()
    fork.refresh_from_db()
    for side in "ab":  # the draft that the lead replaced is no part of the fork's result
        assert list(compare(written, fork)[side]["result"]) == ["summary", "copies"]
    text = words(as_lead.get(f"{url}compare/{fork.public_id}/"))
    assert "Result summary On tea <img src=x> copies 3 3 summary On milk" in text


def test_an_entrypoints_result_is_what_it_returned(as_lead, inline, lead):
    thread = host(inline, lead, entrypoint()(lambda given: {"total": given["n"] * 2}), {"n": 21})
    assert "Result The whole state total 42" in words(as_lead.get(f"/threads/{thread.public_id}/"))
    assert thread.title == "n: 21"


def test_forking_at_the_end_says_that_nothing_follows(as_lead, inline, lead, written):
    def offer(checkpoint):
        return words(as_lead.get(f"/threads/{written.public_id}/timeline/{checkpoint}/fork/"))

    assert "Nothing follows this checkpoint" in offer(written.tip)
    assert "Nothing follows" not in offer(history.checkpoint_of(written, written.tip).base)
    fork = actions.fork_thread(lead, written, written.tip)
    inline.run()
    assert "so nothing ran" in words(as_lead.get(f"/threads/{fork.public_id}/"))
    assert "so nothing ran" not in words(as_lead.get(f"/threads/{written.public_id}/"))


def test_a_failed_turn_shows_what_was_sent_with_what_a_hook_added(as_lead, inline, lead):
    def remind(state, ctx):
        return {"messages": [{"role": "user", "content": "Be brief."}]}

    agent = Agent("a", instructions="Deploy with care.", tools=[agents.look])
    agent.add_hook("before_model", remind)
    script = [call("look", service="web"), ModelError("Too long.")]
    thread = inline.start(lead, agent, "Go", script)
    url, prompt = f"/threads/{thread.public_id}/", inline.prompts[-1]
    assert prompt.messages[-1]["content"] == "Be brief."
    for page, name in (("", "sent"), ("timeline/", "sent_next")):
        response = as_lead.get(url + page)
        (sent,) = response.context[name]
        assert (sent.messages.value, sent.tools) == (prompt.messages, prompt.tools)
        assert "in the call that failed" in words(response)
        assert "System prompt Deploy with care." in words(response)
    actions.continue_thread(lead, thread, "Never mind")
    (sent,) = as_lead.get(f"{url}timeline/").context["sent"]
    assert sent.messages.value == prompt.messages


def test_a_failed_call_in_a_node_or_a_sub_agent_shows_its_own_prompt(as_lead, inline, lead):
    thread = inline.start(lead, agents.letter, {"draft": "Dear all"}, [ModelError("No.")])
    text = words(as_lead.get(f"/threads/{thread}/"))
    assert "Messages User Summarize: Dear all" in text
    assert "Not started" not in text
    inline.scripts["checker"] = [ModelError("No.")]
    thread = inline.start(lead, agents.deployer, "Go", [call("delegate", task="Check db"), "Done"])
    pages = (f"timeline/{each.pk}/" for each in history.checkpoints_of(thread, limit=9))
    texts = [words(as_lead.get(f"/threads/{thread}/{page}")) for page in ("", *pages)]
    assert any("that failed" in text and "System prompt Check things." in text for text in texts)


def test_what_was_sent_shows_a_hooks_changes_and_a_cut(as_lead, inline, lead, transactional_db):
    def rephrase(state, ctx):
        ctx.call.system = "Be brief."
        ctx.call.messages[0]["content"] = "Proceed"

    @tool(read_only=True)
    def log() -> str:
        return "line " * 200

    agent = Agent("a", instructions="Deploy.", tools=[log], max_result_characters=40)
    agent.add_hook("before_model", rephrase)
    thread = inline.start(lead, agent, "Go", [call(log), "Done"])
    (sent,) = as_lead.get(f"/threads/{thread}/timeline/").context["sent"]
    assert (sent.system, sent.messages.value) == ("Be brief.", inline.prompts[-1].messages)
    assert "Cut here" in str(sent.messages.value)
    assert sent.messages.value[0]["content"] == "Proceed"
