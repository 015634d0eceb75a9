from typing import Any

from django.core.management.base import CommandError

from reviewhub.accounts.models import User
from reviewhub.core.commands import HubCommand
from reviewhub.refusals import Refusal


class AccountCommand(HubCommand):
    """Prints a refusal as one line, with no traceback."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None


def find(name: str) -> User | None:
    return User.objects.filter(username=name).first() if name.isprintable() else None


def person(name: str) -> User:
    user = find(name)
    if user is None:
        raise CommandError(f"Nobody is called {name!r}. Add them with `adduser`.")
    if user.is_program:
        raise CommandError(f"{name} is a program. Give it a token with `token --agent {name}`.")
    return user
