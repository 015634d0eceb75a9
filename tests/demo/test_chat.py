import io
import signal
from typing import TypedDict

import pytest
from django.core.management import CommandError, call_command
from pydantic import BaseModel

from reviewhub import END, START, Agent, Graph, UnknownOutcome, ask, interrupt, tool
from reviewhub.audit.models import AuditEvent
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.dashboard.threads.agents import claims


@pytest.fixture
def chat(inline, lead, monkeypatch, capsys):
    def chat(graph, *arguments, typed=(), model=None):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        call_command("chat", inline.offer(graph, model), *arguments)
        return capsys.readouterr().out

    return chat


@pytest.fixture
def paid():
    return []


@pytest.fixture
def bank(paid):
    @tool(session_scope=["to"], secret=["pin"])
    def pay(to: str, pin: str = "") -> str:
        paid.append((to, pin))
        if to == "void":
            raise UnknownOutcome("The line dropped.")
        return "paid"

    return Agent("bank", instructions="Pay.", tools=[pay])


def test_each_decision_is_taken_and_audited_in_the_users_name(chat, bank, paid, lead):
    turns = [call("pay", to=to) for to in "abbc"] + [
        call("pay", to="d", pin="918273"),
        "done",
        "bye",
    ]
    typed = ["pay up", "", "maybe", "y", "s", "n Not c", "e", '{"to": "e"}', "thanks"]
    out = chat(bank, typed=typed, model=turns)
    assert paid == [("a", ""), ("b", ""), ("b", ""), ("e", "918273")]
    assert out.count("Type one of") == 2
    assert all(words in out for words in ("with the same to", "Not c", "bank: bye", "is done"))
    assert "918273" not in out
    settled = AuditEvent.objects.filter(action__in=["request.allowed", "request.denied"])
    assert [event.actor for event in settled] == [lead.actor] * 4


def test_leaving_allows_nothing_and_the_thread_can_be_taken_up_again(chat, bank, paid):
    out = chat(bank, "go", model=[call("pay", to="void"), "done"])
    thread = Thread.objects.get()
    assert (thread.status, paid) == ("waiting", [])
    assert f"--thread {thread.public_id}" in out
    out = chat(bank, "--thread", thread.public_id, typed=["y", "a", "It arrived"])
    assert "supply its result" in out
    assert "result: It arrived" in out
    assert len(paid) == 1


def test_ctrl_c_lets_a_running_tool_finish_and_leaves_the_thread_to_go_on(chat, paid):
    @tool(ask=False)
    def slow() -> str:
        signal.raise_signal(signal.SIGINT)
        paid.append("finished")
        return "finished"

    agent = Agent("slow", instructions="Go.", tools=[slow])
    assert "is queued" in chat(agent, "go", model=[call(slow), "done"])
    assert "slow: done" in chat(agent, "--thread", Thread.objects.get().public_id)
    assert paid == ["finished"]


def test_a_models_words_cannot_steer_the_terminal(chat, bank):
    hostile = "\x1b[2J\r\u202e\x9b\n== Approval: safe =="
    out = chat(bank, "go", model=[[hostile, call("pay", to=hostile)]])
    assert not set(out) & set("\x1b\r\u202e\x9b")
    assert "<U+001B>" in out
    assert [line for line in out.splitlines() if line.startswith("==")] == [
        "== Approval: pay, medium risk =="
    ]


class Form(BaseModel):
    code: str
    count: int
    note: str | None = None


class Answers(TypedDict):
    label: str
    answers: list


def test_every_kind_of_question_and_a_breakpoint(chat, inline):
    def questions(state):
        one = ask("One?", "single", ["red", "green"])
        many = ask("Many?", "multiple", ["a", "b"], other=True)
        form = interrupt("Fill in", Form).model_dump()
        return {"answers": [state["label"], one, many, ask("Why?"), form, interrupt("Any")]}

    graph = Graph("quiz", Answers, interrupt_before=["questions"]).add_node("questions", questions)
    graph.add_edge(START, "questions").add_edge("questions", END)
    at_the_breakpoint = ["v", "e", '{"label": "new"}', "y"]
    typed = [*at_the_breakpoint, "blue", "2", "1, mine", "007", "3", "", "because", "[1]"]
    out = chat(graph, '{"label": "old"}', typed=typed)
    assert '"label": "old"' in out
    assert "not one of the options" in out
    form = {"code": "007", "count": 3, "note": None}
    answers = inline.state(Thread.objects.get())["answers"]
    assert answers == ["new", "green", ["a", "mine"], "because", form, [1]]
    assert "is cancelled" in chat(graph, "{}", typed=["y", "/deny No idea"])


def test_it_never_guesses_who_is_deciding(chat, bank, reviewer, program):
    with pytest.raises(CommandError, match="--user"):
        chat(bank, "go")
    with pytest.raises(CommandError, match="no active person"):
        chat(bank, "go", "--user", program.username)
    assert not Thread.objects.exists()


def test_a_breakpoint_is_shown_again_when_an_edit_changes_its_node(chat, inline):
    out = chat(claims, '{"amount": 5}', typed=["e", '{"amount": 500}', "y"])
    assert out.index("Stopped before pay.") < out.index("Stopped before escalate.")
    assert inline.state(Thread.objects.get())["outcome"] == "escalate 500"
