import io
import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from reviewhub.accounts.management.base import AccountCommand
from reviewhub.accounts.models import Team
from reviewhub.approvals.actions import import_rules
from reviewhub.approvals.models import Rule
from reviewhub.refusals import Refusal
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.rules import files


class Command(AccountCommand):
    help = "Export the rules as YAML, or import them: all of a file, or none of it."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        export = verbs.add_parser("export", help="print the rules")
        export.add_argument("--team", help="only this team's")
        load = verbs.add_parser("import", help="add and change rules, known by team and name")
        load.add_argument("file", help="a YAML file, or - for standard input")
        load.add_argument("--team", help="the team of the rules that name none")
        load.add_argument(
            "--prune", action="store_true", help="delete the other rules of the file's teams"
        )
        load.add_argument("--check", action="store_true", help="say what would change, and stop")

    def handle(self, *args: Any, verb: str, team: str | None, **options: Any) -> None:
        found = Team.objects.filter(slug=team).first() if team and team.isprintable() else None
        if team is not None and found is None:
            raise CommandError(f"There is no team {team!r}.")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # what import reads, whatever the locale
        if verb == "export":
            rules = Rule.objects.filter(team=found) if found else Rule.objects.all()
            self.stdout.write(files.export(rule.spec for rule in rules.select_related("team")))
        else:
            self._import(options["file"], found, options["prune"], options["check"])

    def _import(self, name: str, team: Team | None, prune: bool, pretend: bool) -> None:
        try:
            with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
                content = file.read(files.MOST_BYTES + 1)
        except OSError as error:
            raise CommandError(f"{name} cannot be read: {error.strerror}.") from None
        try:
            result = import_rules(COMMAND_LINE, content, team, prune=prune, pretend=pretend)
        except Refusal as refusal:
            raise CommandError(f"Nothing was imported from {name}.\n{refusal.message}") from None
        for what in ("added", "changed", "removed"):
            for spec in getattr(result, what):
                self.stdout.write(f"{what}: {spec.name} ({spec.team or 'whole hub'})")
        for warning in result.warnings:
            self.stdout.write(f"warning: {warning}")
        self.stdout.write(f"Nothing was saved. It would be: {result}." if pretend else f"{result}.")
