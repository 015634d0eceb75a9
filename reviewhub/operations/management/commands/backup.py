from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from reviewhub.core.encryption import keyring
from reviewhub.operations import actions
from reviewhub.operations.management.base import OperatorCommand


class Command(OperatorCommand):
    help = "Write the whole database to one file, as of one instant. The hub may keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, such as hub.backup.gz")

    def handle(self, *, file: Path, **options: Any) -> None:
        with self.counting_rows("Backing up") as watch:
            header = actions.back_up(file, watch)
        secrets = f"Restoring it takes {keyring.KEY}." if keyring.is_on() else "It holds secrets."
        self.stdout.write(f"Wrote {file} ({file.stat().st_size:,} bytes). {secrets}")
        self.stdout.write(f"Head of its trail: {header['head']}")
