"""Replaces Django's command of this name, which would leave no audit event."""

from argparse import ArgumentParser
from typing import Any

from reviewhub.accounts import actions
from reviewhub.accounts.management import passwords
from reviewhub.accounts.management.base import AccountCommand, person
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(AccountCommand):
    help = "Give a person a new password, and lift any lock on their sign-in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        passwords.add_option(parser)

    def handle(self, *, name: str, password_stdin: bool, **_: Any) -> None:
        user = person(name)
        password = passwords.read() if password_stdin else passwords.generate()
        actions.set_password(COMMAND_LINE, user, password)
        self.stdout.write("Password changed." if password_stdin else f"Password: {password}")
