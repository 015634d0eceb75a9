import io
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from reviewhub.accounts.management.base import AccountCommand
from reviewhub.accounts.models import Team
from reviewhub.approvals.actions import import_rules
from reviewhub.approvals.models import Rule
from reviewhub.approvals.policy import policy_for
from reviewhub.integrations.claude_code.setup import starter_rules
from reviewhub.refusals import Refusal
from reviewhub.rulebook.history import suggestions_for
from reviewhub.rulebook.simulation import simulate
from reviewhub.rulebook.suggestions import as_rule_file, is_plain_name
from reviewhub.rulebook.transcripts import read_recording
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.policy_files import policy_from_file
from reviewhub.runtime.gate.rules import files


class Command(AccountCommand):
    help = "Import, export and learn rules. What it prints is YAML that `rules import` takes."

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
        starter = verbs.add_parser("starter", help="print rules to start from")
        starter.add_argument("agent", choices=["claude-code"])
        suggest = verbs.add_parser("suggest", help="print rules for what people keep allowing")
        suggest.add_argument("--team", help="only this team's")
        replay = verbs.add_parser(
            "simulate", help="count the cards in past Claude Code sessions, and suggest rules"
        )
        replay.add_argument("file", nargs="+", help="a transcript or a trace, or a folder of them")
        replay.add_argument("--team", help="replay under its rules too, and suggest rules for it")
        replay.add_argument("--rules", help="a YAML file to use in place of the starter rules")
        replay.add_argument(
            "--agent", default="claude-code", help="the program's name (default: %(default)s)"
        )

    def handle(self, *args: Any, verb: str, team: str | None = None, **options: Any) -> None:
        found = Team.objects.filter(slug=team).first() if team and team.isprintable() else None
        if team is not None and found is None:
            raise CommandError(f"There is no team {team!r}.")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # what import reads, whatever the locale
        if verb == "export":
            rules = Rule.objects.filter(team=found) if found else Rule.objects.all()
            self.stdout.write(files.export(rule.spec for rule in rules.select_related("team")))
        elif verb == "starter":
            self.stdout.write(starter_rules().decode())
        elif verb == "suggest":
            teams = [found] if found else Team.objects.order_by("slug")
            self.stdout.write(as_rule_file([s for each in teams for s in suggestions_for(each)]))
        elif verb == "simulate":
            self._simulate(options["file"], found, options["rules"], options["agent"])
        else:
            self._import(options["file"], found, options["prune"], options["check"])

    def _simulate(self, names: list[str], team: Team | None, rules: str | None, agent: str) -> None:
        if not is_plain_name(agent):
            raise CommandError(f"{agent!r} cannot be the name of a program.")
        content = _read(rules) if rules else starter_rules()
        try:
            policy = policy_from_file(content, agent, team.slug if team else None)
            recording = read_recording(names)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        in_force = policy_for(team, agent, "", (), policy.place).rules if team else ()
        slug = team.slug if team else ""
        policy = replace(policy, team=slug, rules=in_force + policy.rules, requester=agent)
        for problem in recording.skipped[:20]:
            self.stderr.write(f"Left out {problem}")
        result = simulate(recording, policy)
        self.stdout.write(as_rule_file(result.suggestions, result.summary(recording)))

    def _import(self, name: str, team: Team | None, prune: bool, pretend: bool) -> None:
        content = _read(name)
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


def _read(name: str) -> bytes:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return file.read(files.MOST_BYTES + 1)
    except OSError as error:
        raise CommandError(f"{name} cannot be read: {error.strerror}.") from None
