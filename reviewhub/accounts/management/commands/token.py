from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.management.base import CommandError
from django.utils import timezone

from reviewhub.accounts import actions
from reviewhub.accounts.management.base import AccountCommand, find, person
from reviewhub.accounts.models import Role, TokenScope, User
from reviewhub.audit.trail import action
from reviewhub.runtime.basics.actors import COMMAND_LINE

_MOST_DAYS = 36500


class Command(AccountCommand):
    help = "Print a new bearer token for a person or a program, alone on standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", nargs="?", help="a person")
        parser.add_argument("--agent", metavar="NAME", help="a program, which is made if need be")
        parser.add_argument("--team", help="the program's team (default: default)")
        parser.add_argument("--owner", metavar="NAME", help="the person whose program it is")
        parser.add_argument(
            "--scope",
            choices=TokenScope.values,
            default=TokenScope.FULL.value,
            help="a read token can change nothing (default: full)",
        )
        parser.add_argument("--days", type=int, metavar="N", help="how long until it expires")

    def handle(
        self, *, name: str | None, agent: str | None, team: str | None, **options: Any
    ) -> None:
        owner, scope, days = options["owner"], options["scope"], options["days"]
        if (name is None) == (agent is None):
            raise CommandError("Name either a person (token NAME) or a program (--agent NAME).")
        if name is not None and team is not None:
            raise CommandError("--team is for programs: a person's token reaches all their teams.")
        if name is not None and owner is not None:
            raise CommandError("--owner is for programs.")
        if days is not None and not 0 < days <= _MOST_DAYS:
            raise CommandError(f"--days must be from 1 to {_MOST_DAYS}.")
        expires_at = timezone.now() + timedelta(days=days) if days else None
        with action():
            user = person(name) if name is not None else _program(agent or "", team)
            if owner is not None:
                actions.set_owner(COMMAND_LINE, user, person(owner))
            raw = actions.issue_token(
                COMMAND_LINE, user, "From the command line", scope=scope, expires_at=expires_at
            )
        self.stdout.write(raw)


def _program(name: str, slug: str | None) -> User:
    user = find(name)
    if user and not user.is_program:
        raise CommandError(f"{name} is a person. Choose another name for the program.")
    if user and slug is None:
        return user
    team = actions.ensure_team(COMMAND_LINE, "default" if slug is None else slug)
    if user is None:
        return actions.add_program(COMMAND_LINE, name, team=team)
    actions.set_role(COMMAND_LINE, user, team, Role.PROGRAM)
    return user
