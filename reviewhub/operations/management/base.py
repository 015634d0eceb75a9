import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.base import CommandError

from reviewhub.accounts.management.base import AccountCommand
from reviewhub.audit import stored, trail
from reviewhub.audit.verify import Broken
from reviewhub.core.environment import INSTALLED
from reviewhub.core.progress import LongCommand
from reviewhub.operations.table_dump import Watch


class OperatorCommand(AccountCommand, LongCommand):
    """Reports a file that cannot be read or written in one line, as it does a refusal."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except BrokenPipeError:
            raise  # no fault of a file's, and `cli` ends quietly on it
        except OSError as error:
            raise CommandError(error) from None

    @contextmanager
    def counting_rows(self, doing: str) -> Iterator[Watch]:
        with self.progress(doing, "rows") as meter:
            yield lambda batches: meter.watch(batches, lambda batch: len(batch["rows"]))

    def check_trail(self) -> None:
        try:
            with self.progress("Verifying the trail", "events", trail.head().seq) as meter:
                events = stored.verify_database(watch=meter.watch).events
        except Broken as error:
            raise CommandError(f"Everything was copied as it stood. {error}") from None
        self.stdout.write(f"The trail is intact: {events:,} events.")


def program() -> str:
    """How to type a command for this copy of ReviewHub."""
    return "reviewhub" if INSTALLED else f"{sys.executable} manage.py"
