"""What the trail says of a thread's input, and that no secret argument gets into it that way."""

import json
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool as hosted_tool
from pydantic import SecretStr

from reviewhub import END, START, Agent, Graph, Toolbox, tool, wait_for
from reviewhub.audit.models import AuditEvent
from reviewhub.integrations.toolboxes import calls
from reviewhub.runner.actions import continue_thread, fork_thread, send_signal
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.definitions.loader import TOOLBOX, Offered
from reviewhub.testing import call
from tests.integrations.langgraph.graphs import Scripted, host
from tests.support import pictures

pytestmark = pytest.mark.sqlite


@tool(secret=["password"], ask=False)
def sign_in(user: str, password: str = "") -> str:
    return "in"


def detail(action):
    return json.loads(AuditEvent.objects.filter(action=f"thread.{action}").latest("seq").detail)


def whole_trail():
    return " ".join(AuditEvent.objects.values_list("detail", flat=True))


def test_the_trail_names_the_input_context_and_model(inline, lead):
    agent = Agent("plain", instructions="Help.", model="claude-x")
    given = {"context": {"ticket": "T-1", "api_key": "k-1"}, "secrets": {"token": "t0ken-77"}}
    thread = inline.start(lead, agent, "Use t0ken-77.", ["One.", "Two.", "Three."], **given)
    named = [detail("started")[name] for name in ("input", "context", "model")]
    assert named == [f"Use {MASK}.", {"ticket": "T-1", "api_key": MASK}, "claude-x"]

    continue_thread(lead, thread, [pictures.api_block(pictures.picture())])
    assert detail("continued")["input"][0]["source"]["type"] == "stored"
    inline.run()
    continue_thread(lead, thread, "long " * 9000)
    assert detail("continued")["input"].endswith("41,000 more characters.]")

    host(inline, lead, create_agent(Scripted(turns=["Hi."]), []), "Hello")
    assert (detail("started")["input"], detail("started")["model"]) == ("Hello", None)


class Login(TypedDict):
    password: str
    remember: bool


class Portal:
    """Reaches its tool by a way that no list of tools shows."""

    def enter(self, state):
        sign_in(user="bo", password=state["password"] + wait_for("code"))


def test_values_stay_out_if_a_tool_could_take_one_as_a_secret(inline, lead):
    # The tool takes the value only after a follow-up.
    turns = ["Noted.", call(sign_in, user="bo", password="hunter-1"), "Done."]
    agent = Agent("login", instructions="Help.", tools=[sign_in])
    thread = inline.start(lead, agent, "It is hunter-1", turns, context={"pin": 4711})
    assert (detail("started")["input"], detail("started")["context"]) == (MASK, {"pin": MASK})
    assert "secret argument" in detail("started")["withheld"]
    continue_thread(lead, thread, "Sign in, or try hunter-2")
    inline.run()
    assert inline.status(thread) == "done" and thread.secret_values == [["password", "hunter-1"]]

    graph = Graph("portal", Login).add_node("enter", Portal().enter)
    graph.add_edge(START, "enter").add_edge("enter", END)
    thread = inline.start(lead, graph, {"password": "hunter-3", "remember": True})
    assert detail("started")["input"] == {"password": MASK, "remember": True}
    fork_thread(lead, thread, thread.checkpoints.earliest("pk").pk, {"password": "hunter-4"})
    send_signal(lead, thread, "code", "hunter-5")

    @hosted_tool
    def unlock(code: SecretStr) -> str:
        """Unlock."""

    host(inline, lead, create_agent(Scripted(turns=["Later."]), [unlock]), "hunter-6")
    assert "hunter" not in whole_trail()


def test_a_toolbox_call_is_named_without_its_secrets(inline, program):
    offered = Offered("door", TOOLBOX, Toolbox("door", tools=[sign_in]), "door.py", "v1", "")
    arguments = {"user": "bo", "password": "hunter-1", "pasword": "hunter-2"}
    calls.begin(calls.Client(program, offered, "", "an app"), "sign_in", arguments)
    masked = {"user": "bo", "password": MASK, "pasword": MASK}
    assert detail("started")["input"] == {"tool": "sign_in", "arguments": masked}
    assert detail("started")["context"] == {"client": "an app"}
