import re
from argparse import ArgumentParser, ArgumentTypeError
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.utils import timezone

from reviewhub.operations.management.base import OperatorCommand
from reviewhub.operations.pruning import Pruned, prune
from reviewhub.runtime.basics.actors import COMMAND_LINE

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "": 86400}
_LONGEST = timedelta(days=365_000)


def age(text: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,9})([smhdw]?)", text)
    if match is None:
        raise ArgumentTypeError(f"{text!r} is not an age. Give days, or such as 12h, 90d or 4w.")
    return timedelta(seconds=min(int(match[1]) * _UNITS[match[2]], _LONGEST.total_seconds()))


class Command(OperatorCommand):
    help = "Delete threads that ended long ago, each with all its forks. The audit trail stays."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--older-than", type=age, required=True, metavar="AGE", help="such as 90d, 4w or 12h"
        )
        parser.add_argument("--dry-run", action="store_true", help="only count what would go")
        parser.add_argument(
            "--archive", type=Path, metavar="FOLDER", help="write each thread there first, as JSON"
        )

    def handle(
        self, *, older_than: timedelta, dry_run: bool, archive: Path | None, **options: Any
    ) -> None:
        cutoff = timezone.now() - older_than
        with self.progress("Counting" if dry_run else "Pruning", "threads and requests") as meter:
            done = prune(
                COMMAND_LINE,
                cutoff,
                archive=archive,
                dry_run=dry_run,
                progress=lambda so_far: meter.reach(so_far.threads + so_far.requests),
            )
        self.stdout.write(f"{'Would delete' if dry_run else 'Deleted'} {_counts(done)}.")
        if archive and not dry_run and (done.threads or done.requests):
            self.stdout.write(f"Archived in {archive}.")


def _counts(done: Pruned) -> str:
    threads = f"{done.threads:,} thread{'s' * (done.threads != 1)}"
    families = f"{done.families:,} {'family' if done.families == 1 else 'families'}"
    requests = f"{done.requests:,} request{'s' * (done.requests != 1)}"
    return f"{threads} in {families}, and {requests} of outside agents"
