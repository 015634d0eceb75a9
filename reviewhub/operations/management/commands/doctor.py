import logging
import textwrap
from collections.abc import Callable
from typing import Any

from django.core.management import BaseCommand, CommandError

from reviewhub.core.logs import scrub
from reviewhub.operations import doctor


class Command(BaseCommand):
    help = "Check the set-up, and prove with a canary call that the gate is on. Changes nothing."

    def handle(self, **options: Any) -> None:
        logging.disable(logging.ERROR)  # the report says it all, once
        try:
            passed = [self._run(check) for check in [*doctor.WITHOUT_DATABASE, doctor.database]]
            if passed[-1]:
                passed.append(self._run(doctor.encryption))
            if passed[-1]:
                passed += [self._run(check) for check in doctor.WITH_DATABASE]
        finally:
            logging.disable(logging.NOTSET)
        if not all(passed):
            raise CommandError(f"{passed.count(False)} of {len(passed)} checks failed.")

    def _run(self, check: doctor.Check) -> bool:
        style: Callable[[str], str]
        try:
            mark, style, found = "ok", self.style.SUCCESS, check()
        except doctor.Doubt as doubt:
            mark, style, found = "warn", self.style.WARNING, str(doubt)
        except Exception as fault:
            mark, style, found = "FAIL", self.style.ERROR, str(fault) or repr(fault)
        name = check.__name__.replace("_", " ")
        found = textwrap.indent(scrub(found), " " * 20).strip()
        self.stdout.write(f"{style(mark.ljust(4))}  {name:<14}{found}")
        return mark != "FAIL"
