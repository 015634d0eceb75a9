from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from reviewhub.operations import actions
from reviewhub.operations.management.base import OperatorCommand
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(OperatorCommand):
    help = "Fill an empty hub, on either database, from a file that `backup` wrote."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *, file: Path, **options: Any) -> None:
        with self.counting_rows("Restoring") as watch:
            made_at, paused = actions.restore(COMMAND_LINE, file, watch)
        self.stdout.write(f"Restored the hub as it was at {made_at}.")
        self.stdout.write(
            "It knows nothing of later calls: a request that waits again may already have run."
        )
        if paused:
            self.stdout.write(f"Threads that were running, and will pause for a person: {paused}.")
        self.check_trail()
