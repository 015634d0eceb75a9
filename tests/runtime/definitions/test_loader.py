import sys

import pytest

from reviewhub.runner.agent_files import AgentFiles
from reviewhub.runtime.definitions.loader import load_folder

GOOD = 'from reviewhub import Agent\n\ngood = Agent("good", instructions="")\n'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "good.py").write_text(GOOD)
    yield tmp_path
    for name in list(sys.modules):
        if name.partition(".")[0] in ("lib", "shop"):
            del sys.modules[name]


@pytest.mark.parametrize(
    ("source", "reported"),
    [
        ("x = 1\ndef broken(:\n", "worse.py, line 2: SyntaxError"),
        ("\n\nimport nowhere\n", "worse.py, line 3: ModuleNotFoundError"),
        ("raise SystemExit(3)\n", "worse.py, line 1: SystemExit"),
        (GOOD, "worse.py, line 3: The name 'good' is already taken in good.py."),
        (
            "from reviewhub import *\ng = Graph('g', None)\ng.add_node('a', lambda s: None)\n"
            "g.add_edge(START, 'b')\n",
            "worse.py, line 4: In g: an edge from '__start__' names 'b'",
        ),
    ],
)
def test_a_mistake_is_reported_with_file_and_line_and_other_agents_load(folder, source, reported):
    (folder / "worse.py").write_text(source)
    catalog = load_folder(folder)
    assert list(catalog.agents) == ["good"]
    assert str(catalog.errors[0]).startswith(reported)


def test_files_can_import_their_neighbours_and_shadow_nothing(folder):
    (folder / "_words.py").write_text("NAME = 'json'")
    source = "import json, _words\nfrom good import Agent, good\n"
    (folder / "json.py").write_text(source + "a = Agent(json.dumps(_words.NAME), instructions='')")
    catalog = load_folder(folder)
    assert (catalog.errors, list(catalog.agents)) == ([], ["good", '"json"'])


def test_a_file_saved_on_windows_loads(folder):
    (folder / "good.py").write_bytes(b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode())
    assert list(load_folder(folder).agents) == ["good"]


def write(folder, **files):
    for name, text in files.items():
        path = folder / f"{name.replace('INIT', '__init__').replace('_in_', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def named_by(line):
    return f"from reviewhub import Agent\n{line}\nagent = Agent(NAME, instructions='')\n"


@pytest.mark.parametrize(
    "line",
    [
        "from lib.util import NAME",
        "from lib import util; NAME = util.NAME",
        "from .lib.util import NAME",
        "from .lib import util; NAME = util.NAME",
    ],
)
@pytest.mark.parametrize("marked", [{}, {"lib_in_INIT": ""}, {"INIT": ""}])
def test_a_reload_takes_in_subfolders(folder, monkeypatch, line, marked):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write(folder, caller=named_by(line), lib_in_util="NAME = 'old'", **marked)
    assert "old" in load_folder(folder).agents
    write(folder, lib_in_util="NAME = 'new'")  # the same size, within the same second
    assert list(load_folder(folder).agents) == ["new", "good"]


@pytest.mark.parametrize("top", ["shop", "email", "my-shop"])
def test_agents_may_live_in_a_package_whatever_it_is_called(folder, top):
    write(
        folder / top,
        INIT="",
        db="NAME = 'old'",
        agents_in_INIT="from .support import agent",
        agents_in_support=named_by("from ..db import NAME"),
        agents_in_other="from . import agent\nfrom .support import agent as same",
    )
    catalog = load_folder(folder / top / "agents")
    assert (catalog.errors, catalog.agents["old"].file) == ([], "support.py")
    write(folder / top, db="NAME = 'newer'")
    assert list(load_folder(folder / top / "agents").agents) == ["newer"]
    write(folder / top, db="\nNAME = 1 / 0")
    assert str(load_folder(folder / top / "agents").errors[0]).startswith("../db.py, line 2: Zero")
    assert sys.modules["email"].message_from_string


def test_a_packages_own_name_and_a_relative_import_give_one_module(folder):
    line = "import shop.db\nfrom .. import db\nNAME = str(db is shop.db)"
    write(folder / "shop", INIT="", db="", agents_in_support=named_by(line))
    assert list(load_folder(folder / "shop" / "agents").agents) == ["True"]


def test_a_broken_package_does_not_stop_a_file_that_needs_none_of_it(folder):
    write(folder, INIT="import nowhere")
    catalog = load_folder(folder)
    assert (catalog.errors, list(catalog.agents)) == ([], ["good"])


def test_a_class_is_still_found_under_the_module_name_that_old_checkpoints_hold(folder):
    agent = load_folder(folder).agents["good"].target
    assert sys.modules["_reviewhub_agents_good"].good is agent


def test_a_change_is_noticed_in_what_was_imported_or_failed_to_be(folder):
    def read():
        files, catalog = AgentFiles(folder), load_folder(folder)
        files.note_reading(failed=bool(catalog.errors))
        assert not files.changed()
        return files

    write(folder, caller=named_by("from lib.util import NAME"))
    for text in ("NAME = (", "NAME = 'mended'", "NAME = 'changed again'"):
        files = read()
        write(folder, lib_in_util=text)
        assert files.changed()
    files = read()
    write(folder, output_in_generated="x = 1")
    assert not files.changed()


def test_a_reload_leaves_alone_what_no_change_has_reached(folder):
    write(
        folder / "shop",
        INIT="",
        metrics="",
        db="NAME = 'old'",
        names="from shop import db\nNAME = db.NAME",
        agents_in_support=named_by("from .. import metrics\nfrom ..names import NAME"),
    )
    assert "old" in load_folder(folder / "shop" / "agents").agents
    metrics = sys.modules["shop.metrics"]
    write(folder / "shop", db="NAME = 'new'")
    assert list(load_folder(folder / "shop" / "agents").agents) == ["new"]
    assert sys.modules["shop.metrics"] is metrics
