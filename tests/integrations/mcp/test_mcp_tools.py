import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from reviewhub import Agent
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.testing import call, run
from tests.agents.helpers import results
from tests.support.pictures import api_block, picture
from tests.support.processes import ROOT
from tests.support.waiting import free_port, wait_until

pytest.importorskip("mcp")

from reviewhub.integrations.mcp import connection, mcp_tools

SCRIPT = Path(__file__).with_name("server.py")


class Server:
    def __init__(self, transport, folder):
        self.log, self.process, self.port = folder / "runs", None, None
        self.address, self.settings = [sys.executable, SCRIPT, self.log], {"env": {"TOKEN": "t"}}
        if transport == "http":
            self.port, self.settings = free_port(), {"headers": {"x-token": "t"}}
            self.address = f"http://127.0.0.1:{self.port}/mcp"
        self.revive()
        self.trusted = self.tools(trusted=True)

    def tools(self, **options):
        return mcp_tools(self.address, **self.settings, **options)

    def revive(self):
        if self.port and not self.listening():
            self.stop()
            command = [sys.executable, SCRIPT, self.log, str(self.port)]
            self.process = subprocess.Popen(command, env={"PATH": os.defpath})
            wait_until(self.listening)

    def listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def runs(self):
        return self.log.read_text("utf-8").splitlines()

    def run(self, *turns, tools=None):
        agent = Agent("bank", instructions="Help.", tools=tools or self.trusted)
        return run(agent, "go", model=[*turns, "done"])

    def look(self):
        return json.loads(results(self.run(call("look")))[0]["content"])


@pytest.fixture(scope="module", params=["stdio", "http"])
def shared(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HUB_SECRET", "hidden")
        server = Server(request.param, tmp_path_factory.mktemp("mcp"))
        yield server
        connection.close_all()
        server.stop()


@pytest.fixture
def server(shared):
    shared.revive()
    shared.log.write_text("")
    return shared


def test_a_call_waits_for_a_yes_and_a_denied_one_never_reaches_the_server(server):
    t = server.run([call("bank_pay", to="安娜"), call("bank_pay", to="bo"), call("bank_pay", to=7)])
    assert [(card.risk, card.arguments["then"]) for card in t.pending] == [("high", "return")] * 2
    assert server.runs() == []
    t.pending[0].allow_once()
    t.pending[0].deny("No")
    assert server.runs() == ["安娜"]
    paid, denied, invalid = results(t)
    assert (paid["content"], denied["is_error"], invalid["is_error"]) == ("Paid 安娜", True, True)


def test_annotations_are_believed_only_for_a_trusted_server(server):
    turn = [call("look"), call("draw")]
    assert [(card.tool, card.risk) for card in server.run(turn).pending] == [("draw", "medium")]
    untrusted = server.run(turn, tools=server.tools())
    assert [(card.tool, card.risk) for card in untrusted.pending] == [
        ("look", "high"),
        ("draw", "high"),
    ]


def test_calls_share_one_server_which_gets_its_token_and_no_other_secret(server):
    first = server.look()
    assert (first["token"], first["leak"]) == ("t", None)
    assert server.look() == first


def test_errors_and_damaged_images_become_text(server):
    whole = call("draw", data=api_block(picture())["source"]["data"])
    t = server.run([call("bank_pay", to="bo", then="fail"), call("draw"), whole])
    while t.pending:
        t.pending[0].allow_once()
    failed, damaged, drawn = results(t)
    assert failed["is_error"]
    assert "No funds" in failed["content"]
    assert "damaged" in damaged["content"]
    assert drawn["content"][0].data == picture()


def test_a_servers_question_is_a_card_and_no_request_is_sent_twice(server):
    t = server.run(call("book"), call("book"))
    (card,) = t.pending[0].allow_once().pending
    assert (card.kind, card.question) == ("question", "Which row?")
    card.answer({"row": 7}).pending[0].allow_once().pending[0].deny()
    assert [each["content"] for each in results(t)] == ["accept {'row': 7}", "decline None"]
    assert server.runs() == ["book None", "book reserved"] * 2


def test_a_call_that_runs_out_of_time_is_an_unknown_outcome(server):
    options = {"bank.pay": {"secret": ["to"]}}
    tools = server.tools(only=["bank.pay"], prefix="x_", timeout=0.3, options=options)
    t = server.run(call("x_bank_pay", to="account-9", then="hang"), tools=tools)
    assert ([tool.name for tool in tools], t.pending[0].kind) == (["x_bank_pay"], "approval")
    (card,) = t.pending[0].allow_once().pending
    assert card.kind == "unknown_outcome"
    assert "account-9" not in str(card.arguments)


def test_a_server_that_dies_mid_call_is_an_unknown_outcome(server):
    t = server.run(call("bank_pay", to="bo", then="die"), call("look")).pending[0].allow_once()
    assert [card.kind for card in t.pending] == ["unknown_outcome"]
    server.stop()  # a dying process can hold its port a moment longer than its connections
    server.revive()
    t.pending[0].answer("It went through")
    assert (t.status, server.runs()) == ("done", ["bo"])
    assert "pid" in results(t)[1]["content"]


def test_a_tool_that_was_withdrawn_or_a_server_that_died_idle_leaves_no_doubt(server):
    pid = server.look()["pid"]
    t = server.run(call("withdraw_payments"), *[call("bank_pay", to="bo")] * 2)
    t.pending[0].allow_once().pending[0].allow_once()
    assert "was not called" in results(t)[1]["content"]
    os.kill(pid, signal.SIGKILL)
    server.stop()
    t.pending[0].allow_once()
    outcome = "could not be reached" if server.port else "Paid bo"  # a command is started again
    assert (t.status, outcome in results(t)[2]["content"]) == ("done", True)


@pytest.mark.parametrize(
    ("address", "options", "words"),
    [
        ("python server.py", {}, "a URL, or a command"),
        (["/no/such/program"], {}, "program could not be reached"),
        ([sys.executable, "-c", "pass"], {}, "could not be reached"),
        (["x"], {"trusted": "no"}, "True or False"),
        (["x"], {"headers": {"a": "b"}}, "takes env"),
        ([sys.executable, SCRIPT, "unused"], {"only": ["lok"]}, "Did you mean 'look'"),
    ],
)
def test_a_mistake_is_named_at_load(address, options, words):
    with pytest.raises(DefinitionError, match=words):
        mcp_tools(address, **options)


def test_the_example_runs():
    command = [sys.executable, "-m", "examples.mcp.notes"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert 'Read without asking: {"Lunch"' in done.stdout
