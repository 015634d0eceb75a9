"""An agent that is in no variable is reported, as is a file that fails in an odd way."""

import pytest

from reviewhub.runtime.definitions.loader import load_folder
from tests.runtime.definitions.test_loader import folder  # noqa: F401

LOST = "The Agent 'a' is in no variable"
MADE = "Agent('a', instructions='')"


def reports_of(folder, source):  # noqa: F811
    """The errors and the warnings."""
    (folder / "other.py").write_text(f"from reviewhub import *\n{source}\n")
    catalog = load_folder(folder)
    assert "good" in catalog.agents
    return list(map(str, catalog.errors)), list(map(str, catalog.warnings))


@pytest.mark.parametrize(
    ("source", "reported"),
    [
        (MADE, f"line 2: {LOST}"),
        (f"def make():\n    return {MADE}\nmake()", f"line 3: {LOST}"),
        (f"agents = [{MADE}]", f"line 2: {LOST}"),
        (f"x = {MADE}\nx = Agent('b', instructions='')", f"line 2: {LOST}"),
        ("Graph('g', None).add_edge(START, END)", "line 2: The Graph 'g' is in no variable"),
        ("class B:\n    def compile(self): ...\nB().compile()", "line 4: The graph that this line"),
    ],
)
def test_it_is_a_warning_with_its_line(folder, source, reported):  # noqa: F811
    errors, (warning,) = reports_of(folder, source)
    assert warning.startswith(f"other.py, {reported}")
    assert errors == []


@pytest.mark.parametrize(
    ("source", "reported"),
    [
        ("import asyncio\nraise asyncio.CancelledError", "line 3: CancelledError"),
        ("class Odd(Exception):\n    __str__ = None\nraise Odd", "line 4: Odd"),
        ("raise ValueError('\\ud800\\0')", "line 2: ValueError: \\ud800\\x00"),
    ],
)
def test_an_odd_failure_is_an_error_with_its_line(folder, source, reported):  # noqa: F811
    (error,), _ = reports_of(folder, source)
    assert error.startswith(f"other.py, {reported}")


@pytest.mark.parametrize(
    "source",
    [
        f"_private = {MADE}",
        f"g = Graph('g', None).add_node('n', {MADE}).add_edge(START, 'n')",
        f"helpers = {{'a': {MADE}}}\nboss = Agent('boss', instructions='')",
        f"def later():\n    return {MADE}",
    ],
)
def test_a_sub_agent_needs_no_variable(folder, source):  # noqa: F811
    assert reports_of(folder, source) == ([], [])
