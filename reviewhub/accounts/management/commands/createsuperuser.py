"""Replaces Django's command of this name, which would leave no audit event."""

from argparse import ArgumentParser
from typing import Any

from reviewhub.accounts import actions
from reviewhub.accounts.management.base import AccountCommand, person
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(AccountCommand):
    help = "Make a person a superuser: an admin of every team. Add them with `adduser` first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **_: Any) -> None:
        actions.set_superuser(COMMAND_LINE, person(name), True)
        self.stdout.write(f"{name} is a superuser.")
