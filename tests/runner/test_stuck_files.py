"""An agent file that hangs or ends its process is reported, and the other agents go on."""

import sys
import threading
import weakref
from types import SimpleNamespace

import pytest

from reviewhub.runner import catalog, slow_imports
from reviewhub.runner.actions import start_thread
from reviewhub.runner.advance import advance
from tests.support.waiting import wait_until

AGENT = """
from typing import Optional
from pydantic import BaseModel
from reviewhub import Agent, tool

class Order(BaseModel):
    number: int

    def double(self):
        return 2 * self.number

@tool
def ship(order: Optional[Order], more: list[Order]) -> str:
    "Ship it."
    return "shipped"

agent = Agent("{}", instructions="Help.", tools=[ship])
"""
WAITS = "import traffic\ntraffic.arrived.set()\ntraffic.green.wait()\n"


@pytest.fixture
def folder(tmp_path, settings, monkeypatch):
    settings.REVIEWHUB_AGENTS = tmp_path
    monkeypatch.setattr(catalog, "_cache", catalog._Cache())
    monkeypatch.setattr(catalog, "_LOOK_EVERY", 0)
    settings.REVIEWHUB_IMPORT_SECONDS = 0.5
    monkeypatch.setattr(slow_imports, "_unfinished", {})
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "good.py").write_text(AGENT.format("good"))
    return tmp_path


@pytest.fixture
def traffic(monkeypatch):
    lights = SimpleNamespace(arrived=threading.Event(), green=threading.Event())
    monkeypatch.setitem(sys.modules, "traffic", lights)
    yield lights
    lights.green.set()


def read():
    found = catalog._cache.get(fresh=True)
    return sorted(found.agents), [f"{each.file}:{each.line}" for each in found.errors]


def test_a_file_that_hangs_is_named_and_is_forgotten_once_deleted(folder, traffic):
    (folder / "bad.py").write_text(WAITS)
    assert read() == (["good"], ["bad.py:3"])
    traffic.arrived.clear()
    (folder / "new.py").write_text(AGENT.format("new"))
    assert read() == (["good", "new"], ["bad.py:3"])
    assert not traffic.arrived.is_set()  # it was not imported a second time
    (folder / "bad.py").unlink()
    assert read() == (["good", "new"], [])


def test_a_helper_that_hung_can_be_mended(folder, traffic):
    (folder / "_stuck_helper.py").write_text(WAITS)
    (folder / "user.py").write_text("import _stuck_helper" + AGENT.format("user"))
    assert read() == (["good"], ["_stuck_helper.py:3"])
    (folder / "_stuck_helper.py").write_text("")
    assert read() == (["good", "user"], [])


def test_a_file_that_was_only_slow_is_offered_in_the_end(folder, traffic):
    (folder / "slow.py").write_text(WAITS + AGENT.format("slow"))
    assert read() == (["good"], ["slow.py:3"])
    traffic.green.set()
    wait_until(lambda: read() == (["good", "slow"], []))


def test_a_thread_waits_while_its_agent_may_still_load(folder, traffic, reviewer):
    thread = start_thread(reviewer, "good", "go")
    (folder / "good.py").write_text(WAITS + AGENT.format("good"))
    read()
    advance(thread.pk)
    thread.refresh_from_db()
    assert (thread.status, "may be in good.py" in thread.note) == ("queued", True)


def test_an_endless_loop_ends_when_its_file_is_mended(folder):
    (folder / "loop.py").write_text("while True: pass")
    assert read() == (["good"], ["loop.py:1"])
    (folder / "loop.py").write_text("")
    assert read() == (["good"], [])
    wait_until(lambda: "import loop.py" not in [each.name for each in threading.enumerate()])


def test_known_agents_are_served_during_an_import(folder, traffic, monkeypatch, settings):
    read()
    settings.REVIEWHUB_IMPORT_SECONDS = 600
    monkeypatch.setattr(catalog, "_WAIT_FOR_READING", 0)
    (folder / "bad.py").write_text(WAITS)
    catalog.catalog()
    assert traffic.arrived.wait(30)
    assert catalog.agent_named("good").file == "good.py"
    traffic.green.set()
    assert read() == (["good"], [])


def test_a_reload_lets_go_of_the_modules_before_it(folder):
    (folder / "big.py").write_text(AGENT.format("big") + "class Big: pass\nship.fn.big = Big()")
    first = weakref.ref(catalog.agent_named("big").target._tools["ship"].fn.big)
    (folder / "other.py").write_text("")
    read()
    assert first() is None


def test_files_that_end_the_process_are_named_and_the_rest_run(make_hub):
    hub = make_hub(
        {
            "exits.py": "import os\nos._exit(0)",
            "crashes.py": "import os, signal\nos.kill(os.getpid(), signal.SIGKILL)",
            "good.py": AGENT.format("good"),
        }
    )
    assert hub.manage("doctor", check=False).returncode == -9  # nothing can know the first time
    report = hub.manage("doctor", check=False).stdout
    assert "exits.py, line 2: It calls os._exit(0)" in report
    assert "crashes.py: Importing it ends Python with signal 9" in report
    (hub.agents / "crashes.py").write_text(AGENT.format("mended"))
    assert hub.call(read) == (["good", "mended"], ["exits.py:2"])
    assert list((hub.home / "importing").iterdir()) == []
