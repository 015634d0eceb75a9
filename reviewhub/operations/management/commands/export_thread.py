from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from reviewhub.operations.exporting import export_thread
from reviewhub.operations.management.base import OperatorCommand
from reviewhub.runtime.basics import codec
from reviewhub.threads.models import Thread


class Command(OperatorCommand):
    help = "Print a thread's whole history as JSON, with its secrets masked."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="the thread's id")

    def handle(self, *, id: str, **options: Any) -> None:
        thread = Thread.objects.filter(public_id=codec.column_text(id)).first()
        if thread is None:
            raise CommandError(f"There is no thread {id!r}.")
        for piece in export_thread(thread):
            self.stdout.write(piece.decode(), ending="")
