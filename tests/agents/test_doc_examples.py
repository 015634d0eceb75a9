import re
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader

import pytest

import reviewhub
from reviewhub import hooks
from tests.support.processes import ROOT

PAGES = [
    *("../README", "integrations/mcp", "integrations/toolboxes", "authors/agents"),
    *("authors/applications", "authors/langgraph-users", "authors/models", "authors/pictures"),
    *("authors/reference", "authors/side-by-side", "authors/guide"),
]


@pytest.mark.parametrize("page", PAGES)
def test_every_example_runs(page, monkeypatch):
    if page == "integrations/mcp":
        pytest.importorskip("mcp")
    path = ROOT / "docs" / f"{page}.md"
    spec = spec_from_loader("example", SourceFileLoader("example", str(path)))
    text, module = path.read_text("utf-8"), module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "example", module)
    monkeypatch.chdir(ROOT)
    examples = list(re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert examples
    for example in examples:
        padding = "\n" * text.count("\n", 0, example.start(1))  # so that errors name the line
        exec(compile(padding + example[1], path, "exec"), vars(module))


def test_the_reference_names_everything_public():
    words = set(re.findall(r"\w+", (ROOT / "docs/authors/reference.md").read_text("utf-8")))
    assert {*reviewhub.__all__, *hooks.__all__} <= words
