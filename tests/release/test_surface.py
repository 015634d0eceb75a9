"""A program written against a release keeps working."""

import re

import pytest

from tests.release import python_api, surface
from tests.support.processes import ROOT

MANUAL = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/**/*.md"))


@pytest.mark.parametrize("name", surface.SNAPSHOTS)
def test_it_is_as_its_snapshot_says(name):
    kept = set((surface.FOLDER / name).read_text("utf-8").splitlines())
    now = set(surface.SNAPSHOTS[name]())
    assert sorted(kept - now) == [], "These were promised: see docs/admins/compatibility.md."
    assert sorted(now - kept) == [], "If these are to stay: python -m tests.release snapshots"


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/authors/reference.md").read_text("utf-8")
    names = {re.search(r"\.(\w+)([(, ]|$)", line)[1] for line in python_api.lines()}
    assert [name for name in names if not re.search(rf"[`.(]{name}\b|, {name}=", reference)] == []


def test_every_variable_and_flag_is_in_the_manual():
    flags = re.findall(r"--[\w-]+", "\n".join(surface.commands()))
    assert [name for name in (*surface.variables(), *flags) if name not in MANUAL] == []
