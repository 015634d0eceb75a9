import keyword
import re
import shlex
from argparse import ArgumentParser
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from reviewhub.core import environment

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_STARTER = Path(__file__).parents[2] / "starter"


class Command(BaseCommand):
    help = "Write a working agent and its test into REVIEWHUB_AGENTS, or else into ./agents."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="letters, digits, _ and -")

    def handle(self, *, name: str, **options: Any) -> None:
        if not _NAME.fullmatch(name):
            raise CommandError(
                f"{name!r} cannot be a name. Use up to 64 ASCII letters, digits, _ and -, "
                "and begin with a letter."
            )
        served = Path(settings.REVIEWHUB_AGENTS)
        folder = served if environment.text("REVIEWHUB_AGENTS") else Path.cwd() / "agents"
        module = _module_for(name)
        imported = f".{module}" if (folder / "__init__.py").exists() else module
        agent, test = folder / f"{module}.py", folder / f"test_{module}.py"
        if taken := next((path for path in (agent, test) if path.exists()), None):
            raise CommandError(f"{taken} already exists. Choose another name.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for path, source in ((agent, "agent.py.txt"), (test, "test.py.txt")):
                text = Template((_STARTER / source).read_text("utf-8"))
                path.write_text(text.substitute(name=name, module=imported), "utf-8")
        except OSError as error:
            raise CommandError(f"{error.filename} cannot be written: {error.strerror}.") from None
        self.stdout.write(f"Wrote {agent} and its test.")
        self.stdout.write(f"Test it:   python -m pytest {shlex.quote(str(test))}")
        if folder.resolve() != served:
            self.stdout.write(f"Serve it:  put REVIEWHUB_AGENTS={folder} in .env, and run `up`")


def _module_for(name: str) -> str:
    """Its test imports it, so it must not take the name of a library or of a test."""
    module = name.replace("-", "_").lower()
    if module.startswith("test_") or module in ("conftest", "tests"):
        return f"agent_{module}"
    return f"{module}_agent" if keyword.iskeyword(module) or find_spec(module) else module
