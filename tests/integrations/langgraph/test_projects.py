"""Folders as people have them: with a langgraph.json, or with files that all say `graph`."""

import json
import os
import sys
import textwrap

import pytest

from reviewhub.approvals.actions import halt, save_rule
from reviewhub.integrations.langgraph.finding import Finder
from reviewhub.refusals import Invalid
from reviewhub.runner.actions import start_thread
from reviewhub.runner.agent_files import AgentFiles
from reviewhub.runtime.definitions.loader import load_folder
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.threads.models import Thread

pytestmark = pytest.mark.sqlite  # finding graphs does not depend on the database

BUILD = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    said: object

def build(node):
    builder = StateGraph(State).add_node("step", node)
    return builder.add_edge(START, "step")

def saying(value):
    return build(lambda state: {"said": value}).compile()

ACTION = {"action_request": {"action": "send", "args": {}}, "config": {"allow_accept": True}}
def asking(value):
    return build(lambda state: interrupt([ACTION]) and {"said": value}).compile()
"""


@pytest.fixture
def load(inline, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    modules, variables = set(sys.modules), dict(os.environ)

    def load(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = json.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(text if type(text) is bytes else textwrap.dedent(text).encode())
        inline.catalog = load_folder(tmp_path, Finder)
        return inline.catalog

    yield load
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    for name in sys.modules.keys() - modules:
        if str(tmp_path) in repr(sys.modules[name]):
            del sys.modules[name]


@pytest.fixture
def said(inline, reviewer):
    def said(agent, **options):
        thread = start_thread(reviewer, agent, {}, **options)
        inline.run()
        assert (inline.status(thread), thread.error) == ("done", "")
        return inline.state(thread)["said"]

    return said


def test_a_project_in_the_src_layout_runs_by_its_own_names(load, said, monkeypatch):
    monkeypatch.setenv("SHOP_REGION", "the hub's")
    graphs = {
        "Shop front": "./src/shop/graph.py:graph",
        "back": {"path": "shop.graph:builder", "description": "Not compiled yet."},
    }
    catalog = load(
        {
            "langgraph.json": {"dependencies": ["."], "graphs": graphs, "env": ".env"},
            ".env": b"\xef\xbb\xbfSHOP_NAME='Caf\xc3\xa9'\r\nexport SHOP_REGION=north\r\n",
            "setup.py": "raise SystemExit('a script must not be run')",
            "src/shop/__init__.py": "from shop.graph import graph",
            "src/shop/parts.py": BUILD,
            "src/shop/graph.py": """
                import os
                from .parts import build, saying
                graph = saying([os.environ["SHOP_NAME"], os.environ["SHOP_REGION"]])
                builder = build(lambda state: {"said": "back"})
            """,
        }
    )
    assert (list(catalog.agents), catalog.errors) == (["Shop front", "back"], [])
    assert catalog.agents["back"].description == "Not compiled yet."
    assert (said("Shop front"), said("back")) == (["Café", "the hub's"], "back")


def test_a_change_to_its_code_or_its_settings_is_noticed(load, said, tmp_path):
    code = "from pkg.parts import saying\ngraph = saying({})"
    catalog = load(
        {
            "langgraph.json": {"graphs": {"a": "src/pkg/graph.py:graph"}},
            "src/pkg/parts.py": BUILD,
            "src/pkg/graph.py": code.format(1),
        }
    )
    files = AgentFiles(tmp_path)
    files.note_reading(catalog.settings_files, failed=False)
    assert (said("a"), files.changed()) == (1, False)
    load({"langgraph.json": {"graphs": {"b": "src/pkg/graph.py:graph"}}})
    assert files.changed()
    load({"src/pkg/graph.py": code.format(2)})
    assert said("b") == 2


FACTORIES = """
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from langgraph_sdk.runtime import ServerRuntime
from _parts import build, saying

def plain():
    return saying("plain")

async def awaited(config):
    return saying(config["configurable"].get("who"))

def needy(config):
    return saying(config["configurable"]["who"])

def by_runtime(runtime: ServerRuntime):
    return saying(runtime.execution_runtime and runtime.context["who"])

@contextmanager
def traced():
    tracer = ContextVar("tracer")
    token = tracer.set("on")
    yield build(lambda state: {"said": tracer.get()})
    tracer.reset(token)

@asynccontextmanager
async def held(config):
    is_open = [True]
    yield build(lambda state: {"said": is_open[0]})
    is_open[0] = False
"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [("plain", "plain"), ("traced", "on"), ("held", True)]
    + [(name, "Ada") for name in ("awaited", "needy", "by_runtime")],
)
def test_a_factory_makes_each_runs_graph(load, said, reviewer, name, expected):
    settings = {"graphs": {"made": f"./make.py:{name}"}}
    catalog = load({"langgraph.json": settings, "make.py": FACTORIES, "_parts.py": BUILD})
    assert (catalog.errors, bool(catalog.warnings)) == ([], name == "needy")
    assert said("made", context={"who": "Ada"}) == expected
    if name == "needy":
        with pytest.raises(Invalid, match=r"factory failed on this context.*'who'"):
            said("made")


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("./gone.py:graph", "./gone.py, of the graph 'bad', does not exist"),
        ("./good.py:grpah", "no graph or factory 'grpah'. Did you mean 'graph'?"),
        ("./needs.py:graph", "needs.py, line 1: ModuleNotFoundError: No module named 'absent'. In"),
        ("./graph.ts:graph", "is no Python file"),
    ],
)
def test_one_bad_graph_is_reported_and_the_rest_load(load, bad, problem):
    catalog = load(
        {
            "langgraph.json": {"graphs": {"bad": bad, "good": "./good.py:graph"}},
            "good.py": BUILD + "graph = saying(1)",
            "needs.py": "import absent",
            "graph.ts": "",
        }
    )
    assert list(catalog.agents) == ["good"]
    assert problem in str(*catalog.errors)


@pytest.mark.parametrize(
    ("text", "problem"),
    [('{\n"graphs": {}\n]', "langgraph.json, line 3: This is not valid JSON"), ("{}", "graphs")],
)
def test_broken_settings_are_named(load, text, problem):
    assert problem in str(*load({"langgraph.json": text}).errors)


def test_in_a_project_the_names_and_threads_of_0_1_still_work(load, said, inline, reviewer):
    load({"older.py": BUILD + "older = asking('older')\nother = saying('other')"})
    waiting = start_thread(reviewer, "older", {})
    inline.run()
    Thread.objects.update(agent_source="")  # as version 0.1 left it
    load(
        {
            "langgraph.json": {"graphs": {"older": "./main.py:app"}},
            "main.py": BUILD + "app = saying('main')",
            "reset.py": "typo = 1\nraise SystemExit('a script must not be run')",
        }
    )
    with pytest.raises(Invalid, match="no agent 'typo'"):
        said("typo")
    inline.decide(reviewer, inline.pending(waiting)[0])
    assert (inline.state(waiting), inline.catalog.errors) == ({"said": "older"}, [])
    assert [said(name) for name in ("app", "older", "other")] == ["main", "main", "other"]


def test_in_a_plain_folder_a_shared_variable_gives_way_to_its_files_name(load, said):
    catalog = load(
        {
            "_parts.py": BUILD,
            "billing.py": "from _parts import *\ngraph = saying('billing')",
            "mail.py": "from _parts import *\nsub = saying('mail')\ngraph = build(sub).compile()",
            "one.py": "from _parts import *\napp = saying(1)",
            "two.py": "from _parts import *\nfrom billing import graph\napp = saying(2)",
            "own.py": "from _parts import *\nown = saying('own')\ngraph = saying('other')",
        }
    )
    assert catalog.errors == []
    assert {name: said(name) for name in catalog.agents} == {
        "billing": "billing",
        "mail": "mail",
        "one": 1,
        "two": 2,
        "own": "own",
        "own.graph": "other",
    }
    assert [said(name) for name in ("graph", "sub", "app")] == ["billing", "mail", 1]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("app", {"billing.py": BUILD + "app = asking('billing')"}),
        ("mail", {"zoo.py": "a syntax error"}),
    ],
)
def test_a_waiting_thread_keeps_its_graph_whatever_its_neighbours_do(
    load, inline, reviewer, name, change
):
    load({"mail.py": BUILD + "app = asking('mail')", "zoo.py": BUILD + "app = asking('zoo')"})
    thread = start_thread(reviewer, name, {})
    inline.run()
    load({**change, "mail.py": BUILD + "app = asking('mail')  # edited"})
    inline.decide(reviewer, inline.pending(thread)[0])
    assert inline.state(thread) == {"said": "mail"}


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ({"effect": "deny", "agent": "graph"}, "cancelled"),
        ({"effect": "deny", "agent": "*", "condition": 'agent == "graph"'}, "cancelled"),
        ({"effect": "allow", "tool": "send", "condition": 'agent != "graph"'}, "waiting"),
        ({"effect": "allow", "tool": "send", "agent": "mail"}, "done"),
    ],
)
def test_rules_on_its_variables_name_still_hold(load, inline, team, team_admin, rule, status):
    load({"mail.py": BUILD + "graph = asking('sent')"})
    save_rule(team_admin, Spec(name="rule", team=team.slug, outside=True, **rule))
    thread = start_thread(team_admin, "mail", {})
    inline.run()
    assert inline.status(thread) == status


def test_so_does_a_halt(load, inline, team, team_admin):
    load({"mail.py": BUILD + "graph = asking('sent')"})
    halt(team_admin, team, "graph")
    thread = start_thread(team_admin, "mail", {})
    inline.run()
    inline.decide(team_admin, inline.pending(thread)[0])
    assert "halted" in Thread.objects.get().note
