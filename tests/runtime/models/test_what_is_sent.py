"""What the model gets may differ from what is stored: through hooks, or because it is too long."""

from typing import TypedDict

import pytest

from reviewhub import Agent, Document, hooks, llm, tool
from reviewhub.runtime.execution.outgoing import as_sent
from reviewhub.runtime.models.interface import Reply
from reviewhub.testing import run
from tests.agents.helpers import results
from tests.runtime.conftest import line
from tests.support.anthropic_server import Failure, Turn, overloaded, summary, think, use
from tests.support.pictures import PDF


class State(TypedDict, total=False):
    answer: str


@tool(read_only=True)
def read(size: int = 0) -> str:
    return f"card 4111 {'x' * size} the end"


@tool
def pay() -> str:
    return "x" * 300_000


def agent(**options):
    return Agent("a", instructions="Help.", tools=[read, pay], **options)


def reading(size=0):
    return [think("hm"), use("read", size=size)]


def thoughts(server):
    return [str(request["messages"]).count("'type': 'thinking'") for request in server.requests]


def redact(state, ctx):
    for message in ctx.call.messages:
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block["type"] == "tool_result":
                block["content"] = block["content"].replace("4111", "****")


def test_a_hook_changes_what_is_sent_and_a_steady_change_keeps_the_thinking(play, server):
    helper = agent().add_hook("before_model", redact)
    helper.add_hook(
        "before_model", lambda _, ctx: setattr(ctx.call, "system", f"{ctx.call.system} Be brief.")
    )
    t = play(helper, reading(), overloaded(), reading(), "done", "again").send("more")
    assert "card 4111" not in str(server.requests) and "card 4111" in results(t)[0]["content"]
    assert {request["system"] for request in server.requests} == {"Help. Be brief."}
    assert thoughts(server) == [0, 1, 1, 2, 2]
    last = [each for each in t._store.own_calls() if each.kind == "model"][-1]
    assert as_sent(last, t.state["messages"][:-1], "Help.", str) == (
        t.prompts[-1].messages,
        "Help. Be brief.",
    )


@pytest.mark.parametrize("part", ["system", "messages"])
def test_a_change_to_the_past_drops_the_thinking_so_far_and_so_does_its_end(play, server, part):
    def once(state, ctx):
        if ctx.turn == 2 and part == "system":
            ctx.call.system = "Hurry."
        elif ctx.turn == 2:
            ctx.call.messages = ctx.call.messages[1:]

    t = play(agent().add_hook("before_model", once), *[reading()] * 4, "done")
    assert (t.status, thoughts(server)) == ("done", [0, 0, 0, 1, 2])
    assert str(t.state["messages"]).count("'type': 'thinking'") == 4


def test_a_reminder_is_added_once_and_stays_in(play, server):
    helper = agent().add_hook("before_model", redact)
    helper.add_hook(
        "before_model", lambda _, ctx: ctx.remind("Be kind.") if ctx.turn == 2 else None
    )
    t = play(helper, reading(), overloaded(), reading(), "done")
    reminder = {"type": "text", "text": "<system-reminder>\nBe kind.\n</system-reminder>"}
    assert [request["messages"][2]["content"][1:] for request in server.requests[1:]] == [
        [reminder]
    ] * 3
    assert (t.status, thoughts(server)[-1]) == ("done", 2)


def test_a_summary_is_made_from_what_earlier_hooks_let_through(play, server):
    helper = agent().add_hook("before_model", redact)
    hooks.compaction(helper, 1)
    assert play(helper, reading(), summary("So far"), "done").status == "done"
    assert "card 4111" not in str(server.requests)
    assert server.requests[-1]["messages"][0]["content"][0]["content"] == "So far"


def test_hooks_change_and_remind_llm_too():
    def change(state, ctx):
        ctx.remind("Be kind.")
        ctx.call.system = "Translate."
        ctx.call.arguments["prompt"] = "Changed"

    graph = line(State, a=lambda _: {"answer": llm("Hello")}).add_hook("before_model", change)
    (prompt,) = run(graph, {}, model=["Hi"]).prompts
    assert (prompt.system, prompt.messages[0]["content"]) == ("Translate.", "Changed")
    assert "Be kind." in prompt.messages[1]["content"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda ctx: ctx.call.messages.append("Hi"), "a role and content"),
        (lambda ctx: ctx.call.messages.clear(), "nothing to send"),
        (lambda ctx: setattr(ctx.call, "system", ["Hi"]), "must be text"),
        (lambda ctx: ctx.remind(" "), "not blank"),
    ],
)
def test_a_hooks_mistake_is_put_down_to_it(mistake, words):
    t = run(agent().add_hook("before_model", lambda _, ctx: mistake(ctx)), "go")
    assert ("before_model hook" in t.error, words in t.error, t.prompts) == (True, True, [])


def test_thinking_that_the_api_refuses_is_dropped_for_good(server, claude):
    t = run(
        agent(),
        "go",
        model=[
            Reply([think("hm") | {"signature": "old"}, {"type": "text", "text": "Hi"}], "end_turn")
        ],
    )
    server.reset([reading(), "done"])
    assert t.send("more", model=claude).status == "done"
    assert (len(server.refused), thoughts(server)) == (1, [0, 1])


def test_a_long_result_is_stored_whole_and_sent_with_its_middle_cut(play, server):
    t = play(agent(), reading(1_500_000), [think("so"), use("pay")], "done")
    assert t.pending[0].allow_once(note="Only this once").status == "done"
    assert len(results(t)[0]["content"]) > 1_500_000
    first, second = (m["content"][0]["content"] for m in server.requests[-1]["messages"][2::2])
    assert (first[:9], first[-7:], "Cut here: 1,300,018" in first) == ("card 4111", "the end", True)
    assert "Only this once" in second
    assert (server.refused, thoughts(server)) == ([], [0, 1, 2])


def test_results_that_are_too_long_together_are_cut_further_and_later_ones_are_not(play, server):
    five = [think("hm"), *(use("read", size=150_000) for _ in range(5))]
    t = play(agent(), five, overloaded(), reading(120_000), "done", "again")
    assert (t.send("more").status, len(server.refused)) == ("done", 1)
    assert "Cut here" not in str(server.requests[-1]["messages"][4])
    assert thoughts(server) == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("way_on", ["retry", "send"])
def test_a_thread_that_is_stuck_on_a_long_result_goes_on(play, server, way_on):
    t = play(agent(max_result_characters=10**7), reading(300_000), reading(), Failure(400))
    t._graph, server.script = agent(), [reading(1_500_000), Failure(400), "done"]
    t.retry()
    assert (t.retry() if way_on == "retry" else t.send("Well?")).status == "done"
    assert server.refused == []


def test_a_conversation_of_many_short_turns_loses_its_oldest_and_keeps_its_task(play, server):
    t = play(agent(), *[reading(900)] * 12, "done", reading(), "again", input="The task")
    server.window = 6000
    assert t.send("The next task").status == "done"
    sent = str(server.requests[-1]["messages"])
    assert all(words in sent for words in ("The task", "The next task", "turns are left out"))
    assert len(results(t)) == 13


def test_long_input_and_files_are_cut_when_the_api_refuses_them(play, server):
    given = ["x" * 900_000, Document(PDF + b" " * 2_000_000, "application/pdf")]
    assert play(agent(), "done", input=given).status == "done"
    assert all(words in str(server.requests[0]) for words in ("Cut here", "file is left out"))


def test_what_cannot_be_made_to_fit_fails_with_the_apis_words(play):
    assert "too long" in play(Agent("a", instructions="x" * 600_000)).error
    assert "too long" in play(line(State, a=lambda _: llm("x" * 600_000)), input={}).error


def test_compaction_gets_past_a_transcript_that_is_too_long(play, server):
    helper = agent()
    hooks.compaction(helper, 1)
    t = play(helper, [use("read", size=190_000)] * 3, summary("So far"), "done")
    assert (t.status, len(server.requests[-1]["messages"])) == ("done", 2)


@pytest.mark.parametrize(
    "nothing",
    [
        Turn({"type": "compaction", "content": None}, "compaction"),
        Turn([], "max_tokens"),
        Turn([], "refusal"),
        Turn("Not a summary"),
        Failure(400, "invalid_request_error", "compaction is not supported"),
    ],
)
def test_a_compaction_with_no_summary_leaves_the_transcript_as_it_is(play, server, nothing):
    helper = agent()
    hooks.compaction(helper, 1)
    t = play(helper, reading(), nothing, "done")
    assert (t.status, len(t.state["messages"]), thoughts(server)[-1]) == ("done", 4, 1)
