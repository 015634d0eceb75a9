import sys
from typing import Any

from django.core.management.base import CommandError

from reviewhub.accounts.management.base import AccountCommand
from reviewhub.audit import stored
from reviewhub.audit.verify import Broken
from reviewhub.core.environment import INSTALLED


class OperatorCommand(AccountCommand):
    """Trouble with a file is also one line."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except OSError as error:
            raise CommandError(error) from None

    def check_trail(self) -> None:
        try:
            events = stored.verify_database().events
        except Broken as error:
            raise CommandError(f"Everything was copied as it stood. {error}") from None
        self.stdout.write(f"The trail is intact: {events:,} events.")


def program() -> str:
    """How to type a command for this copy of ReviewHub."""
    return "reviewhub" if INSTALLED else f"{sys.executable} manage.py"
