from argparse import ArgumentParser
from typing import Any

from reviewhub.accounts import actions
from reviewhub.accounts.management.base import AccountCommand, person
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(AccountCommand):
    help = "Remove the second factor of someone who has lost their device, and sign them out."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **_: Any) -> None:
        actions.reset_second_factor(COMMAND_LINE, person(name))
        self.stdout.write(f"{name} is signed out, and can set up two-factor sign-in afresh.")
