import sys

import pytest

from reviewhub.runtime.definitions.loader import load_folder

GOOD = 'from reviewhub import Agent\n\ngood = Agent("good", instructions="")\n'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "good.py").write_text(GOOD)
    return tmp_path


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
