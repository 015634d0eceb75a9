"""`new` and `.env`, as an author meets them in a folder of their own."""

import os
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from reviewhub import cli
from reviewhub.core import environment
from reviewhub.runtime.definitions.loader import load_folder
from tests.support.processes import ROOT, clean_environment


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    del os.environ["PYTHON_DOTENV_DISABLED"]
    return tmp_path


def test_new_writes_agents_that_load_and_tests_that_pass(project):
    names = ["Order-Desk", "email", "class", "test_runner"]
    for name in names:
        call_command("new", name)
    catalog = load_folder(project / "agents")
    assert (sorted(catalog.agents), catalog.errors, catalog.warnings) == (sorted(names), [], [])

    (project / "shop").mkdir()
    (project / "shop" / "__init__.py").touch()
    os.chdir(project / "shop")
    (project / "shop" / "agents").mkdir()
    (project / "shop" / "agents" / "__init__.py").touch()
    call_command("new", "packaged")
    env = {**clean_environment(), "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
    assert "10 passed" in done.stdout


@pytest.mark.parametrize(("name", "said"), [("../x", "cannot be a name"), ("mine", "exists")])
def test_new_refuses_a_bad_name_and_overwrites_nothing(project, name, said):
    (project / "agents").mkdir()
    (project / "agents" / "mine.py").write_text("kept")
    with pytest.raises(CommandError, match=said):
        call_command("new", name)
    assert [path.read_text() for path in project.rglob("*.py")] == ["kept"]


@pytest.mark.parametrize("saved", [b"%s", b"\xef\xbb\xbf%s"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_env_file_fills_in_what_is_not_set(project, monkeypatch, capsys, saved, ending):
    lines = [b"FIRST=1", b"# why", b"export QUOTED='a b#c'", b"SET=file", b""]
    (project / ".env").write_bytes(saved % ending.join(lines))
    os.environ["SET"] = "shell"
    monkeypatch.setattr(sys, "argv", ["reviewhub", "up"])
    cli._read_env_file()
    assert [os.environ[name] for name in ("FIRST", "QUOTED", "SET")] == ["1", "a b#c", "shell"]
    assert capsys.readouterr().err == "From .env: FIRST, QUOTED\n"


def test_an_env_file_that_is_not_utf_8_is_named(project):
    (project / ".env").write_text("A=1", "utf-16")
    with pytest.raises(SystemExit, match=r"\.env must be readable UTF-8"):
        cli._read_env_file()


@pytest.mark.parametrize("module", ["json", "mysite.settings"])
def test_an_applications_own_settings_are_named(project, module):
    os.environ["DJANGO_SETTINGS_MODULE"] = module
    with pytest.raises(SystemExit, match=f"DJANGO_SETTINGS_MODULE is '{module}'"):
        cli._manage()


def test_the_agents_may_be_named_as_a_package(project):
    (project / "src" / "boutique" / "agents").mkdir(parents=True)
    sys.path.append(str(project / "src"))
    os.environ["REVIEWHUB_AGENTS"] = "boutique.agents"
    assert environment.agents_folder() == project / "src" / "boutique" / "agents"
