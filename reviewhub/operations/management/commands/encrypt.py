from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from reviewhub.core.encryption import keyring
from reviewhub.operations import encrypting
from reviewhub.operations.health import is_migrated
from reviewhub.operations.management.base import OperatorCommand

_SAID = {
    encrypting.CONVERTED: "What is stored is now encrypted. Earlier backups are as they were.",
    encrypting.KEY_CHANGED: f"The key is changed. Unset {keyring.OLD_KEY}, "
    "but keep that key for as long as the backups that were made with it.",
}


class Command(OperatorCommand):
    help = (
        f"Encrypt what is stored with {keyring.KEY}. To change keys, also set {keyring.OLD_KEY}. "
        "Starting the hub does the same."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--new-data-key",
            action="store_true",
            help="encrypt every value again, as after a leak of the key. Stop the hub first",
        )

    def handle(self, *, new_data_key: bool, **options: Any) -> None:
        keyring.load()
        if not keyring.is_on():
            raise CommandError(f"Set {keyring.KEY} to a long random text, and keep a copy of it.")
        if not is_migrated():
            raise CommandError("The database is empty or out of date. Run `migrate` first.")
        with self.progress("Encrypting", "rows") as meter:
            done = encrypting.apply_key(
                new_data_key=new_data_key, watch=lambda counts: meter.watch(counts, int)
            )
        for line in [_SAID[each] for each in done] or [
            "The hub is already encrypted with this key."
        ]:
            self.stdout.write(line)
