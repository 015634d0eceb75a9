"""Follows docs/tutorial.md in a copy of the checkout, taking every step from the page itself.

- A `sh` block is run, and must print the `text` block after it, where `...` stands for any text.
- A `python` or `yaml` block is saved under the name that the sentence before it ends with.
- A numbered step is done in the browser. It may say: Click **name**, Type `text` into **label**,
  and you see “text”.
"""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.plugin import missing
from tests.support.processes import ROOT, Process, clean_environment
from tests.support.waiting import free_port, wait_until

PARTS = re.compile(
    r"^```sh\n(?P<command>[^`]*)```\n[^#]*?^```text\n(?P<output>[^`]*)```"
    r"|`(?P<file>[\w./]+)`:\n\n```(?:python|yaml)\n(?P<content>.*?)^```"
    r"|^\d+\. (?P<step>[^\n]*(?:\n   [^\n]*)*)"
    r"|(?P<unread>^```)",
    re.MULTILINE | re.DOTALL,
)
ACTIONS = re.compile(
    r"Click \*\*(?P<click>.+?)\*\*"
    r"|Type (?:`(?P<text>.+?)`|the password) into \*\*(?P<label>.+?)\*\*"
    r"|[Yy]ou see “(?P<see>.+?)”"
    r"|(?P<unread>\*\*|“)"
)


@pytest.fixture
def clone(tmp_path):
    """What `make run` needs, with the tests' own environment in place of a new installation."""
    if not shutil.which("make"):
        missing("make")
    for folder in ("reviewhub", "agents", "static", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("Makefile", "manage.py", "requirements.txt"):
        shutil.copy2(ROOT / file, tmp_path)
    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o700)
    for installed in (".venv/bin/pip", ".venv/requirements.txt"):
        (tmp_path / installed).touch()
    return tmp_path


def test_the_tutorial_works_as_it_is_written(clone, tabs):
    port = free_port()
    page = (ROOT / "docs/tutorial.md").read_text("utf-8").replace(":8000", f":{port}")
    env = {**clean_environment(), "PORT": str(port), "MAKEFLAGS": ""}
    start, *parts = PARTS.finditer(page)
    with Process(shlex.split(start["command"]), clone / "hub.log", env, cwd=clone) as hub:
        try:
            hub.wait_for_output("Ctrl-C")
            assert_printed(start["output"], hub.output)
            password = re.search(r"Password: (\S+)", hub.output)[1]
            tab = tabs.open(f"http://127.0.0.1:{port}")
            for part in parts:
                assert not part["unread"], f"No step uses this: {page[part.start() :][:200]}"
                if part["command"]:
                    assert_printed(part["output"], run(part["command"], clone, env))
                elif part["file"]:
                    (clone / part["file"]).write_text(part["content"], "utf-8")
                else:
                    do_in_browser(tab, " ".join(part["step"].split()), password)
            assert "Traceback" not in hub.output
        finally:
            hub.stop()


def run(command, folder, env):
    done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_printed(expected, output):
    assert re.search(".+".join(map(re.escape, expected.split("..."))), output), output


def do_in_browser(tab, step, password):
    for action in ACTIONS.finditer(step):
        assert not action["unread"], f"This step has a name or a text that is not tested: {step}"
        if action["click"]:
            click(tab, action["click"])
        elif action["label"]:
            labelled = tab.get_by_role("textbox", name=action["label"])
            field = labelled.or_(tab.get_by_placeholder(action["label"]))
            field.fill(action["text"] or password)
        else:
            # A filter's label may have the same words as the result that the step promises.
            text = tab.get_by_text(action["see"]).and_(tab.locator(":not(label, label *):visible"))
            expect(text.first).to_be_visible()


def click(tab, name):
    """Click the first link or button whose name starts with these words."""
    starts = re.compile(rf"^{re.escape(name)}\b")
    control = tab.get_by_role("link", name=starts).or_(tab.get_by_role("button", name=starts)).first

    def is_there():
        if tab.url.endswith("/new/") and not control.count():
            tab.reload()  # no reader gets here within a second of saving an agent's file
        return control.count()

    wait_until(is_there, f"a link or button called {name}")
    expect(tab.locator(".arriving:visible")).to_have_count(0)  # a new card ignores clicks at first
    control.click()
    tab.wait_for_load_state()
