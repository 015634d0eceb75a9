from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from reviewhub.core import environment
from reviewhub.operations import actions
from reviewhub.operations.management.base import OperatorCommand
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(OperatorCommand):
    help = "Move a stopped SQLite hub into the empty PostgreSQL database at DATABASE_URL."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file",
            nargs="?",
            type=Path,
            default=settings.REVIEWHUB_HOME / environment.SQLITE_FILE,
            help="the SQLite file (default: the one in the data folder)",
        )

    def handle(self, *, file: Path, **options: Any) -> None:
        with self.counting_rows("Moving") as watch:
            count = actions.move_to_postgres(COMMAND_LINE, file, watch)
        self.stdout.write(f"Moved {count:,} rows. Keep DATABASE_URL set from now on.")
        self.stdout.write(f"The old database is kept as {environment.retired(file)}.")
        self.check_trail()
