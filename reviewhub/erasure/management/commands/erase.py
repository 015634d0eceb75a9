import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from reviewhub.erasure.actions import erase
from reviewhub.erasure.receipts import Receipt
from reviewhub.operations.management.base import OperatorCommand
from reviewhub.runtime.basics.actors import COMMAND_LINE


class Command(OperatorCommand):
    help = "Erase a thread and its forks, or a text and every thread that holds it, for good."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--thread", metavar="ID", help="this thread, with its whole family")
        what.add_argument(
            "--matching",
            metavar="TEXT",
            help="whatever holds this text, in any letter case; - reads it from standard input",
        )
        parser.add_argument(
            "--reason",
            default="",
            metavar="TEXT",
            help="kept in the trail; only a dry run needs none",
        )
        parser.add_argument("--dry-run", action="store_true", help="only say what would go")

    def handle(
        self, *, thread: str | None, matching: str | None, reason: str, dry_run: bool, **_: Any
    ) -> None:
        if matching == "-":
            matching = sys.stdin.read()
        if matching and len(matching.strip().splitlines()) > 1:
            note = "These lines are searched for as one text. For a list, erase each by itself."
            self.stderr.write(note, style_func=str)
        with self.progress("Searching" if dry_run else "Erasing", "rows read") as meter:
            receipt = erase(
                COMMAND_LINE,
                reason,
                thread=thread,
                matching=matching,
                dry_run=dry_run,
                progress=meter.add,
            )
        self._print(receipt)
        if receipt.is_unfinished:
            raise CommandError("The erasure is unfinished.")

    def _print(self, receipt: Receipt) -> None:
        counts = [f"{noun}: {count:,}" for noun, count in receipt.counts.items()]
        sections = {
            "Would erase" if receipt.dry_run else "Erased": counts or ["Nothing was found."],
            "Threads": [f"{id}: {why}" if why else id for id, why in receipt.thread_list],
            "NOT erased": receipt.kept,
            "Out of reach": receipt.notes,
        }
        for heading, lines in sections.items():
            if lines:
                self.stdout.write("\n  ".join([heading, *lines]))
